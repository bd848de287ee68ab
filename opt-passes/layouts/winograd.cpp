// Winograd's F(m x m, 3 x 3). A tile of m by m results takes (m + 2)^2 products for each pair of
// channels, in place of 9 m^2. The channels lie last, so that the transforms run along them.

#include <cmath>

#include "control/control.hpp"
#include "croton/elementwise.hpp"
#include "croton/type_info.hpp"
#include "layouts/convolutions.hpp"
#include "plan/plan.hpp"

namespace croton::passes {

using namespace ir;
using spatial::Slide;
using spatial::Slides;

namespace {

using Matrix = std::vector<std::vector<double>>;

Matrix transposed(const Matrix& matrix) {
  Matrix result(matrix[0].size());
  for (const std::vector<double>& row : matrix) {
    for (std::size_t j = 0; j < row.size(); ++j) result[j].push_back(row[j]);
  }
  return result;
}

/// The coefficients of the polynomial with these roots, lowest first.
std::vector<double> with_roots(const std::vector<double>& roots) {
  std::vector<double> terms{1};
  for (const double root : roots) {
    terms.insert(terms.begin(), 0);
    for (std::size_t i = 0; i + 1 < terms.size(); ++i) terms[i] -= root * terms[i + 1];
  }
  return terms;
}

/// Toom and Cook's product of polynomials, at some points and at infinity. Each matrix has a row
/// for each point, and a column for each element of a tile.
struct Method {
  explicit Method(const std::vector<double>& points)
      : outputs(static_cast<int>(points.size()) - 1) {
    for (const double point : points) {
      std::vector<double> others = points;
      std::erase(others, point);
      double divisor = 1;
      for (const double other : others) divisor *= point - other;
      input.push_back(joined(with_roots(others), {0.0}));
      kernel.push_back({1 / divisor, point / divisor, point * point / divisor});
      output.emplace_back();
      for (const int power : axis_range(outputs)) output.back().push_back(std::pow(point, power));
    }
    input.push_back(with_roots(points));
    kernel.push_back({0, 0, 1});
    output.emplace_back(outputs).back() = 1;
  }

  Size tiles_along(const Slide& slide) const { return (slide.count + (outputs - 1)) / outputs; }

