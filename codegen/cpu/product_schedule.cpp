#include "cpu/product_schedule.hpp"

#include <cmath>

#include "plan/matrix_units.hpp"

namespace croton::codegen {

using namespace passes;

namespace {

constexpr std::int64_t kFirstCacheBytes = 32 << 10;
constexpr std::int64_t kPageBytes = 4096;
/// A block of `a` of this many rows fits the second-level cache.
constexpr std::int64_t kRowBlock = 264;
constexpr std::int64_t kColumnBlockBytes = 1024;
/// Whole tiles of every narrow unit.
constexpr std::int64_t kNarrowRowBlock = 192;
constexpr std::int64_t kNarrowColumnBlock = 256;
/// A call of the unit over fewer steps spends too much on loading and storing its sums.
constexpr std::int64_t kLongRun = 128;

// Cycles per element.
constexpr double kMultiplyAdd = 1.0 / 16;
constexpr double kRead = 0.04;
constexpr double kCopy = 0.2;
constexpr double kTransposition = 0.5;
constexpr double kGather = 1.5;
/// And per run of consecutive ones.
constexpr double kStartOfRun = 6;

std::int64_t distance(const Size& stride) { return std::abs(estimate(stride)); }

ProductSchedule::Operand operand_for(const ExprPool& exprs, ExprId value) {
  const auto axes_in = [](const Offset& offset) {
    return std::ssize(offset.strides) - std::ranges::count(offset.strides, 0);
  };
  ProductSchedule::Operand operand{value};
  for (const Expr* load : loads_in(exprs, {value})) {
    if (axes_in(load->offset) >= axes_in(operand.offset)) operand.offset = load->offset;
  }
  if (exprs[value].kind == Expr::Kind::load) operand.offset = exprs[value].offset;
  operand.is_computed = exprs[value].kind != Expr::Kind::load || !operand.offset.lookups.empty();
  return operand;
}

void sort_by_strides(std::vector<int>& axes, const Offset& offset) {
  std::ranges::sort(axes, std::greater<>(),
                    [&](int axis) { return std::pair(distance(offset.stride(axis)), -axis); });
}

}  // namespace

ProductSchedule::ProductSchedule(const Plan& plan, const Statement& product,
                                 const std::vector<Statement>& epilogue)
    : domain(product.domain),
      stored(product.offset),
      has_tile(!epilogue.empty() && plan.buffers[product.buffer].is_private()),
      element_bytes_(static_cast<std::int64_t>(itemsize(plan.buffers[product.buffer].dtype))),
      is_in_panels_(product.panels.has_value()) {
  const ProductAxes axes(plan.exprs, product);
  a = operand_for(plan.exprs, axes.left);
  b = operand_for(plan.exprs, axes.right);
  batch = axes.batch;
  rows = axes.rows;
  columns = axes.columns;
  depth = axes.depth;
  is_narrow = plan.exprs[a.value].dtype != plan.buffers[product.buffer].dtype;
  for (const Statement& statement : epilogue) {
    if (has_tile && !plan.buffers[statement.buffer].is_private()) stored = statement.offset;
  }
  ProductSchedule other = *this;
  arrange(plan, product);
  // Of bytes, only `a` is unsigned.
  if (is_in_panels_ || plan.exprs[a.value].dtype == uint8) return;
  std::swap(other.a, other.b);
  std::swap(other.rows, other.columns);
  other.arrange(plan, product);
  if (other.cost() < cost()) *this = std::move(other);
}

std::optional<Size> ProductSchedule::stride_over(const std::vector<int>& axes,
                                                 const Offset& offset) const {
  if (runs_of(domain, axes, {&offset}).size() > 1) return std::nullopt;
  return axes.empty() ? 1 : offset.stride(axes.back());
}

std::int64_t ProductSchedule::unit_run(const std::vector<int>& axes, const Offset& offset) const {
  if (axes.empty() || offset.stride(axes.back()) != 1) return 0;
  return estimate(whole(runs_of(domain, axes, {&offset}).back()).count);
}

void ProductSchedule::arrange(const Plan& plan, const Statement& product) {
  sort_by_strides(rows, a.offset);
  sort_by_strides(columns, b.offset);
  sort_by_strides(depth, is_in_panels_ ? b.offset : a.offset);
  // Plain loops over the lines of an image spare small code the divisions that find a row. The
  // first is the outermost, since a result may overwrite the lines that are done with.
  if (plan.is_small && rows.size() > 1 && std::erase(rows, 0) > 0) batch.push_back(0);
  // A long last run, such as the places of an image, is better off alone than copied with the
  // others.
  const auto keep_last_run = [&](std::vector<int>& axes, const std::vector<const Offset*>& offsets,
                                 std::int64_t shortest = 4 * kLongRun) {
    const auto runs = runs_of(domain, axes, offsets);
    if (runs.size() < 2 || estimate(whole(runs.back()).count, 1) < shortest) return;
    batch = ir::joined(batch, ir::part(axes, 0, axes.size() - runs.back().size()));
    axes = runs.back();
  };
  keep_last_run(rows, {&product.offset});
  if (plan.is_small) keep_last_run(rows, {&product.offset, &a.offset, &stored}, 0);
  keep_last_run(columns, {&product.offset, &b.offset});
  has_tile = has_tile || stride_over(columns, product.offset) != Size(1) ||
             !stride_over(rows, product.offset);

  // Read across its rows, a large `a` would use a small part of each cache line that it loads.
  const std::int64_t steps = std::min(estimate(whole(depth).count), kDepthBlock);
  const bool lies_across =
      !depth.empty() &&
      distance(a.offset.stride(depth.back())) * steps * element_bytes_ > kFirstCacheBytes &&
      unit_run(rows, a.offset) >= 8 && estimate(whole(columns).count) > 32;
  // Rows that lie whole pages apart compete for a few sets of the cache.
  const std::optional<Size> a_row = stride_over(rows, a.offset);
  const bool collides = a_row && *a_row * element_bytes_ % kPageBytes == 0 &&
                        estimate(whole(rows).count) > kRowBlock / 2 &&
                        estimate(whole(columns).count) >= 256;
  a.is_staged = a.is_computed || ((lies_across || collides) &&
                                  !plan.buffers[plan.exprs[a.value].buffer].is_private());
  if (plan.is_small) a.is_staged = a.is_computed;
  if (is_narrow) a.is_staged = a.is_computed || (!depth.empty() && unit_run(depth, a.offset) == 0);
  choose_depth();

  const std::int64_t step = b.is_staged ? 0 : distance(*stride_over(depth, b.offset));
  const bool is_near = step * element_bytes_ <= kWidestTileBytes ||
                       step * steps * element_bytes_ <= kFirstCacheBytes;
  packs_b =
      !is_in_panels_ && !b.is_staged && (stride_over(columns, b.offset) != Size(1) || !is_near);
  packs_edge = !is_in_panels_ && whole(columns).count % (kPanelBytes / element_bytes_) != 0;

  a_cost = a.is_staged ? copy_cost(a.offset, depth, rows) : kRead;
  b_cost = b.is_staged || packs_b ? copy_cost(b.offset, columns, depth) : kRead;
  const bool needs_room = has_tile || b.is_staged;
  most_rows = b_cost > kRead && !has_tile && !a.is_staged ? 2 * kRowBlock : kRowBlock;
  most_columns = (needs_room ? 1 : 4) * kColumnBlockBytes / element_bytes_;
  // Nothing is copied again for a smaller tile, and it stays nearer for the epilogue.
  if (has_tile && a_cost == kRead && b_cost == kRead && !is_narrow)
    most_rows /= 2, most_columns /= 2;
  if (is_narrow) most_rows = kNarrowRowBlock, most_columns = kNarrowColumnBlock;
  if (plan.is_small) {
    most_rows = is_narrow ? kSmallRowBlock / 2 : kSmallRowBlock, most_columns = kSmallColumnBlock;
    if (runs_of(domain, depth, {&a.offset}).size() <= 1 || a.is_staged) most_depth = kLongRun;
  }
}

bool ProductSchedule::b_fits(const std::vector<int>& steps) const {
  const std::optional<Size> step = stride_over(steps, b.offset);
  const std::optional<Size> column = stride_over(columns, b.offset);
  return !b.is_computed && step && column && (*column == 1 || *step == 1);
}

void ProductSchedule::choose_depth() {
  most_depth = is_narrow ? 2 * kDepthBlock : kDepthBlock;
  if (depth.empty() || (!a.is_staged && b_fits(depth))) {
    b.is_staged = !b_fits(depth);
    return;
  }
  const std::vector<int> inner = runs_of(domain, depth, {&a.offset, &b.offset}).back();
  // A word of narrow panels may hold the end of one run and the start of the next.
  if (estimate(whole(inner).count) >= kLongRun && !(is_narrow && is_in_panels_)) {
    outer_depth = ir::part(depth, 0, depth.size() - inner.size());
    depth = inner;
  }
  b.is_staged = !b_fits(depth);
  const auto runs = runs_of(domain, depth, {&a.offset});
  if (a.is_staged || runs.size() == 1) return;
  // Blocks of depth then hold whole runs of `a`.
  const Size run = whole(runs.back()).count;
  a.is_staged = !run.is_static() || run.value() > kDepthBlock;
  if (!a.is_staged) most_depth = kDepthBlock / run.value() * run.value();
}

double ProductSchedule::copy_cost(const Offset& from, const std::vector<int>& along,
                                  const std::vector<int>& across) const {
  const auto with_runs = [&](double cost, const std::vector<int>& axes) {
    const std::int64_t run = unit_run(axes, from);
    return run == 0 ? kGather : std::min(cost + kStartOfRun / static_cast<double>(run), kGather);
  };
  return std::min(with_runs(kCopy, along), with_runs(kTransposition, across));
}

double ProductSchedule::cost() const {
  const auto size = [&](const std::vector<int>& axes) {
    return static_cast<double>(estimate(whole(axes).count));
  };
  const auto blocks = [](double extent, std::int64_t most) {
    return std::ceil(extent / static_cast<double>(most));
  };
  const double height = size(rows);
  const double width = size(columns);
  const double terms = size(depth) * size(outer_depth);
  // A tile of one vector waits for its own sums.
  const double lanes = std::max(8 * blocks(width, 8), 11.0);
  return size(batch) * (std::max(height, 4.0) * lanes * terms * kMultiplyAdd +
                        height * terms * blocks(width, most_columns) * a_cost +
                        width * terms * blocks(height, most_rows) * b_cost +
                        (has_tile ? height * width * copy_cost(stored, columns, rows) : 0));
}

}  // namespace croton::codegen
