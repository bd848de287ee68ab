// F(2 x 2, 3 x 3): each tile of four results takes 16 products per pair of channels in place of 36.

#include <array>

#include "control/control.hpp"
#include "rules/rewrite_log.hpp"
#include "spatial/conv_primitives.hpp"
#include "weights/weights.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// With fewer, the transforms' trips through memory cost what the products save.
constexpr std::int64_t kFewestChannels = 64;
/// With fewer, reading the larger weights does.
constexpr std::int64_t kFewestTiles = 32;
/// With fewer tiles, the product's vectors run along the channels instead.
constexpr std::int64_t kFewestVectorTiles = 128;

Tensor plus(const Tensor& a, const Tensor& b) { return map(kAdd, {a, b}); }
Tensor minus(const Tensor& a, const Tensor& b) { return map(kSubtract, {a, b}); }
Tensor half(const Tensor& x) { return map(kMultiply, {x, filled(type_of(x), 0.5)}); }

Tensors spread_input(const Tensors& d) {
  return {minus(d[0], d[2]), plus(d[1], d[2]), minus(d[2], d[1]), minus(d[1], d[3])};
}
Tensors spread_kernel(const Tensors& g) {
  const Tensor ends = plus(g[0], g[2]);
  return {g[0], half(plus(ends, g[1])), half(minus(ends, g[1])), g[2]};
}
Tensors collect_output(const Tensors& m) {
  return {plus(plus(m[0], m[1]), m[2]), minus(minus(m[1], m[2]), m[3])};
}

/// Applies `transform` to the rows and then the columns of a square. The results go row by row.
Tensors on_square(Tensors (*transform)(const Tensors&), int side,
                  const std::function<Tensor(int, int)>& element) {
  std::vector<Tensors> rows;
  for (const int i : axis_range(side)) {
    Tensors row;
    for (const int j : axis_range(side)) row.push_back(element(i, j));
    rows.push_back(transform(row));
  }
  const std::size_t width = rows[0].size();
  Tensors results(width * width);
  for (std::size_t j = 0; j < width; ++j) {
    Tensors column;
    for (const Tensors& row : rows) column.push_back(row[j]);
    column = transform(column);
    for (std::size_t i = 0; i < width; ++i) results[i * width + j] = column[i];
  }
  return results;
}

/// Along a new axis.
Tensor stacked(Tensors pieces, int axis) {
  Shape shape = pieces[0].shape();
  shape.insert(shape.begin() + axis, 1);
  for (Tensor& piece : pieces) piece = reshape(piece, shape);
  return concatenate(pieces, axis);
}

Size tiles_along(const spatial::Slide& slide) { return (slide.count + 1) / 2; }

bool suits(const Node& node) {
  const spatial::Convolution conv = spatial::Convolution::of(node.attributes);
  const auto is_plain = [](const spatial::Slide& slide) {
    return slide.length == 3 && slide.stride == 1 && slide.dilation == 1 && slide.count.is_static();
  };
  const Shape& kernel = node.inputs[1].shape();
  const DType dtype = node.types[0].dtype;
  return conv.slides.size() == 2 && std::ranges::all_of(conv.slides, is_plain) &&
         conv.groups == 1 && conv.product == &kMultiply && (dtype == float32 || dtype == float64) &&
         !depends_on_data(node.types[0].shape) &&
         std::min(kernel[0].value(), kernel[1].value()) >= kFewestChannels &&
         (tiles_along(conv.slides[0]) * tiles_along(conv.slides[1])).value() >= kFewestTiles;
}

Tensor by_tiles(const Node& node) {
  spatial::Slides slides = node.get<spatial::Convolution>().slides;
  for (spatial::Slide& slide : slides)
    slide.after = 2 * tiles_along(slide) + 2 - slide.before - slide.size;
  const Tensor input = spatial::padded(node.inputs[0], slides);
  const Tensor& kernel = node.inputs[1];
  const Size rows = tiles_along(slides[0]);
  const Size columns = tiles_along(slides[1]);
  const auto corners = [&](const Size& channels, int i, int j) {
    return Region{{0, 0, i, j}, {1, 1, 2, 2}, {input.shape(0), channels, rows, columns}};
  };
  const Tensors tiles = on_square(
      spread_input, 4, [&](int i, int j) { return slice(input, corners(input.shape(1), i, j)); });
  const Tensors weights = on_square(spread_kernel, 3, [&](int i, int j) {
    const Shape pairs = part(kernel.shape(), 0, 2);
    return reshape(slice(kernel, {{0, 0, i, j}, {1, 1, 1, 1}, joined(pairs, {1, 1})}), pairs);
  });
  enum Label : std::uint8_t { kItem, kOut, kPoint, kRow, kColumn, kIn };
  const std::vector<int> plain{kItem, kOut, kPoint, kRow, kColumn};
  const std::vector<int> order = (rows * columns).value() >= kFewestVectorTiles
                                     ? plain
                                     : std::vector<int>{kItem, kPoint, kRow, kColumn, kOut};
  const Tensor products =
      permute(contract(stacked(tiles, 2), stacked(weights, 1),
                       {{kItem, kIn, kPoint, kRow, kColumn}, {kOut, kPoint, kIn}, order}),
              positions_in(order, plain));
  const Tensors results = on_square(collect_output, 4, [&](int i, int j) {
    return reshape(slice(products, Region::along(products.shape(), 2, 4 * i + j, 1)),
                   corners(kernel.shape(0), 0, 0).shape);
  });
  Tensor output =
      zeros_of({input.dtype(), {input.shape(0), kernel.shape(0), 2 * rows, 2 * columns}});
  for (const int k : axis_range(4))
    output = insert(output, results[k], corners(kernel.shape(0), k / 2, k % 2));
  return slice(output, Region::whole(node.types[0].shape));
}

/// The transforms turn an infinity into NaN, so a result that is not finite is computed directly.
Tensor guarded_by_tiles(const Node& node) {
  const Tensor fast = by_tiles(node);
  const Tensor zero = reduce(kAdd, minus(fast, fast), axis_range(4));
  return cond_nodes(map(scalar_op("equal"), {zero, zero}), [&] {
    return std::vector<Tensors>{{fast},
                                make_composite(spatial::kConv, node.inputs, node.attributes)};
  })[0];
}

}  // namespace

Graph use_winograd(const Graph& graph, const Tensors& sources) {
  const NodeSet fixed = fixed_nodes(topological_order(graph), sources);
  return rewrite(graph, [&](const NodePtr& node, const NodePtr& original) {
    const bool applies = node->primitive == &spatial::kConv &&
                         fixed.contains(&node_of(original->inputs[1])) &&
                         !fixed.contains(original.get()) && suits(*node);
    return applies ? Tensors{noted("winograd", guarded_by_tiles(*node))} : Tensors();
  });
}

}  // namespace croton::passes
