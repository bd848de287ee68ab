#include "quantization/constants.hpp"

namespace croton::quantization {
namespace {

std::vector<double> merged_if_equal(std::vector<double> numbers) {
  if (std::ranges::adjacent_find(numbers, std::not_equal_to<>()) == numbers.end())
    numbers.resize(std::min<std::size_t>(numbers.size(), 1));
  return numbers;
}

/// A scale may be any graph, so the search for its constants is kept short.
std::vector<double> numbers_within(const Tensor& x, int depth) {
  const ir::Node& node = ir::node_of(x);
  if (node.op == ir::Op::constant) {
    if (x.ndim() - std::ranges::count(x.shape(), 1) > 1) return {};
    const Array wide = ir::array_of(node).astype(float64);
    return merged_if_equal({wide.values<double>().begin(), wide.values<double>().end()});
  }
  const ir::ScalarOp* op = node.op == ir::Op::map ? node.attributes.scalar : nullptr;
  const bool passes = node.op == ir::Op::reshape || node.op == ir::Op::broadcast ||
                      node.op == ir::Op::permute || op == &ir::kCast;
  if (depth == 0 || (!passes && (op != &ir::kMultiply || x.dtype() != float32 || x.ndim() > 1)))
    return {};
  std::vector<double> numbers = numbers_within(node.inputs[0], depth - 1);
  if (op == &ir::kCast) {
    const DType from = node.inputs[0].dtype();
    for (double& number : numbers) {
      const runtime::Number given = runtime::convert({.real = number}, float64, from);
      number = runtime::convert(runtime::convert(given, from, x.dtype()), x.dtype(), float64).real;
    }
  }
  if (passes)
    return numbers.size() == 1 || x.size() == std::ssize(numbers) ? numbers : std::vector<double>();
  std::vector<double> factors = numbers_within(node.inputs[1], depth - 1);
  if (numbers.size() < factors.size()) std::swap(numbers, factors);
  if (factors.empty()) return {};
  for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] *= factors[i % factors.size()];
  return numbers;
}

}  // namespace

std::vector<double> numbers_in(const Tensor& x) { return numbers_within(x, 8); }

Tensor constant_of(const std::vector<double>& numbers, DType dtype) {
  const std::vector<double> kept = merged_if_equal(numbers);
  const Array values = kept.size() == 1 ? Array::scalar(kept[0]) : Array::from(kept);
  return ir::constant_node(values.astype(dtype));
}

}  // namespace croton::quantization
