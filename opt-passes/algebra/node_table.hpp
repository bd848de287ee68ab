#pragma once

#include "hash_index.hpp"
#include "ir/rewrite.hpp"

namespace croton::passes {

/// Nodes by what they compute. Bodies are not compared.
class NodeTable {
 public:
  /// The first node seen that has this one's operation and inputs.
  ir::NodePtr unique(const ir::NodePtr& node);

 private:
  HashIndex index_;
  std::vector<ir::NodePtr> nodes_;
};

}  // namespace croton::passes
