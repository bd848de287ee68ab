#pragma once

// The graphs of the stand-in for libcudnn.so.9.

#include <bit>
#include <cstring>
#include <map>

#include "cudnn.hpp"

namespace croton::stand_in {

// The real headers vouch for these in another test.
#define CROTON_ENUM(name)
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define CROTON_CONSTANT(name, value) constexpr int name = value;
#define CROTON_CUBLAS(...)
#define CROTON_CUDNN(...)
#include "gpu/library_api.inc"

/// Any of cuDNN's backend descriptors. It holds copies of those that it refers to.
struct Descriptor {
  int kind = 0;
  bool is_final = false;
  /// Floats are kept as their bits.
  std::map<int, Extents> numbers;
  std::map<int, std::vector<Descriptor>> parts;

  std::int64_t number(int name) const { return numbers.at(name).at(0); }
  const Descriptor& part(int name) const { return parts.at(name).at(0); }
};

/// Where each tensor that is not virtual lies, by its identifier.
using Places = std::map<std::int64_t, void*>;

/// Reads the numbers that are passed by value, and gives the work that computes the rest.
std::function<void()> work_of(const Descriptor& graph, const Places& places);

}  // namespace croton::stand_in
