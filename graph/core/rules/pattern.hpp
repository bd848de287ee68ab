#pragma once

// Rewrite rules as data, and the engine that applies them to elementwise nodes.

#include <span>

#include "ir/rewrite.hpp"
#include "scalar/scalar_op.hpp"

namespace croton::ir {

/// A variable, a number, or a scalar operation on patterns.
struct Pattern {
  Pattern(double number) : number(number) {}
  Pattern(const char* name, std::vector<Pattern> operands)
      : op(&scalar_op(name)), operands(std::move(operands)) {}
  static Pattern variable(int slot);

  const ScalarOp* op = nullptr;
  std::vector<Pattern> operands;
  double number = 0;
  int slot = -1;
};

inline Pattern operator+(const Pattern& a, const Pattern& b) { return {"add", {a, b}}; }
inline Pattern operator-(const Pattern& a, const Pattern& b) { return {"subtract", {a, b}}; }
inline Pattern operator*(const Pattern& a, const Pattern& b) { return {"multiply", {a, b}}; }
inline Pattern operator/(const Pattern& a, const Pattern& b) { return {"divide", {a, b}}; }
inline Pattern operator-(const Pattern& x) { return {"negative", {x}}; }

/// A scalar operation by name, as a function on patterns.
struct Operation {
  const char* name;

  template <class... Operands>
  Pattern operator()(const Operands&... operands) const {
    return {name, {Pattern(operands)...}};
  }
};

/// What a rule costs in floating point.
enum class Fp : std::uint8_t {
  /// The same bits, NaN payloads aside.
  exact,
  /// May round differently or change the sign of a zero; keeps NaN and infinity.
  rounding,
  /// The same mathematics, closer to the true value.
  stabilizing,
};

struct Rule {
  const char* name;
  Pattern before;
  Pattern after;
  Fp cost;
  bool for_integers_too = false;
};

/// A tensor with the views, gathers and `after` nodes above it taken off.
struct Peeled {
  Tensor core;
  /// Outermost first.
  std::vector<NodePtr> views;

  /// The same views of another tensor of the core's type.
  Tensor viewed(Tensor tensor) const;
};

class RuleSet {
 public:
  explicit RuleSet(std::span<const Rule> rules);

  /// What the first rule that matches makes of an elementwise node, or undefined. Operands commute
  /// where they may, and views are looked through. No rule looks inside a tensor of `opaque`.
  Tensor apply(const NodePtr& node, const TensorSet& opaque = {}) const;

 private:
  Tensor build(const Pattern& pattern, const Tensors& bound, const Type& type,
               const TensorSet& opaque) const;

  std::unordered_map<const ScalarOp*, std::vector<const Rule*>> by_root_;
};

inline bool is_map(const Node& node, std::string_view name) {
  return node.op == Op::map && node.attributes.scalar->name == name;
}

Peeled peel(const Tensor& tensor, const TensorSet& opaque);
/// Whether two nodes compute the same from the same inputs, bodies aside.
bool same_operation(const Node& a, const Node& b);
/// Whether the tensors are the same, or built alike within a few levels.
bool equivalent(const Tensor& a, const Tensor& b, const TensorSet& opaque);
/// The same to any depth, which may take as long as the graphs are large.
bool built_alike(const Tensor& a, const Tensor& b);

}  // namespace croton::ir
