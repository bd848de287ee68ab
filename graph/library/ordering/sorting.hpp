#pragma once

#include "routines/routine.hpp"

namespace croton::routines {

struct Sorting {
  bool descending = false;
  void list(auto& each) { each(descending); }
};

struct Selecting {
  bool descending = false;
  std::int64_t count = 0;
  void list(auto& each) { each(descending, count); }
};

struct Searching {
  bool from_right = false;
  void list(auto& each) { each(from_right); }
};

extern const ir::Primitive kArgsort, kTopK, kSearchSorted;

/// The elements that a sort along the last axis would put at `ranks`, a vector of valid positions.
Tensor ranked(const Tensor& rows, const Tensor& ranks);

}  // namespace croton::routines
