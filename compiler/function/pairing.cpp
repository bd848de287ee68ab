#include "function/pairing.hpp"

#include "values/number.hpp"

namespace croton::compiler {

ir::Arrays paired(const Tensors& inputs, ir::Arrays arguments) {
  for (std::size_t i = 0; i < std::min(inputs.size(), arguments.size()); ++i) {
    const DType wanted = inputs[i].dtype();
    Array& argument = arguments[i];
    if (!is_complex(wanted)) continue;
    if (!can_cast(argument.dtype(), wanted)) {
      throw DTypeError(
          ir::node_of(inputs[i]).origin.site,
          fmt::format("{0} is {1}, but got {2}, which does not convert safely: pass "
                      "array.astype(\"{1}\")",
                      ir::input_title(inputs, i), name_of(wanted), name_of(argument.dtype())));
    }
    argument = runtime::as_pairs(argument.dtype() == wanted ? argument : argument.astype(wanted));
  }
  return arguments;
}

void* PairedResults::allocate(std::size_t index, DType dtype, std::span<const std::int64_t> shape) {
  const DType declared = outputs_[index].dtype();
  return results_.allocate(index, declared,
                           shape.first(shape.size() - (declared == dtype ? 0 : 1)));
}

Array PairedResults::allocate_for(int device, std::size_t index, DType dtype,
                                  std::span<const std::int64_t> shape) {
  const DType declared = outputs_[index].dtype();
  if (declared == dtype) return results_.allocate_for(device, index, dtype, shape);
  return runtime::as_pairs(
      results_.allocate_for(device, index, declared, shape.first(shape.size() - 1)));
}

}  // namespace croton::compiler
