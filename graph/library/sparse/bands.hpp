#pragma once

// The layout of a sparse product, as a few dense ones.
//
// Rows of similar length form a band, and are padded to its width. A band's part of the product is
// then two gathers, a multiplication and a sum, which fuse into one kernel. The rows
//
//   a . b .                                   a b        c d e f
//   c d e f      become the two bands         g -
//   . g . .
//
// The number of bands is bounded, so the code does not grow with the pattern.

#include <vector>

#include "croton/tensor.hpp"

namespace croton::sparse {

using Integers = std::vector<std::int32_t>;

/// A constant that is stored in 32 bits, as the int64 that indexing takes.
Tensor as_index(const Tensor& stored);
Tensor stored_integers(const Integers& integers);

class Bands {
 public:
  /// Row i has the terms from `starts[i]` to `starts[i + 1]`. Term k multiplies the value at
  /// `entries[k]` by the element at `columns[k]`. With a matrix, the lanes of a vector run along
  /// its columns. With a vector they take neighbouring rows, so narrow bands are stored transposed.
  Bands(const Integers& starts, const Integers& columns, const Integers& entries,
        bool is_for_vectors);

  /// Sums over the first axis of `x`, which has the type of `values`.
  Tensor product(const Tensor& values, const Tensor& x) const;

 private:
  struct Band {
    /// The axis of the two tables that runs along a row.
    int along;
    Tensor entries;
    Tensor columns;
    /// Of its rows. Undefined if none is padded.
    Tensor lengths;
  };

  std::vector<Band> bands_;
  /// Where each row stands among those of the bands. Undefined if there is one band.
  Tensor places_;
};

}  // namespace croton::sparse
