#pragma once

#include <map>

#include "sparse/bands.hpp"

namespace croton::sparse {

/// Sets of a Jacobian's columns. Each is stored once and goes by its number.
class ColumnSets {
 public:
  using Id = std::int64_t;
  /// Two empty sets: for an element that is always 0, and for any other.
  static constexpr Id kZero = 0;
  static constexpr Id kNoColumns = 1;

  Id only(std::int32_t column) { return numbered({column}); }
  /// The set of a sum.
  Id unite(std::vector<Id> sets);
  Id unite(Id a, Id b);
  Id of_product(Id a, Id b) { return a == kZero || b == kZero ? kZero : unite(a, b); }
  /// Ascending.
  const Integers& columns(Id set) const { return *columns_[set]; }

 private:
  Id numbered(Integers columns);

  Integers none_;
  std::vector<const Integers*> columns_{&none_, &none_};
  std::map<Integers, Id> ids_;
  std::map<std::vector<Id>, Id> unions_;
};

}  // namespace croton::sparse
