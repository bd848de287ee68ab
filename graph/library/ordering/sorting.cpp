// Positions and a gather give sorted values, with their derivatives. The routines that give values
// directly are faster, and decompose into those two.

#include "ordering/sorting.hpp"
#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "croton/ordering.hpp"
#include "functions/arguments.hpp"
#include "library_routines.hpp"
#include "routines/compiled_in.hpp"

namespace croton {
namespace routines {
namespace {

template <class T>
struct Compiled {
#include "ordering/c/argsort.inc"
#include "ordering/c/blocked_top_k.inc"
#include "ordering/c/ranked.inc"
#include "ordering/c/searchsorted.inc"
#include "ordering/c/sort.inc"
#include "ordering/c/top_k.inc"
};

const Size& length_of(const ir::Node& node) { return node.inputs[0].shape(-1); }
std::int64_t key_bytes(const ir::Node& node) {
  return itemsize(node.inputs[0].dtype()) == 8 ? 8 : 4;
}

Size sort_scratch(const ir::Node& node) { return 2 * key_bytes(node) * length_of(node); }
Size argsort_scratch(const ir::Node& node) {
  return (key_bytes(node) + itemsize(int64)) * length_of(node);
}
Size no_scratch(const ir::Node& /*node*/) { return 0; }

/// Two arrays of keys and three of positions, as blocked_top_k.inc lays them out.
Size top_k_scratch(const ir::Node& node) {
  constexpr std::int64_t kLongestChunk = 64;
  const Size& length = length_of(node);
  const Size room =
      minimum(length, length / kLongestChunk + kLongestChunk * (node.types[0].shape.back() + 1));
  return (2 * key_bytes(node) + 3 * itemsize(int64)) * room;
}

Size top_k_excess(const ir::Node& node) {
  constexpr std::int64_t kLongestRowForHeap = 16;
  return length_of(node) - kLongestRowForHeap;
}

constexpr ir::BlockedForm kThreadedSort{TEAM_C_FOR_NUMBERS(sort), sort_scratch, nullptr, false};
constexpr ir::BlockedForm kThreadedRanked{TEAM_C_FOR_NUMBERS(ranked), sort_scratch, nullptr, false};
constexpr ir::BlockedForm kThreadedArgsort{TEAM_C_FOR_NUMBERS(argsort), argsort_scratch, nullptr,
                                           false};
constexpr ir::BlockedForm kThreadedSearch{TEAM_C_FOR_NUMBERS(searchsorted), no_scratch, nullptr,
                                          false};
constexpr ir::BlockedForm kBlockedTopK{TEAM_C_FOR_NUMBERS(blocked_top_k), top_k_scratch,
                                       top_k_excess, false};
constexpr ir::GpuForm kSortOnGpu{Launcher::sort, &cuda_files::sort};

/// Spares a copy of the sorted vector per item, if all items share it.
Tensors batch_search(const ir::Batch& batch) {
  if (batch.is_batched(0) || batch_rank_of(batch.node) > 0) {
    return ir::batch_by_shifting_axes(batch);
  }
  const Tensor values = ravel(batch.inputs[1]);
  const Tensors places =
      call(kSearchSorted, {batch.inputs[0], values}, batch.node.attributes.typed);
  return {ir::reshape(places[0], batch.shape())};
}

/// The positions along the axis of the first `count` elements in sorted order.
Tensor first_places(const Tensor& x, int axis, const Size& count, bool descending) {
  const int last = x.ndim() - 1;
  const Tensor rows = ir::move_axis(widened(x), axis, last);
  const Size& length = x.shape(axis);
  // Beyond a quarter of a row, selecting first spares too little of the sort.
  const bool selects = count.is_static() && !ir::provably_nonnegative(4 * count - length - 1);
  const Tensor places = selects ? call(kTopK, {rows}, Selecting{descending, count.value()})[0]
                                : call(kArgsort, {rows}, Sorting{descending})[0];
  return ir::move_axis(functions::slice_axis(places, last, 0, count), last, axis);
}

/// take_along_axis, for positions that need no check.
Tensor values_at(const Tensor& x, const Tensor& places, int axis) {
  Tensors coordinates;
  for (const int each : ir::axis_range(x.ndim())) {
    coordinates.push_back(each == axis ? places : ir::iota(places.shape(), each));
  }
  return ir::gather(x, coordinates);
}

Tensors sort_by_places(const Tensors& inputs, const ir::Attributes& attributes) {
  return {values_at(inputs[0], call(kArgsort, inputs, attributes.typed)[0], inputs[0].ndim() - 1)};
}

Tensors ranked_by_places(const Tensors& inputs, const ir::Attributes& /*attributes*/) {
  const int last = inputs[0].ndim() - 1;
  const Tensor order = call(kArgsort, {inputs[0]}, Sorting{})[0];
  return {values_at(inputs[0], values_at(order, inputs[1], last), last)};
}

/// Selects once, if all items share the rows.
Tensors batch_ranked(const ir::Batch& batch) {
  if (batch.is_batched(0)) return ir::batch_by_shifting_axes(batch);
  const int last = batch_rank_of(batch.node);
  const Tensor ranks = ir::move_axis(batch.inputs[1], 0, last);
  const Shape merged = ir::joined(ir::part(ranks.shape(), 0, last), {batch.size * ranks.shape(-1)});
  const Tensors values = call(*batch.node.primitive, {batch.inputs[0], ir::reshape(ranks, merged)});
  return {ir::move_axis(ir::reshape(values[0], ranks.shape()), last, 0)};
}

constinit const ir::Primitive kSort =
    primitive({.name = "sort",
               .decompose = sort_by_places,
               .read = ir::Typed::read<Sorting>,
               .signature = {.inputs = "n", .results = "n", .takes_integers = true},
               .routine = {.gpu = kSortOnGpu, .blocked = &kThreadedSort}});
constinit const ir::Primitive kRanked =
    primitive({.name = "ranked",
               .batch = batch_ranked,
               .decompose = ranked_by_places,
               .signature = {.inputs = "n,#m", .results = "m", .takes_integers = true},
               .routine = {.gpu = kSortOnGpu, .blocked = &kThreadedRanked}});

}  // namespace

constinit const ir::Primitive kArgsort =
    primitive({.name = "argsort",
               .read = ir::Typed::read<Sorting>,
               .signature = {.inputs = "n", .results = "#n", .takes_integers = true},
               .routine = {.gpu = kSortOnGpu, .blocked = &kThreadedArgsort}});
constinit const ir::Primitive kTopK =
    primitive({.name = "top_k",
               .read = ir::Typed::read<Selecting>,
               .signature = {.inputs = "n", .results = "#t", .takes_integers = true},
               .routine = {C_FOR_NUMBERS(top_k), nullptr, kSortOnGpu, &kBlockedTopK}});
constinit const ir::Primitive kSearchSorted = primitive(
    {.name = "searchsorted",
     .batch = batch_search,
     .read = ir::Typed::read<Searching>,
     .signature = {.inputs = "m,n", .results = "#n", .takes_integers = true},
     .routine = {.gpu = {Launcher::search, &cuda_files::sort}, .blocked = &kThreadedSearch}});
const ir::Savable kSavable{&kSort, &kRanked, &kArgsort, &kTopK, &kSearchSorted};

Tensor ranked(const Tensor& rows, const Tensor& ranks) {
  const Shape shape = ir::joined(ir::part(rows.shape(), 0, rows.ndim() - 1), ranks.shape());
  return call(kRanked, {widened(rows), ir::stretch(ranks, shape)})[0];
}

}  // namespace routines

Tensor argsort(const Operand& x, const SortOptions& options) {
  const ir::PublicCall call("argsort", x.site());
  const Tensor source = options.axis ? Tensor(x) : ravel(x);
  const int axis = ir::normal_axis(options.axis.value_or(0), source.ndim());
  return routines::first_places(source, axis, source.shape(axis), options.descending);
}

Tensor sort(const Operand& x, const SortOptions& options) {
  const ir::PublicCall call("sort", x.site());
  const Tensor source = options.axis ? Tensor(x) : ravel(x);
  const int axis = ir::normal_axis(options.axis.value_or(0), source.ndim());
  const int last = source.ndim() - 1;
  const Tensor rows = ir::move_axis(routines::widened(source), axis, last);
  const Tensors sorted =
      routines::call(routines::kSort, {rows}, routines::Sorting{options.descending});
  return ir::cast(ir::move_axis(sorted[0], last, axis), source.dtype());
}

TopKResult top_k(const Operand& x, const Size& k, const TopKOptions& options) {
  const ir::PublicCall call("top_k", x.site());
  const int axis = ir::normal_axis(options.axis, x.ndim());
  const std::string message =
      fmt::format("cannot take {} along axis {} of {}", k.text(), axis, ir::describe(x));
  const Tensor source =
      functions::guarded(x, {functions::require_at_most(0, k, message),
                             functions::require_at_most(k, x.shape(axis), message)});
  const Tensor places = routines::first_places(source, axis, k, options.largest);
  return {routines::values_at(source, places, axis), places};
}

Tensor searchsorted(const Operand& sorted, const Operand& values,
                    const SearchSortedOptions& options) {
  const ir::PublicCall call("searchsorted", sorted.site());
  if (sorted.ndim() != 1) {
    ir::fail<ShapeError>("searches a vector, not {}: use vmap for a batch", ir::describe(sorted));
  }
  if (options.side != "left" && options.side != "right") {
    ir::fail<Error>(R"(the side must be "left" or "right", not "{}")", options.side);
  }
  Tensor table = sorted;
  if (options.sorter.defined()) {
    table = take(sorted, ir::conform(options.sorter, sorted.shape(), "the sorter does not fit"));
  }
  DType dtype = ir::common_type({sorted, values});
  // A number beyond the type's range still has a place, at one end.
  if (is_integer(dtype) && ir::is_weak(values) && !ir::can_hold(dtype, values)) {
    dtype = promote_types(dtype, values.dtype());
  }
  if (is_integer(sorted.dtype()) && is_integer(values.dtype()) && !is_integer(dtype)) {
    // No type holds both, and floats would round. What the table's type lacks lies beyond one end.
    const bool is_unsigned_table = sorted.dtype() == uint64;
    const Tensor inside = searchsorted(table, ir::cast(values, is_unsigned_table ? uint64 : int64),
                                       {.side = options.side});
    return is_unsigned_table ? where(values < 0, 0, inside)
                             : where(values > INT64_MAX, sorted.shape(0), inside);
  }
  const Tensor flat = routines::widened(ir::convert(ravel(values), dtype));
  const Tensors places =
      routines::call(routines::kSearchSorted, {routines::widened(ir::convert(table, dtype)), flat},
                     routines::Searching{options.side == "right"});
  return ir::reshape(places[0], values.shape());
}

}  // namespace croton
