#include "ordering/swaps.hpp"

#include "ir/verify.hpp"
#include "library_routines.hpp"
#include "routines/compiled_in.hpp"

namespace croton::routines {
namespace {

template <class T>
struct Compiled {
#include "ordering/c/swapped_order.inc"
};

struct Swaps {
  bool backwards = false;
  void list(auto& each) { each(backwards); }
};

Size hash_table(const ir::Node& node) { return bytes_of(node, 4 * node.inputs[0].shape(-1)); }

bool takes_int64(const ir::Node& node) {
  return node.inputs[0].dtype() == int64 && node.attributes.scalar == nullptr &&
         ir::alike(node.primitive->signature.result_types(node.inputs, {}), node.types);
}

}  // namespace

constinit const ir::Primitive kSwappedOrder = primitive(
    {.name = "swapped_order",
     .read = ir::Typed::read<Swaps>,
     .signature = {.inputs = "n", .results = "n", .takes_integers = true},
     .fits = takes_int64,
     .routine = {C_FOR_TYPES(swapped_order, std::int64_t), hash_table, {Launcher::matrices}}});
const ir::Savable kSavable{&kSwappedOrder};

Tensor swapped_order(const Tensor& swaps, bool backwards) {
  return call(kSwappedOrder, {swaps}, Swaps{backwards})[0];
}

}  // namespace croton::routines
