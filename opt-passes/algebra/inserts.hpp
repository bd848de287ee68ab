#pragma once

// The gradient of several slices of one tensor is a chain of inserts, each into the one before.

#include "ir/build.hpp"
#include "ir/rewrite.hpp"

namespace croton::passes {

struct InsertChain {
  /// Goes back from `last` through the inserts that nothing else uses.
  InsertChain(const ir::Node& last, const ir::TensorMap<int>& uses);

  /// Whether no two of the regions meet.
  bool is_disjoint() const;
  /// Whether each insert leaves just its values, provided that the regions are disjoint.
  bool overwrites() const;
  /// Whether the regions hold as many elements as the base.
  bool is_as_large_as_base() const;

  Tensor base;
  /// In the order in which they happen.
  std::vector<const ir::Node*> inserts;
};

/// The inserts that a longer chain takes in.
ir::NodeSet inner_inserts(const std::vector<ir::NodePtr>& order, const ir::TensorMap<int>& uses);

}  // namespace croton::passes
