// Contractions that cuBLAS cannot do, such as those over the windows of a convolution.

#include "gpu/launch.hpp"
#include "gpu/matrix_product.hpp"

namespace croton::codegen {

using namespace passes;
using Group = MatrixProduct::Group;

namespace {

constexpr int kTile = 64;
constexpr int kTileDepth = 16;

// A block takes one tile of the result, and each thread four by four elements of it.
constexpr const char* kTiles =
    R"(__shared__ {T} a_tile[{tile_depth}][{tile} + 1], b_tile[{tile_depth}][{tile} + 1];
const int x = threadIdx.x % 16, y = threadIdx.x / 16;
for (int64_t tile = blockIdx.x; tile < {tiles}; tile += gridDim.x) {{
int64_t part = tile;
const int64_t first_column = {take}(&part, {column_tiles}) * {tile};
const int64_t first_row = {take}(&part, {row_tiles}) * {tile};
const int64_t item = {take}(&part, {items});
(void)item;
{T} sums[4][4] = {{{{0}}}};
for (int64_t start = part * {tile_depth}; start < {depth}; start += {parts} * {tile_depth}) {{
{load_a}{load_b}__syncthreads();
#pragma unroll 4
for (int k = 0; k < {tile_depth}; ++k) {{
#pragma unroll
for (int e = 0; e < 16; ++e) {{
const {T} a = a_tile[k][y + e / 4 * 16], b = b_tile[k][x + e % 4 * 16];
sums[e / 4][e % 4] += {product};
}}
}}
__syncthreads();
}}
#pragma unroll
for (int e = 0; e < 16; ++e) {{
const int64_t row = first_row + y + e / 4 * 16, column = first_column + x + e % 4 * 16;
if (row >= {rows} || column >= {columns}) continue;
int64_t at = part * {elements}, rest;
{result_offset}{result}[at] = {round}(sums[e / 4][e % 4]);
}}
}}
)";

constexpr const char* kLoad =
    R"(for (int e = threadIdx.x; e < {tile} * {tile_depth}; e += {threads}) {{
const int k = {k}, j = {j};
const int64_t {side} = first_{side} + j, step = start + k;
{T} value = 0;
if ({side} < {extent} && step < {depth}) {{
int64_t at = {base}, rest;
{offset}value = {widen}({pointer}[at]);
}}
{tile_name}[k][j] = value;
}}
)";

class ProductWriter {
 public:
  ProductWriter(Launches& launches, const Step& step)
      : launches_(launches), unit_(launches.unit), step_(step), product_(unit_.plan, step) {}

  void write() {
    const DType dtype = dtype_of(2);
    const Size row_tiles = ceil_divide(product_.extent(Group::rows), kTile);
    const Size column_tiles = ceil_divide(product_.extent(Group::columns), kTile);
    const Size tiles = product_.extent(Group::batch) * row_tiles * column_tiles;
    const Size elements = unit_.plan.buffers[step_.writes[0]].elements;
    // A few tiles with a long depth, as in a weight's gradient, are each cut up among blocks.
    constexpr std::int64_t kBusyBlocks = kBusyThreads / kBlockThreads;
    const Size parts = !tiles.is_static() || tiles == 0
                           ? 1
                           : maximum(minimum(kBusyBlocks / tiles,
                                             product_.extent(Group::depth) / (16 * kTileDepth)),
                                     1);
    const BufferId result =
        parts == 1
            ? step_.writes[0]
            : launches_.scratch(sum_type(),
                                elements * (parts.is_static() ? parts : kBusyBlocks / tiles + 1));
    const std::string load_a = load(0, Group::rows, "row", "a_tile");
    const std::string load_b = load(1, Group::columns, "column", "b_tile");
    const bool is_masked = is_masked_product(unit_.plan, step_);
    launch_.blocks = minimum(tiles * parts, launches_.most_blocks);
    launch_.body = fmt::format(
        kTiles, fmt::arg("T", type()), fmt::arg("tile", kTile), fmt::arg("tile_depth", kTileDepth),
        fmt::arg("tiles", unit_.size(tiles * parts)), fmt::arg("take", take()),
        fmt::arg("column_tiles", unit_.size(column_tiles)),
        fmt::arg("row_tiles", unit_.size(row_tiles)), fmt::arg("items", extent(Group::batch)),
        fmt::arg("depth", extent(Group::depth)), fmt::arg("rows", extent(Group::rows)),
        fmt::arg("columns", extent(Group::columns)), fmt::arg("parts", unit_.size(parts)),
        fmt::arg("load_a", load_a), fmt::arg("load_b", load_b),
        fmt::arg("product", is_masked ? "a == 0 || b == 0 ? 0 : a * b" : "a * b"),
        fmt::arg("elements", unit_.size(elements)),
        fmt::arg("result_offset", offset(2, Group::batch, "item") + offset(2, Group::rows, "row") +
                                      offset(2, Group::columns, "column")),
        fmt::arg("round",
                 unit_.support.convert(sum_type(), unit_.plan.buffers[result].dtype, Lanes::one)),
        fmt::arg("result", launch_.pointer(result, true)));
    launches_.list.push_back(std::move(launch_));
    if (parts == 1) return;
    const Statement sum{
        .buffer = dtype == sum_type() ? step_.writes[0] : launches_.scratch(sum_type(), elements),
        .combine = &ir::kAdd};
    add_kernel(launches_, total_of_partials(unit_.plan, sum, result, parts, elements));
    if (dtype != sum_type()) add_kernel(launches_, rounding(sum.buffer, elements));
  }

