// Routines give positions, and gathers then give the values with their derivatives.

#include "ordering/sorting.hpp"
#include "croton/manipulation.hpp"
#include "croton/operators.hpp"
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
#include "ordering/c/searchsorted.inc"
#include "ordering/c/top_k.inc"
};

/// Up to this many, insertion beats a whole sort even on its worst input.
constexpr std::int64_t kFewItems = 64;

Size argsort_scratch(const ir::Node& node) {
  const Size& length = node.inputs[0].shape(-1);
  return bytes_of(node, 2 * length) + 2 * length * itemsize(int64);
}

Size top_k_scratch(const ir::Node& node) { return bytes_of(node, node.get<Selecting>().count); }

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
  const Tensor places = count != length && count.is_static() && count.value() <= kFewItems
                            ? call(kTopK, {rows}, Selecting{descending, count.value()})[0]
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

}  // namespace

constinit const ir::Primitive kArgsort = primitive(
    {.name = "argsort",
     .read = ir::Typed::read<Sorting>,
     .signature = {.inputs = "n", .results = "#n", .takes_integers = true},
     .routine = {C_FOR_NUMBERS(argsort), argsort_scratch, {Launcher::sort, &cuda_files::sort}}});
constinit const ir::Primitive kTopK = primitive(
    {.name = "top_k",
     .read = ir::Typed::read<Selecting>,
     .signature = {.inputs = "n", .results = "#t", .takes_integers = true},
     .routine = {C_FOR_NUMBERS(top_k), top_k_scratch, {Launcher::sort, &cuda_files::sort}}});
constinit const ir::Primitive kSearchSorted = primitive(
    {.name = "searchsorted",
     .batch = batch_search,
     .read = ir::Typed::read<Searching>,
     .signature = {.inputs = "m,n", .results = "#n", .takes_integers = true},
     .routine = {C_FOR_NUMBERS(searchsorted), nullptr, {Launcher::search, &cuda_files::sort}}});
const ir::Savable kSavable{&kArgsort, &kTopK, &kSearchSorted};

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
  return routines::values_at(source, argsort(x, options), axis);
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
