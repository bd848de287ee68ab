#include "ir/primitive.hpp"

#include "complex/parts.hpp"
#include "ir/build.hpp"

namespace croton::ir {

namespace {

/// Filled before `main`, and never destroyed.
std::map<std::string_view, const Primitive*>& savable_primitives() {
  static auto* const by_name = new std::map<std::string_view, const Primitive*>;
  return *by_name;
}

}  // namespace

Savable::Savable(std::initializer_list<const Primitive*> primitives) {
  for (const Primitive* primitive : primitives)
    savable_primitives().emplace(primitive->name, primitive);
}

const Primitive* find_primitive(std::string_view name) {
  const auto found = savable_primitives().find(name);
  return found == savable_primitives().end() ? nullptr : found->second;
}

Array Evaluation::result(int index) const {
  return Array::empty(node.types[index].dtype, value_of(node.types[index].shape, sizes));
}

Tensor Reverse::cotangent(int index) const {
  return cotangents[index].defined() ? cotangents[index] : zeros_of(node.types[index]);
}

Tensor Reverse::usage(int index) const {
  if (!cotangents[index].defined()) return cotangent(index);
  if (zeros == Zeros::none) return filled(type_of(cotangents[index]), 1);
  return !usages.empty() && usages[index].defined() ? usages[index] : cotangents[index];
}

Tensor Batch::batched(int index) const {
  const Tensor& input = inputs[index];
  return is_batched(index) ? input : spread(input, joined({size}, input.shape()), {0});
}

Tensors Batch::all_batched() const {
  Tensors all;
  for (const int index : axis_range(static_cast<int>(inputs.size()))) all.push_back(batched(index));
  return all;
}

Tensors make_composite(const Primitive& primitive, const Tensors& inputs, Attributes attributes) {
  if (has_complex(inputs)) refuse_complex();
  std::vector<Type> types = types_of(primitive.decompose(inputs, attributes));
  return make_nodes(primitive, inputs, std::move(attributes), std::move(types));
}

Tensors batch_by_shifting_axes(const Batch& batch) {
  Attributes attributes = batch.node.attributes;
  if (Fields fields = attributes.typed.fields(); !fields.axes.empty()) {
    for (int& axis : fields.axes) ++axis;
    attributes.typed = attributes.typed.with(fields);
  }
  std::vector<Type> types = batch.node.types;
  for (Type& type : types) type.shape.insert(type.shape.begin(), batch.size);
  return make_nodes(*batch.node.primitive, batch.all_batched(), std::move(attributes), types);
}

}  // namespace croton::ir
