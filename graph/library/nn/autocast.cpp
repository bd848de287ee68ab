#include "croton/nn/autocast.hpp"

#include "ir/build.hpp"
#include "ir/rewrite.hpp"

namespace croton::nn {
namespace {

using namespace ir;

bool is_product(const Node& node) {
  const std::string_view kind = node.primitive->name;
  return node.op == Op::contract || kind == "conv" || kind == "conv_input_gradient" ||
         kind == "conv_kernel_gradient";
}

}  // namespace

Tensors autocast(const Tensors& outputs, DType dtype, Site site) {
  const PublicCall call("autocast", site);
  if (!runtime::is_half(dtype)) {
    fail<DTypeError>("dtype must be float16 or bfloat16, not {}", name_of(dtype));
  }
  const auto narrow = [&](const NodePtr& node, const NodePtr&) -> Tensors {
    if (!is_product(*node) || node->types[0].dtype != float32) return {};
    Tensors inputs = node->inputs;
    for (Tensor& input : inputs) input = input.dtype() == float32 ? cast(input, dtype) : input;
    const Type type{dtype, node->types[0].shape};
    return {cast(output_of(new_node(*node->primitive, inputs, node->attributes, {type})), float32)};
  };
  return apply_deeply({.outputs = outputs},
                      [&](const Graph& body) { return rewrite(body, narrow); })
      .outputs;
}

Tensor autocast(const Operand& output, DType dtype) {
  return autocast(Tensors{output}, dtype, output.site())[0];
}

}  // namespace croton::nn
