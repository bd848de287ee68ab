#include "spatial/sampling.hpp"

#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "functions/arguments.hpp"

namespace croton::spatial {

Tensor with_trailing_axes(const Tensor& x, int count) {
  return ir::reshape(x, ir::joined(x.shape(), Shape(count, 1)));
}

Tensor sample_linearly(const Tensor& x, const Tensors& items, const Tensors& positions) {
  const int first = static_cast<int>(items.size());
  const int rank = static_cast<int>(positions.size());
  // Every corner outside reads a border of zeros, so NaN inside cannot leak through a zero weight.
  PadWidths widths(x.ndim(), {0, 0});
  std::fill_n(widths.begin() + first, rank, std::pair<Size, Size>(1, 1));
  const Tensor bordered = pad(x, widths);
  Tensor total;
  for (unsigned corner = 0; corner < 1U << static_cast<unsigned>(rank); ++corner) {
    Tensors indices = items;
    Tensor weight = Operand(1);
    for (const int axis : ir::axis_range(rank)) {
      const int above = static_cast<int>((corner >> static_cast<unsigned>(axis)) & 1U);
      const Tensor below = floor(positions[axis]);
      const Tensor fraction = positions[axis] - below;
      weight = weight * (above != 0 ? fraction : 1 - fraction);
      indices.push_back(clip(ir::cast(below + (above + 1), int64), 0, x.shape(first + axis) + 1));
    }
    const Tensor term = ir::gather(bordered, broadcast_arrays(indices)) *
                        with_trailing_axes(weight, x.ndim() - first - rank);
    total = corner == 0 ? term : total + term;
  }
  return total;
}

}  // namespace croton::spatial