  int outputs;
  Matrix input;
  Matrix kernel;
  Matrix output;
};

/// The method that saves most, if any saves enough. The unit is a cycle.
std::optional<Method> cheapest_method(const Shape& input, const Size& outputs, const Slides& slides,
                                      bool has_fixed_kernel) {
  constexpr double kMultiplyAdd = 1.0 / 16;
  constexpr double kStreamedWeight = 0.8;
  constexpr double kTransformedWeight = 2.5;
  constexpr double kWorthwhile = 0.75;
  // Without a fixed kernel, the plain product has to move its operands about too.
  const double per_value = has_fixed_kernel ? 1.8 : 0.7;
  const auto count = [](const Size& size) { return static_cast<double>(estimate(size, 32)); };
  // A model that is only evaluated mostly gets one item at a time.
  const double items = has_fixed_kernel && !input[0].is_static() ? 1 : count(input[0]);
  const double pairs = count(input[1] * outputs);
  double least =
      kWorthwhile * 9 * items * count(slides[0].count * slides[1].count) * pairs * kMultiplyAdd;
  std::optional<Method> best;
  // These points lose far fewer digits than the usual 1 and 2.
  for (const Method& method : {Method({0, 1, -1}), Method({0, 0.625, -0.625, 1.5, -1.5})}) {
    const double tiles =
        items * count(method.tiles_along(slides[0]) * method.tiles_along(slides[1]));
    const double per_pair = has_fixed_kernel ? std::max(tiles * kMultiplyAdd, kStreamedWeight)
                                             : tiles * kMultiplyAdd + kTransformedWeight;
    const double cost = std::pow(method.outputs + 2, 2) *
                        (pairs * per_pair + tiles * count(input[1] + outputs) * per_value);
    if (cost >= least) continue;
    least = cost;
    best = method;
  }
  return best;
}

/// Multiplies the matrix into one axis, as elementwise work that skips its zeros.
Tensor along(const Tensor& x, int axis, const Matrix& matrix) {
  Tensors rows;
  for (const std::vector<double>& row : matrix) {
    Tensor& sum = rows.emplace_back();
    for (const int j : axis_range(static_cast<int>(row.size()))) {
      if (row[j] == 0) continue;
      const Tensor term = slice(x, Region::along(x.shape(), axis, j, 1)) * row[j];
      sum = sum.defined() ? sum + term : term;
    }
  }
  return concatenate(rows, axis);
}

// Tiles lie as [item, tile row, point row, tile column, point column, channel].
enum Label : std::uint8_t { kItem, kRow, kRowPoint, kColumn, kColumnPoint, kIn, kOut };

std::vector<int> tile_labels(Label channel) {
  return {kItem, kRow, kRowPoint, kColumn, kColumnPoint, channel};
}

/// Cuts x into tiles, which overlap if they are longer than the method's outputs, and transforms
/// them.
Tensor to_tiles(const Tensor& x, const Slides& slides, const Shape& before, const Method& method,
                const Matrix& matrix) {
  const auto length = std::ssize(matrix[0]);
  Tensor tiles = channels_last(x);
  Shape shape = tiles.shape();
  for (const int axis : {1, 2})
    shape[axis] = (method.tiles_along(slides[axis - 1]) - 1) * method.outputs + length;
  if (shape != tiles.shape()) {
    tiles = insert(zeros_of({x.dtype(), shape}), tiles,
                   {{0, before[0], before[1], 0}, {1, 1, 1, 1}, tiles.shape()});
  }
  for (const int axis : {1, 3}) {
    const Tensor windows =
        window(tiles, {axis, method.tiles_along(slides[axis / 2]), length, method.outputs, 1});
    tiles = along(move_axis(windows, tiles.ndim(), axis + 1), axis + 1, matrix);
  }
  return tiles;
}

/// The transforms would turn an infinity into NaN, and overflow before the plain sum does.
Tensor is_in_range(const Tensor& a, const Tensor& b, const Size& terms) {
  constexpr double kGrowth = 1e4;
  const auto largest = [](const Tensor& x) {
    return maximum(reduce(kMaximum, abs(x), axis_range(x.ndim())), 1);
  };
  return largest(a) * largest(b) * cast(size_value(terms), a.dtype()) <
         finfo(a.dtype()).max / kGrowth;
}

Tensor fast_or_plain(const Tensor& is_safe, const std::function<Tensor()>& fast,
                     const std::function<Tensor()>& plain) {
  return cond_nodes(is_safe, [&] { return std::vector<Tensors>{{fast()}, {plain()}}; })[0];
}

Tensor convolved(const Node& node, const Tensor& kernel, const Slides& slides,
                 const Method& method) {
  const Tensor& x = node.inputs[0];
  const Tensor tiles =
      to_tiles(x, slides, spatial::each(slides, &Slide::before), method, method.input);
  const Tensor weights =
      along(along(permute(kernel, {2, 3, 0, 1}), 0, method.kernel), 1, method.kernel);
  const std::vector<int> order{kRowPoint, kColumnPoint, kItem, kRow, kColumn, kOut};
  const Tensor products =
      contract(tiles, weights, {tile_labels(kIn), {kRowPoint, kColumnPoint, kOut, kIn}, order});

  const Tensor magnitudes = reduce(kAdd, abs(x), {1});
  const Tensor is_safe = is_in_range(magnitudes, kernel, 1);
  const Shape shape = picked(node.types[0].shape, {0, 2, 3, 1});
  const Shape whole_tiles{shape[0], method.tiles_along(slides[0]) * method.outputs,
                          method.tiles_along(slides[1]) * method.outputs, shape[3]};
  const Tensor result = fast_or_plain(
      is_safe,
      [&] {
        const Matrix back = transposed(method.output);
        const Tensor sums = permute(products, positions_in(order, tile_labels(kOut)));
        return reshape(along(along(sums, 2, back), 4, back), whole_tiles);
      },
      [&] {
        const Tensor plain = make_composite(*node.primitive, node.inputs, node.attributes)[0];
        return insert(zeros_of({x.dtype(), whole_tiles}), channels_last(plain),
                      Region::whole(shape));
      });

  // A window of zeros must give exactly zero, whatever else is in its tile: it may be a
  // cotangent's.
  const Tensor framed = spatial::padded(magnitudes, slides);
  Tensor reach = slice(framed, spatial::tap_region(framed.shape(), slides, 0));
  for (const int tap : axis_range(1, 9))
    reach = reach + slice(framed, spatial::tap_region(framed.shape(), slides, tap));
  const Tensor is_zero = broadcast((reach == 0) & is_safe, shape, {0, 1, 2});
  return channels_first(where(is_zero, 0, slice(result, Region::whole(shape))));
}

Tensor kernel_gradient(const Node& node, const Slides& slides, const Method& method) {
  const Tensor& x = node.inputs[0];
  const Tensor& seed = node.inputs[1];
  const auto fast = [&] {
    const Tensor products =
        contract(to_tiles(seed, slides, {0, 0}, method, method.output),
                 to_tiles(x, slides, spatial::each(slides, &Slide::before), method, method.input),
                 {tile_labels(kOut), tile_labels(kIn), {kRowPoint, kColumnPoint, kOut, kIn}});
    const Matrix back = transposed(method.kernel);
    return permute(along(along(products, 0, back), 1, back), {2, 3, 0, 1});
  };
  return fast_or_plain(is_in_range(x, seed, seed.size() / seed.shape(1)), fast, [&] {
    return make_composite(*node.primitive, node.inputs, node.attributes)[0];
  });
}

}  // namespace

Tensor by_winograd(const Node& node, bool has_fixed_kernel) {
  const spatial::Convolution conv = spatial::Convolution::of(node.attributes);
  const auto is_plain = [](const Slide& slide) {
    return slide.length == 3 && slide.stride == 1 && slide.dilation == 1 &&
           provably_nonnegative(2 - slide.before) && provably_nonnegative(2 - slide.after);
  };
  const bool is_for_input = node.primitive == &spatial::kConvInputGradient;
  const bool is_for_kernel = node.primitive == &spatial::kConvKernelGradient;
  const Size outputs = node.types[0].shape[is_for_kernel ? 0 : 1];
  if (conv.slides.size() != 2 || !std::ranges::all_of(conv.slides, is_plain) || conv.groups != 1 ||
      !is_static({node.inputs[0].shape(1), outputs}) || depends_on_data(node.inputs[0].shape()))
    return {};
  const Slides slides = is_for_input ? *reversed(conv.slides) : conv.slides;
  const std::optional<Method> method =
      cheapest_method(node.inputs[0].shape(), outputs, slides, has_fixed_kernel);
  if (!method) return {};
  if (is_for_kernel) return kernel_gradient(node, slides, *method);
  Tensor kernel = node.inputs[1];
  if (is_for_input)
    kernel = permute(slice(kernel, {{0, 0, 2, 2}, {1, 1, -1, -1}, kernel.shape()}), {1, 0, 2, 3});
  return convolved(node, kernel, slides, *method);
}

}  // namespace croton::passes
