#include "croton/transforms.hpp"

#include "complex/parts.hpp"
#include "control/checkpoint.hpp"
#include "control/control.hpp"
#include "ir/coerce.hpp"
#include "ir/rewrite.hpp"
#include "primitives/core.hpp"
#include "transforms/batching.hpp"

namespace croton {
namespace {

using namespace ir;

template <class Entry>
std::vector<Entry> one_for_each(const std::vector<Entry>& entries, std::size_t count,
                                const char* what) {
  if (entries.size() == 1) return std::vector<Entry>(count, entries[0]);
  if (entries.size() != count) {
    fail<ShapeError>("{} has {} entries, but there are {} tensors", what, entries.size(), count);
  }
  return entries;
}

Tensors map_over(const TensorFunction& fn, const VmapOptions& options, Tensors arguments) {
  const auto in_axes = one_for_each(options.in_axes, arguments.size(), "in_axes");
  std::optional<Size> size;
  std::vector<Type> types;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    Shape shape = arguments[i].shape();
    if (const std::optional<int> axis = in_axes[i]) {
      const Tensor rows = move_axis(arguments[i], normal_axis(*axis, arguments[i].ndim()), 0);
      size = size.value_or(rows.shape()[0]);
      shape = part(rows.shape(), 1);
      arguments[i] = conform(rows, joined({*size}, shape), "the mapped axes must be equally long");
    }
    for (const Tensor& each : in_parts({arguments[i]})) types.push_back({each.dtype(), shape});
  }
  if (!size) fail<ShapeError>("in_axes maps none of the arguments");

  Tensors of_item;
  const auto for_item = [&](const Tensors& item) {
    const std::uint64_t first_serial = next_serial();
    of_item = call_user(fn, from_parts(part(item, 0, types.size()), arguments));
    return salted(in_parts(of_item), first_serial, item.back());
  };
  Tensors results = batch_call(for_item, joined(in_parts(arguments), {iota({*size})}),
                               joined(types, {{int64, {}}}), *size, true);
  results = from_parts(results, of_item);
  const auto out_axes = one_for_each(options.out_axes, results.size(), "out_axes");
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = move_axis(results[i], 0, normal_axis(out_axes[i], results[i].ndim()));
  }
  return results;
}

void require_reachable(const Node& node, const TensorSet& replaced) {
  for (const Tensor& input : node.primitive == &kSwallowed ? node.inputs : Tensors()) {
    if (!replaced.contains(input)) continue;
    const Site made = node_of(input).origin.site;
    fail<Error>(
        "the {} made at {}:{} cannot be replaced after differentiating, since the derivative goes "
        "around it, for stability or for a checkpoint: replace it first",
        describe(input), made.file != nullptr ? made.file : "?", made.line);
  }
}

/// A complex input goes as its pairs, whose sizes the replacement may bind.
TensorPairs in_real_numbers(const TensorPairs& replacements) {
  TensorPairs pairs;
  for (const auto& [old, image] : replacements) {
    if (!is_complex(old.dtype())) {
      pairs.emplace_back(old, image);
    } else if (node_of(source_of(old)).inputs.empty()) {
      const Tensor value = is_weak(image) ? fitted(image, type_of(old), "a replacement") : image;
      pairs.emplace_back(source_of(old),
                         pairs_of(cast(value, promote_types(value.dtype(), old.dtype()))));
    } else {
      pairs.emplace_back(parts_of(old).real, parts_of(image).real);
      pairs.emplace_back(parts_of(old).imag, parts_of(image).imag);
    }
  }
  return pairs;
}

}  // namespace

TensorFunction vmap(TensorFunction fn, VmapOptions options, Site site) {
  return [fn = std::move(fn), options = std::move(options), site](const Tensors& arguments) {
    const PublicCall call("vmap", site);
    return map_over(fn, options, arguments);
  };
}

Tensors replace(const Tensors& outputs, const TensorPairs& replacements, Site site) {
  const PublicCall call("replace", site);
  if (has_complex(outputs) ||
      std::ranges::any_of(replacements, [](const auto& pair) { return has_complex({pair.first}); }))
    return from_parts(replace(in_parts(outputs), in_real_numbers(replacements)), outputs);
  // A size that only replaced inputs declare becomes the size of what replaces them.
  TensorSet replaced;
  for (const auto& [old, image] : replacements) {
    replaced.insert(old);
    if (node_of(old).inputs.empty() || node_of(old).origin.depth <= current_origin().depth)
      continue;
    fail<Error>(
        "a {} that was made inside a loop or a branch cannot be replaced from outside it: make it "
        "before",
        describe(old));
  }
  SizeMap sizes;
  for (const auto& [old, image] : replacements) {
    if (op_of(old) == Op::input) bind_sizes(old.shape(), image.shape(), sizes);
  }
  const auto is_replaced = [&](const Node& node) { return replaced.contains({node, 0}); };
  NodeSet opened;
  for (const NodePtr& node : topological_order(outputs, is_replaced)) {
    require_reachable(*node, replaced);
    // Such a checkpoint would compute the old tensor again for a later derivative.
    if (std::ranges::any_of(tensors_inside(*node),
                            [&](const Tensor& x) { return replaced.contains(x); }))
      opened.insert(node.get());
    if (node->op != Op::input || is_replaced(*node)) continue;
    for_each_symbol(node->types[0].shape, [&](const Symbol& symbol) { sizes.erase(symbol); });
  }
  TensorPairs checked;
  for (const auto& [old, image] : replacements) {
    const std::string role =
        old.name().empty() ? "a replacement" : "the replacement of '" + old.name() + "'";
    checked.emplace_back(old, fitted(image, {old.dtype(), substitute(old.shape(), sizes)}, role));
  }
  if (opened.empty()) return substitute(outputs, checked, 0, sizes);
  Tensors all = outputs;
  for (const auto& [old, image] : checked) all.push_back(old);
  all = rewrite({.outputs = all}, [&](const NodePtr& node, const NodePtr& original) {
          return opened.contains(original.get()) ? part(node->inputs, 0, node->types.size())
                                                 : Tensors();
        }).outputs;
  for (std::size_t i = 0; i < checked.size(); ++i) checked[i].first = all[outputs.size() + i];
  return substitute(part(all, 0, outputs.size()), checked, 0, sizes);
}

Tensor replace(const Operand& output, const TensorPairs& replacements) {
  return replace(Tensors{output}, replacements, output.site())[0];
}

}  // namespace croton
