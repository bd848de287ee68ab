#pragma once

// What the writer and the reader agree on. Files exist that rely on every number here.

#include <bit>

#include "saved/saved.hpp"

namespace croton::saved {

static_assert(std::endian::native == std::endian::little,
              "words and arrays are copied as they lie");

/// The newest. A file that needs nothing of it says 1, so that older releases read it.
constexpr std::uint64_t kVersion = 2;
constexpr std::size_t kHeaderBytes = 40;

enum class Tag : std::uint8_t {
  text = 1,
  node = 2,
  body = 3,
  function = 4,
  // Sizes, which are numbered together.
  sum = 5,
  named = 6,
  unnamed = 7,
  measured = 8,
  quotient = 9,
  positive_part = 10,
  // From version 2 on.
  output_names = 11,
  // Sizes again.
  room = 12,
  unbounded = 13,
};

/// Fills in the header, for which `file` begins with room.
void seal(std::string& file, std::uint64_t version = kVersion);
/// The bytes after the header, once both have been checked.
std::string unseal(const runtime::Source& source, const std::string& title);

/// Throws Error, with only the cause, if the reader would refuse these bytes after a header.
void require_readable(std::string_view contents, const Tensors& shared);

}  // namespace croton::saved
