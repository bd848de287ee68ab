#pragma once

// ONNX broadcasts any size that is 1 in a call, and Croton only a static 1.
//
//     Add(a: [n], b: [m])     // a[min(i, n - 1)] + b[min(i, m - 1)], for i up to the larger size
//     Add(a: [n], b: [2 * m]) // only a can have one element, so b is read as it is
//
// Sizes that are the same expression, or are meant to be equal, cost nothing.

#include "import/data_sizes.hpp"

namespace croton::onnx {

class Broadcaster {
 public:
  explicit Broadcaster(DataSizes& sizes) : sizes_(sizes) {}

  /// The shape that all broadcast to, if they do. It checks nothing.
  Shape common(const std::vector<Shape>& shapes);
  /// `x` with the sizes of `shape` in place of those that may be 1. What is left of broadcasting it
  /// to that shape, Croton does.
  Tensor stretched(const Tensor& x, const Shape& shape) const;
  /// The effect that requires `size` to broadcast to `target`.
  Tensor require_fit(const Size& size, const Size& target, const std::string& message) const;

 private:
  struct Precedes {
    bool operator()(const Size& a, const Size& b) const { return ir::compare(a, b) < 0; }
  };

  Size joint(const Size& a, const Size& b);
  Shape members_of(const Size& size) const;
  bool includes(const Size& whole, const Size& part) const;
  bool stretches(const Size& size, const Size& target) const;

  DataSizes& sizes_;
  /// For each size that broadcasting made, the sorted sizes that it came from.
  std::map<Size, Shape, Precedes> members_;
};

}  // namespace croton::onnx
