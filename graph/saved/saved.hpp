#pragma once

// A function as bytes, in the format of docs/saved-format.md.

#include "program/program.hpp"

namespace croton::saved {

struct Contents {
  ir::Definition definition;
  /// Whether Python gives the one output itself, rather than a list.
  bool single = false;
};

/// Reads some bytes and gives their number, which is 0 only at the end.
using Source = std::function<std::size_t(char* to, std::size_t most)>;

/// A whole file. The shared values in it are those of one moment.
std::string encode(const Contents& contents);
/// Takes one file from `source`, and not a byte more. Errors call it `title`.
Contents decode(const Source& source, const std::string& title);

}  // namespace croton::saved
