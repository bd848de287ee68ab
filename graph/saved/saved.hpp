#pragma once

// A function as bytes, in the format of docs/saved-format.md.

#include "host/files.hpp"
#include "program/program.hpp"

namespace croton::saved {

/// A whole file. The shared values in it are those of one moment.
std::string encode(const ir::Definition& definition);

/// A file without the elements of its shared values, so that several files can share those.
struct Apart {
  std::string file;
  Tensors shared;
  /// Their elements at one moment.
  ir::Arrays elements;
};
Apart encode_apart(const ir::Definition& definition);

/// Takes one file from `source`, and not a byte more. Errors call it `title`. The values that were
/// kept apart are taken from `shared`.
ir::Definition decode(const runtime::Source& source, const std::string& title,
                      const Tensors& shared = {});

}  // namespace croton::saved
