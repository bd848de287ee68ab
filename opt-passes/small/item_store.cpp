#include <numeric>
#include <ranges>

#include "plan/stages.hpp"
#include "small/items.hpp"
#include "views.hpp"

namespace croton::passes {

using namespace ir;
using runtime::Extents;

namespace {

/// What `place_of` counts in.
const Tensor& source_of(const Tensor& x) {
  const Tensor* source = &x;
  while (is_view(op_of(*source)) && !merges_axes(node_of(*source)))
    source = node_of(*source).inputs.data();
  return *source;
}

std::int64_t step_along(const Shape& shape, int axis) {
  return product(part(shape, axis + 1)).value();
}

/// The place in a view's source of an element of the view.
std::int64_t place_at(const Offset& place, const Extents& index) {
  std::int64_t start = place.base.value();
  for (std::size_t axis = 0; axis < index.size(); ++axis)
    start += index[axis] * place.stride(axis).value();
  return start;
}

}  // namespace

Extents item_counts(const Shape& shape, int lane) {
  Extents counts = value_of(shape, {});
  if (lane != kNoLane) counts[lane] = 1;
  return counts;
}

void ItemStore::set_items(const Tensor& x, int lane, Tensors items) {
  splits_[x] = {lane, std::move(items)};
}

void ItemStore::set_whole(const NodePtr& node) {
  wholes_.set(*node, with_inputs(node, whole(node->inputs)));
}

bool ItemStore::is_split(const Tensor& x) const { return splits_.contains(below_views(x)); }

int ItemStore::lane_of(const Tensor& x) const {
  const Tensor& source = below_views(x);
  const Split* split = splits_.find(source);
  if (split == nullptr || split->lane == kNoLane) return kNoLane;
  const Shape strides = strides_of(x);
  for (const int axis : axis_range(x.ndim())) {
    if (strides[axis] == step_along(source.shape(), split->lane) && x.shape()[axis] != 1 &&
        provably_nonnegative(source.shape()[split->lane] - x.shape()[axis]))
      return axis;
  }
  return kNoLane;
}

double ItemStore::density_of(const Tensor& x) {
  const Tensor& source = below_views(x);
  double zeros = 0;
  if (const Split* split = splits_.find(source)) {
    for (const Tensor& item : split->items) zeros += maths_.is_nothing(item) ? 1 : 0;
    return 1 - zeros / static_cast<double>(split->items.size());
  }
  if (op_of(source) != Op::constant || !is_floating(x.dtype())) return 1;
  const Array& values = array_of(node_of(source));
  for (std::int64_t i = 0; i < values.size(); ++i)
    zeros += runtime::load(values, i).real == 0 ? 1 : 0;
  return 1 - zeros / static_cast<double>(std::max<std::int64_t>(values.size(), 1));
}

Tensor ItemStore::item(const Tensor& x, const Extents& index, int lane) {
  const Offset place = place_of(x);
  const Run run{place_at(place, index), lane == kNoLane ? 0 : place.stride(lane).value(),
                lane == kNoLane ? 1 : x.shape()[lane].value()};
  return read(source_of(x), run.step == 0 ? Run{run.start, 0, 1} : run);
}

Tensor ItemStore::read(const Tensor& source, Run run) {
  const Node& node = node_of(source);
  if (const Split* split = splits_.find(source)) return read_split(source, *split, run);
  if (node.op == Op::reshape && !is_view(op_of(node.inputs[0]))) return read(node.inputs[0], run);
  if (node.op != Op::constant && !is_split(source))
    return sliced(maths_.unique(reshape(whole({source})[0], {source.size()})), run);
  Tensors scalars;
  for (std::int64_t i = 0; i < run.count; ++i) {
    std::int64_t place = run.start + i * run.step;
    if (node.op == Op::constant) {
      scalars.push_back(
          maths_.number(runtime::load(array_of(node), place), source.dtype(), source.size() != 1));
      continue;
    }
    Extents index = value_of(node.inputs[0].shape(), {});
    for (std::int64_t& extent : std::views::reverse(index))
      extent = std::exchange(place, place / extent) % extent;
    scalars.push_back(item(node.inputs[0], index, kNoLane));
  }
  return maths_.vector_of(scalars);
}

Tensor ItemStore::read_split(const Tensor& source, const Split& split, Run run) {
  const bool has_lane = split.lane != kNoLane;
  const std::int64_t step = has_lane ? step_along(source.shape(), split.lane) : 1;
  const std::int64_t lanes = has_lane ? source.shape()[split.lane].value() : 1;
  const auto item_at = [&](std::int64_t place) {
    return split.items[place / (step * lanes) * step + place % step];
  };
  const Run within{run.start / step % lanes, run.step / step, run.count};
  const std::int64_t last = within.start + (run.count - 1) * within.step;
  if (run.step % step == 0 && last >= 0 && last < lanes) return sliced(item_at(run.start), within);
  Tensors scalars;
  for (std::int64_t i = 0, place = run.start; i < run.count; ++i, place += run.step)
    scalars.push_back(sliced(item_at(place), {place / step % lanes, 0, 1}));
  return maths_.vector_of(scalars);
}

Tensor ItemStore::sliced(const Tensor& vector, Run run) {
  const Node& node = node_of(vector);
  if (vector.ndim() == 0) return vector;
  if (run.count == 1 && node.op == Op::constant)
    return maths_.number(runtime::load(array_of(node), run.start), vector.dtype(), true);
  const Tensor piece =
      maths_.unique(slice(vector, {{run.start}, {run.count == 1 ? 1 : run.step}, {run.count}}));
  return run.count == 1 ? maths_.unique(reshape(piece, {})) : piece;
}

Tensors ItemStore::whole(const Tensors& tensors) {
  for (const Tensor& x : tensors) {
    if (wholes_.has(x)) continue;
    const Node& node = node_of(x);
    const OriginScope scope(node.origin);
    const Split* split = splits_.find(x);
    if (split != nullptr) {
      wholes_.set(x, packed(*split, x.shape()));
    } else if (is_split(x) && is_static(x.shape()) && is_static(sizes_of(node)) &&
               node.op != Op::broadcast && x.size().value() < below_views(x).size().value() &&
               x.size() != 0) {
      // A part of the items need not wait for the others.
      Split own{lane_of(x)};
      for (runtime::Odometer at(item_counts(x.shape(), own.lane)); !at.done(); at.advance())
        own.items.push_back(item(x, at.index(), own.lane));
      wholes_.set(x, packed(own, x.shape()));
    } else if (is_view(node.op)) {
      set_whole(pointer_of(x));
    }
  }
  return wholes_(tensors);
}

/// Vectors lie one after another. A long run of one item, as of zeros, is one piece.
Tensor ItemStore::packed(const Split& split, const Shape& shape) {
  constexpr std::ptrdiff_t kShortestRun = 16;
  const Shape row = split.lane == kNoLane ? Shape() : Shape{shape[split.lane]};
  Tensors pieces;
  for (auto next = split.items.begin(); next != split.items.end();) {
    const auto differs = [&](const Tensor& other) { return !other.is(*next); };
    std::ptrdiff_t count = std::find_if(next, split.items.end(), differs) - next;
    if (count < kShortestRun && count < std::ssize(split.items)) count = 1;
    pieces.push_back(broadcast(*next, joined({count}, row),
                               next->ndim() > 0 ? std::vector{1} : std::vector<int>()));
    next += count;
  }
  const Tensor rows = pieces.size() == 1 ? pieces[0] : concatenate(pieces, 0);
  if (split.lane == kNoLane) return reshape(rows, shape);
  const int last = static_cast<int>(shape.size()) - 1;
  return move_axis(reshape(rows, joined(picked(shape, other_axes({split.lane}, last + 1)), row)),
                   last, split.lane);
}

}  // namespace croton::passes
