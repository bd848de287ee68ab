#pragma once

// A function as bytes, in the format of docs/saved-format.md.

#include "host/files.hpp"
#include "program/program.hpp"

namespace croton::saved {

struct Contents {
  ir::Definition definition;
  /// Whether Python gives the one output itself, rather than a list.
  bool single = false;
};

/// A whole file. The shared values in it are those of one moment.
std::string encode(const Contents& contents);
/// Takes one file from `source`, and not a byte more. Errors call it `title`.
Contents decode(const runtime::Source& source, const std::string& title);

}  // namespace croton::saved