 private:
  DType dtype_of(int operand) const { return unit_.plan.buffers[product_.buffers[operand]].dtype; }
  DType sum_type() const {
    const DType dtype = dtype_of(2);
    return runtime::is_half(dtype) ? float32 : dtype;
  }

  Kernel rounding(BufferId sums, const Size& elements) {
    ExprPool& exprs = unit_.plan.exprs;
    const Offset each = Offset::of_axis(0);
    const ExprId sum =
        exprs.intern({.kind = Expr::Kind::load, .dtype = float32, .offset = each, .buffer = sums});
    const ExprId half = exprs.intern(
        {.kind = Expr::Kind::apply, .dtype = dtype_of(2), .op = &ir::kCast, .operands = {sum}});
    return {0,
            {{{elements},
              {{.domain = {elements}, .buffer = step_.writes[0], .offset = each, .value = half}}}}};
  }

  std::string type() { return unit_.support.type(sum_type(), Lanes::one); }
  std::string take() { return unit_.support.function("take", int64, Lanes::one); }
  std::string extent(Group group) { return unit_.size(product_.extent(group)); }

  /// Statements that add to `at` where a group's `index` lies in an operand or the result.
  std::string offset(int operand, Group group, const char* index) {
    const std::vector<MatrixProduct::Axis>& axes = product_.groups[group];
    std::string text = fmt::format("rest = {};\n(void)rest;\n", axes.empty() ? "0" : index);
    for (std::size_t k = axes.size(); k-- > 0;) {
      text += fmt::format(
          "at += {} * {};\n",
          k == 0 ? "rest" : fmt::format("{}(&rest, {})", take(), unit_.size(axes[k].extent)),
          unit_.size(axes[k].strides[operand]));
    }
    return text;
  }

  /// Fills a tile, with neighbouring threads along whichever side is contiguous.
  std::string load(int operand, Group group, const char* side, const char* tile_name) {
    const std::vector<MatrixProduct::Axis>& own = product_.groups[group];
    const bool along_depth = own.empty() || own.back().strides[operand] != 1;
    const int run = along_depth ? kTileDepth : kTile;
    const std::string fast = fmt::format("e % {}", run);
    const std::string slow = fmt::format("e / {}", run);
    return fmt::format(
        kLoad, fmt::arg("T", type()), fmt::arg("tile", kTile), fmt::arg("tile_depth", kTileDepth),
        fmt::arg("threads", kBlockThreads), fmt::arg("k", along_depth ? fast : slow),
        fmt::arg("j", along_depth ? slow : fast), fmt::arg("side", side),
        fmt::arg("extent", extent(group)), fmt::arg("depth", extent(Group::depth)),
        fmt::arg("base", unit_.size(product_.bases[operand])),
        fmt::arg("offset", offset(operand, Group::batch, "item") + offset(operand, group, side) +
                               offset(operand, Group::depth, "step")),
        fmt::arg("widen", unit_.support.convert(dtype_of(operand), sum_type(), Lanes::one)),
        fmt::arg("pointer", launch_.pointer(product_.buffers[operand], false)),
        fmt::arg("tile_name", tile_name));
  }

  Launches& launches_;
  Unit& unit_;
  const Step& step_;
  MatrixProduct product_;
  Launch launch_;
};

}  // namespace

void add_product(Launches& launches, const Step& step) { ProductWriter(launches, step).write(); }

}  // namespace croton::codegen
