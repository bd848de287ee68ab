// Deep copies of tensors.

#include "bind.hpp"
#include "ir/rewrite.hpp"

namespace croton::python {
namespace {

using CopyShared = std::function<Tensor(const Tensor&)>;

/// What one `copy.deepcopy` has made so far, so that tensors with common parts get common copies.
class Copies {
 public:
  /// `x` on copies of its shared values. What depends on none of them is its own copy.
  Tensor of(const Tensor& x, const CopyShared& copy_shared) {
    const auto is_copied = [&](const ir::Node& node) { return images_.has({node, 0}); };
    Tensors computed;
    for (const ir::NodePtr& node : ir::topological_order({x}, is_copied)) {
      if (is_copied(*node)) continue;
      const Tensors outputs = ir::outputs_of(node);
      if (node->op == ir::Op::shared) {
        note(outputs[0], copy_shared(outputs[0]));
      } else {
        computed.insert(computed.end(), outputs.begin(), outputs.end());
      }
    }
    if (!computed.empty()) {
      const Tensors copies = ir::substitute(computed, pairs_, 0, sizes_);
      for (std::size_t i = 0; i < computed.size(); ++i) note(computed[i], copies[i]);
    }
    return ir::with_weakness(images_(x), ir::is_weak(x));
  }

 private:
  void note(const Tensor& original, const Tensor& copy) {
    images_.set(original, copy);
    pairs_.emplace_back(original, copy);
    if (ir::op_of(original) != ir::Op::measure || ir::same_tensors({original}, {copy})) return;
    // A size that depends on a copied value is another size.
    ir::Symbol symbol = *ir::as_symbol(ir::node_of(copy).get<ir::OneSize>().size);
    symbol.measure = ir::pointer_of(copy);
    sizes_.emplace(*ir::as_symbol(ir::node_of(original).get<ir::OneSize>().size),
                   ir::size_of(symbol));
  }

  ir::Images images_;
  /// Also keeps the originals alive, which `images_` knows by their addresses.
  TensorPairs pairs_;
  ir::SizeMap sizes_;
};

Tensor copy_of(Argument copies, const Tensor& x, const CopyShared& copy_shared) {
  return static_cast<Copies*>(nb::cast<nb::capsule>(copies.value).data())->of(x, copy_shared);
}

}  // namespace

void bind_copying(const Binder& bind) {
  bind("Copies::new", +[] { return nb::object(capsule_of(new Copies)); });
  bind("Copies::of", copy_of);
}

}  // namespace croton::python
