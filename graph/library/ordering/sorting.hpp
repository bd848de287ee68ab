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

}  // namespace croton::routines
