#pragma once

#include "ir/rewrite.hpp"

namespace croton::passes {

/// Nodes by what they compute. Bodies are not compared.
class NodeTable {
 public:
  /// The nodes so far that have this one's operation and inputs, for the caller to add to.
  std::vector<ir::NodePtr>& twins_of(const ir::NodePtr& node) { return twins_[node]; }
  /// The first node seen that is equal to this one, which must have no bodies.
  const ir::NodePtr& unique(const ir::NodePtr& node) {
    return twins_.try_emplace(node).first->first;
  }

 private:
  struct Hash {
    std::size_t operator()(const ir::NodePtr& node) const;
  };
  struct Equal {
    bool operator()(const ir::NodePtr& a, const ir::NodePtr& b) const;
  };

  std::unordered_map<ir::NodePtr, std::vector<ir::NodePtr>, Hash, Equal> twins_;
};

}  // namespace croton::passes
