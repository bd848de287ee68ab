#pragma once

#include <array>
#include <mutex>

#include "croton/sparse.hpp"
#include "sparse/bands.hpp"

namespace croton::sparse {

/// The places of a matrix's entries. What is derived from them is made on first use, and once, so
/// that all operations on one pattern share their constants.
class Pattern {
 public:
  /// Trusts its arguments, which mean what they do for a Matrix.
  Pattern(Integers indices, Integers indptr, std::int64_t rows);

  const Integers& indices() const { return indices_; }
  const Integers& indptr() const { return indptr_; }
  std::int64_t rows() const { return rows_; }
  std::int64_t columns() const { return std::ssize(indptr_) - 1; }
  std::int64_t entries() const { return std::ssize(indices_); }
  bool operator==(const Pattern& other) const;

  /// The int64 row and column of each entry.
  Tensors coordinates() const;
  /// For products with the matrix, or with its transpose.
  const Bands& bands(bool transposed, bool is_for_vectors) const;

  struct Transpose {
    std::shared_ptr<const Pattern> pattern;
    /// For each of its entries, the same one in the original.
    Integers sources;
  };
  const Transpose& transpose() const;

 private:
  template <class T>
  struct Lazy {
    const T& get(const auto& make) const {
      std::call_once(is_made, [&] { value.emplace(make()); });
      return *value;
    }
    mutable std::once_flag is_made;
    mutable std::optional<T> value;
  };

  Integers indices_;
  Integers indptr_;
  std::int64_t rows_;
  Lazy<Tensors> coordinates_;
  std::array<Lazy<Bands>, 2> by_rows_;
  std::array<Lazy<Bands>, 2> by_columns_;
  Lazy<Transpose> transpose_;
};

/// Refuses a number of rows, columns or entries that 32 bits cannot hold.
std::int32_t as_count(std::int64_t count, const char* what);
/// A user's vector of integers, each of which must be at least 0 and below `end`.
Integers integers_below(const Array& array, std::int64_t end, const char* name);
std::shared_ptr<const Pattern> checked_pattern(const Array& indices, const Array& indptr,
                                               Extents shape);

/// The values at these entries, and 0 where one is negative.
Tensor values_at(const Tensor& values, const Integers& entries);

}  // namespace croton::sparse
