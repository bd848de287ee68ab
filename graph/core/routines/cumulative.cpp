#include "routines/cumulative.hpp"

#include "complex/parts.hpp"
#include "core_routines.hpp"
#include "croton/elementwise.hpp"
#include "ir/coerce.hpp"
#include "routines/compiled_in.hpp"

namespace croton::routines {
namespace {

template <class T>
struct Compiled {
#include "routines/c/accumulate.inc"
#include "routines/c/cumsum.inc"
#include "routines/c/recurrence.inc"
};

Tensor recurrence(const Tensor& links, const Tensor& terms, bool upward, bool masked) {
  return call(kRecurrence, {links, terms}, Recurrence{upward, masked})[0];
}

/// All rows but the first, or all but the last.
ir::Region rows_of(const Tensor& x, bool later) {
  const Size count = maximum(x.shape(-2) - 1, 0);
  return ir::Region::along(x.shape(), x.ndim() - 2, later ? x.shape(-2) - count : 0, count);
}

/// Each row's predecessor, and `first` for the first.
Tensor previous_rows(const Tensor& x, double first) {
  return ir::insert(ir::filled(ir::type_of(x), first), ir::slice(x, rows_of(x, false)),
                    rows_of(x, true));
}

Tensor product(const Tensor& a, const Tensor& b, bool masked) {
  return ir::map(masked ? ir::kMaskedChain : ir::kChain, {a, b});
}

Tensors reverse_cumsum(ir::Reverse& reverse) {
  return call(kCumsum, {reverse.cotangent()}, Summing{!reverse.node.get<Summing>().upward});
}

Tensors reverse_recurrence(ir::Reverse& reverse) {
  const bool upward = reverse.node.get<Recurrence>().upward;
  const bool masked = reverse.node.get<Recurrence>().masked || reverse.zeros != ir::Zeros::none;
  const Tensor& y = reverse.output();
  const Tensor terms = recurrence(reverse.input(0), reverse.cotangent(), !upward, masked);
  const Tensor links =
      product(ir::slice(terms, rows_of(y, !upward)), ir::slice(y, rows_of(y, upward)), masked);
  return {ir::insert(ir::zeros_of(ir::type_of(y)), links, rows_of(y, true)), terms};
}

Tensors reverse_accumulate(ir::Reverse& reverse) {
  const Tensor& x = reverse.input();
  const Tensor& y = reverse.output();
  if (reverse.node.get<Accumulating>().total == Total::product) {
    // No division by x, which may hold zeros.
    const bool masked = reverse.zeros != ir::Zeros::none;
    return {product(recurrence(x, reverse.cotangent(), true, masked), previous_rows(y, 1), masked)};
  }
  // While the extreme stays the same, each result shares its cotangent among the ties so far.
  reverse.raise_zeros(ir::Zeros::unused);
  const Tensor stays = ir::cast(y == previous_rows(y, 0), x.dtype());
  const Tensor attains = x == y;
  const Tensor ties = recurrence(stays, ir::cast(attains, x.dtype()), false, true);
  const Tensor shares = recurrence(stays, reverse.cotangent() / maximum(ties, 1), true, true);
  return {where(attains | isnan(x), shares, 0)};
}

Size cumsum_scratch(const ir::Node& node) { return bytes_of(node, 2 * node.inputs[0].shape(-1)); }

ir::GpuScan cumsum_on_gpu(const ir::Node& node) {
  return {"FloatSum", {}, 2, node.get<Summing>().upward};
}

ir::GpuScan accumulate_on_gpu(const ir::Node& node) {
  if (node.get<Accumulating>().total == Total::product && is_floating(node.types[0].dtype))
    return {"FloatProduct", {}, 2};
  return {"Exact", options_of(node)};
}

ir::GpuScan recurrence_on_gpu(const ir::Node& node) {
  return {"Recurrence", options_of(node), 3, node.get<Recurrence>().upward};
}

const char* accumulated(const ir::Typed& typed) {
  return typed.get<Accumulating>().total <= Total::minimum ? "mn" : nullptr;
}

}  // namespace

constinit const ir::Primitive kCumsum =
    primitive({.name = "cumsum",
               .reverse = reverse_cumsum,
               .read = ir::Typed::read<Summing>,
               .signature = {"mn", "mn"},
               .routine = {C_FOR_FLOATS(cumsum),
                           cumsum_scratch,
                           {Launcher::scan, &cuda_files::scan, cumsum_on_gpu}}});
constinit const ir::Primitive kAccumulate =
    primitive({.name = "accumulate",
               .reverse = reverse_accumulate,
               .read = ir::Typed::read<Accumulating>,
               .signature = {.inputs = "mn", .results_for = accumulated, .takes_integers = true},
               .routine = {C_FOR_NUMBERS(accumulate),
                           nullptr,
                           {Launcher::scan, &cuda_files::scan, accumulate_on_gpu}}});
constinit const ir::Primitive kRecurrence =
    primitive({.name = "recurrence",
               .reverse = reverse_recurrence,
               .read = ir::Typed::read<Recurrence>,
               .signature = {"mn,mn", "mn"},
               .routine = {C_FOR_FLOATS(recurrence),
                           nullptr,
                           {Launcher::scan, &cuda_files::scan, recurrence_on_gpu}}});
const ir::Savable kSavable{&kCumsum, &kAccumulate, &kRecurrence};

const ir::ScalarOp& operation_of(Total total) {
  const ir::ScalarOp* const operations[] = {&ir::kAdd, &ir::kMultiply, &ir::kMaximum,
                                            &ir::kMinimum};
  return *operations[static_cast<int>(total)];
}

Tensor running_total(Total total, const Tensor& values, int axis) {
  const DType dtype = values.dtype();
  if (is_complex(dtype)) {
    if (total > Total::product) ir::refuse_complex();
    if (total == Total::product) return ir::running_product(values, axis).second;
    const auto [real, imag] = ir::parts_of(values);
    return ir::handle_of({running_total(total, real, axis), running_total(total, imag, axis)});
  }
  const Tensor x = widened(values);
  // Sums of bools are their maxima, and must not wrap.
  const Total kind = total == Total::sum && dtype == bool_ ? Total::maximum : total;
  const Tensor columns = ir::reshape(x, ir::joined(ir::part(x.shape(), 0, axis + 1),
                                                   {ir::product(ir::part(x.shape(), axis + 1))}));
  const Tensors totals = kind == Total::sum && is_floating(dtype)
                             ? call(kCumsum, {columns}, Summing{})
                             : call(kAccumulate, {columns}, Accumulating{kind});
  return ir::cast(ir::reshape(totals[0], x.shape()), dtype);
}

}  // namespace croton::routines
