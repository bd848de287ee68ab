#include "linalg/divided_differences.hpp"

#include "croton/type_info.hpp"
#include "linalg/matrices.hpp"

namespace croton::linalg {
namespace {

double rounding_of(const Tensor& x) { return 4 * finfo(x.dtype()).eps; }

Tensor midpoints(const Tensor& points) { return per_row(points) / 2 + per_column(points) / 2; }

Tensor quotient_unless(const Tensor& is_lost, const Tensor& instead, const Tensor& rise,
                       const Tensor& gap) {
  return where(is_lost, instead, rise / where(is_lost, 1, gap));
}

struct Estimate {
  Tensor value;
  Tensor error;
};

Estimate estimate_first(const Derivatives& f, const Tensor& points) {
  const Tensor values = f(points, 0);
  const Tensor slopes = f(points, 1);
  const Tensor middle = f(midpoints(points), 1);
  const Tensor simpson = (per_row(slopes) + per_column(slopes) + 4 * middle) / 6;
  const Tensor gap = per_row(points) - per_column(points);
  const Tensor rise = per_row(values) - per_column(values);
  // The values are uncertain in proportion to the largest, and so are the points.
  const Tensor size = per_matrix(largest_magnitude(values, 1)) +
                      per_matrix(largest_magnitude(points, 1)) *
                          maximum(per_row(abs(slopes)), per_column(abs(slopes)));
  const Tensor noise = rounding_of(points) * size;
  // Simpson's rule is exact for w^2, but not for its derivative for the exponent. So a quotient
  // that has kept its digits is preferred.
  const Tensor is_lost =
      (gap == 0) | ((abs(simpson * gap - rise) < noise) & (abs(rise) < 0.01 * size));
  const Tensor error = noise / abs(gap);
  return {quotient_unless(is_lost, simpson, rise, gap),
          where(is_lost, fmin(error, abs(simpson - middle)), error)};
}

}  // namespace

Tensor first_differences(const Derivatives& f, const Tensor& points) {
  return estimate_first(f, points).value;
}

Tensor second_differences(const Derivatives& f, const Tensor& points) {
  const Size& count = points.shape(-1);
  const Shape cube{count, count, count};
  const Tensor i = ir::iota(cube, 0), j = ir::iota(cube, 1), k = ir::iota(cube, 2);
  // The quotient is the most accurate over the widest of the three gaps.
  const Tensor low = minimum(minimum(i, j), k);
  const Tensor high = maximum(maximum(i, j), k);
  const Tensor middle = i + j + k - low - high;
  const auto at = [](const Tensor& table, const Tensor& row, const Tensor& column) {
    return table[{ellipsis, row, column}];
  };
  const auto [first, first_error] = estimate_first(f, points);
  const Tensor bends = f(midpoints(points), 2);
  const Tensor noise =
      first_error +
      rounding_of(points) * (abs(first) + per_matrix(largest_magnitude(points, 1)) * abs(bends));
  // The difference is the integral of f'' over a triangle, whose edges have these midpoints.
  const Tensor integral =
      (expand_dims(bends, -1) + expand_dims(bends, -2) + expand_dims(bends, -3)) / 6;
  const Tensor gap = at(per_row(points) - per_column(points), high, low);
  const Tensor rise = at(first, high, middle) - at(first, middle, low);
  const Tensor is_lost =
      (gap == 0) | (abs(integral * gap - rise) < at(noise, high, middle) + at(noise, middle, low));
  return quotient_unless(is_lost, integral, rise, gap);
}

}  // namespace croton::linalg
