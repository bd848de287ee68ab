#pragma once

// Rewrites that look at one node and its inputs. Each gives an undefined tensor to keep the node.

#include "ir/rewrite.hpp"

namespace croton::passes {

/// Joins a view with the view or concatenation below it.
Tensor simplify_view(const ir::Node& node);
/// Elementwise rules that depend on a constant's value or on broadcasts.
Tensor simplify_map(const ir::Node& node);
/// Rules that take over an input, which `is_last_use` must allow.
Tensor absorb_input(const ir::Node& node, const std::function<bool(int input)>& is_last_use);

/// Evaluates small nodes whose inputs are known.
class ConstantFolder {
 public:
  Tensor fold(const ir::NodePtr& node);

 private:
  std::optional<Array> value_of(const Tensor& tensor) const;

  ir::TensorMap<std::pair<Tensor, Array>> known_;
};

}  // namespace croton::passes
