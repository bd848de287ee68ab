#include "ordering/compaction.hpp"

#include "croton/elementwise.hpp"
#include "croton/ordering.hpp"
#include "functions/arguments.hpp"
#include "library_routines.hpp"
#include "routines/compiled_in.hpp"

namespace croton::routines {
namespace {

template <class T>
struct Compiled {
#include "ordering/c/nonzero.inc"
};

/// Each position goes to the slot of its rank among the chosen. The others go to a spare slot.
Tensors nonzero_by_scatter(const Tensors& inputs, const ir::Attributes& /*attributes*/) {
  const Tensor mask = ir::cast(inputs[0], bool_);
  const int last = mask.ndim() - 1;
  const Size& count = inputs[1].shape(last);
  Tensors slots;
  for (const int axis : ir::axis_range(last)) slots.push_back(ir::iota(mask.shape(), axis));
  slots.push_back(where(mask, minimum(cumsum(mask, {.axis = last}) - 1, Operand(count)), count));
  const Tensor none =
      ir::zeros_of({int64, ir::joined(ir::part(mask.shape(), 0, last), {count + 1})});
  const Tensor packed = ir::scatter(none, ir::iota(mask.shape(), last), slots);
  return {functions::slice_axis(packed, last, 0, count)};
}

/// The second input is empty, and only brings the length of the result.
constinit const ir::Primitive kNonzero = primitive(
    {.name = "nonzero",
     .decompose = nonzero_by_scatter,
     .signature = {.inputs = "n,mz", .results = "#m", .takes_integers = true},
     .routine = {C_FOR_NUMBERS(nonzero), nullptr, {Launcher::scan, &cuda_files::compaction}}});
const ir::Savable kSavable{&kNonzero};

}  // namespace

Tensor true_positions(const Tensor& mask, const Size& count) {
  return call(kNonzero, {widened(mask), ir::zeros_of({uint8, {count, 0}})})[0];
}

}  // namespace croton::routines
