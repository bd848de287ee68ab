#include "function/rounding_spread.hpp"

#include <bit>
#include <cmath>

#include "croton/type_info.hpp"
#include "interpreter/interpreter.hpp"
#include "scalar/scalar_op.hpp"

namespace croton::compiler {
namespace {

using namespace ir;

constexpr int kTrials = 3;
constexpr double kUnitsOff = 8;

bool rounds(const Node& node) {
  const ScalarOp* op = node.attributes.scalar;
  if (node.op == Op::routine || node.op == Op::contract) return true;
  if (op == nullptr || op == &kCast || op == &kWhere || op == &kMaximum || op == &kMinimum)
    return false;
  return node.op != Op::map || op->partials != nullptr;
}

/// From -1 to 1. Equal values get equal noise, so that ties stay ties.
double noise_for(double value, int trial) {
  std::uint64_t bits = std::bit_cast<std::uint64_t>(std::fabs(value)) + trial;
  for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 31U) * 0x9e3779b97f4a7c15U;
  return static_cast<double>(static_cast<std::int64_t>(bits)) * 0x1p-63;
}

Array disturbed(const Node& node, const Arrays& inputs, const Array& result, int trial) {
  // A sum's error follows its terms, however small it comes out.
  double term = node.op == Op::reduce && node.attributes.scalar == &kAdd ? scale_of(inputs[0]) : 0;
  if (node.op == Op::contract) term = scale_of(inputs[0]) * scale_of(inputs[1]);
  const double unit = kUnitsOff * finfo(result.dtype()).eps;
  Array moved = result.copy();
  for (std::int64_t i = 0; i < moved.size(); ++i) {
    const double value = runtime::load(result, i).real;
    const double error = unit * std::max(term, std::fabs(value)) * noise_for(value, trial);
    if (std::isfinite(error)) runtime::store(moved, i, {.real = value + error});
  }
  return moved;
}

}  // namespace

double scale_of(const Array& array) {
  double scale = 0;
  for (std::int64_t i = 0; i < array.size(); ++i) {
    const double value = runtime::load(array, i).real;
    if (std::isfinite(value)) scale = std::max(scale, std::fabs(value));
  }
  return scale;
}

double distance(const Array& a, const Array& b, std::int64_t position) {
  const runtime::Number x = runtime::load(a, position);
  const runtime::Number y = runtime::load(b, position);
  if (x.integer != y.integer)
    return std::max(1.0,
                    std::fabs(static_cast<double>(x.integer) - static_cast<double>(y.integer)));
  if (x.real == y.real || (std::isnan(x.real) && std::isnan(y.real))) return 0;
  return std::isfinite(x.real - y.real) ? std::fabs(x.real - y.real) : HUGE_VAL;
}

std::vector<double> rounding_spread(const Graph& graph, const Arrays& inputs, const SizeMap& sizes,
                                    const Arrays& exact) {
  const Interpreter interpreter(graph);
  std::int64_t budget = 1000;
  SizeMap measured = sizes;
  interpreter.run(inputs, measured, [&](const Node&, const Arrays&, Arrays&) { budget += 4; });

  std::vector<double> spread(exact.size());
  for (int trial = 0; trial < kTrials; ++trial) {
    std::int64_t left = budget;
    const auto disturb = [&](const Node& node, const Arrays& operands, Arrays& results) {
      if (--left < 0) throw Error("a loop no longer converges");
      for (Array& result : results) {
        if (is_floating(result.dtype()) && rounds(node))
          result = disturbed(node, operands, result, trial);
      }
    };
    Arrays found;
    try {
      found = interpreter.run(inputs, measured = sizes, disturb);
    } catch (const Error&) {
      continue;  // The noise broke an assertion, an index or a loop, so this trial says nothing.
    }
    for (std::size_t k = 0; k < exact.size(); ++k) {
      if (found[k].shape() != exact[k].shape()) spread[k] = HUGE_VAL;
      for (std::int64_t i = 0; i < exact[k].size() && spread[k] < HUGE_VAL; ++i)
        spread[k] = std::max(spread[k], distance(exact[k], found[k], i));
    }
  }
  return spread;
}

}  // namespace croton::compiler
