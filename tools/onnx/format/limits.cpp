#include "format/limits.hpp"

#include <fmt/core.h>

namespace croton::onnx {
namespace {

constexpr std::int64_t kNodesPerStoredNode = 16;
constexpr double kBytesPerStoredByte = 64;

/// Counts nodes as import will meet them, without expanding anything.
class Census {
 public:
  explicit Census(const Model& model) : model_(model) {}

  struct Extent {
    double nodes = 0;
    int levels = 0;
  };

  Extent extent_of(const Graph& graph, int depth) {
    const auto known = extents_.find(&graph);
    if (depth + (known != extents_.end() ? known->second.levels : 0) > kDeepestNesting) {
      throw FormatError(fmt::format(
          "its functions call themselves, or its graphs nest deeper than the limit of {}",
          kDeepestNesting));
    }
    if (known != extents_.end()) return known->second;
    Extent extent{static_cast<double>(graph.nodes.size())};
    const auto add = [&](const Graph& inner, int times) {
      const Extent within = extent_of(inner, depth + 1);
      extent = {extent.nodes + times * within.nodes, std::max(extent.levels, within.levels + 1)};
    };
    for (const Node& node : graph.nodes) {
      const auto function = model_.functions.find({node.domain, node.op, node.overload});
      if (function != model_.functions.end()) add(function->second.body, 1);
      for (const Attribute& attribute : node.attributes) {
        // A loop's body is tried once before it is built.
        if (const auto* body = std::get_if<std::shared_ptr<const Graph>>(&attribute.value))
          add(**body, node.op == "Loop" ? 2 : 1);
      }
    }
    stored_ += std::ssize(graph.nodes);
    return extents_[&graph] = extent;
  }

  std::int64_t stored() const { return stored_; }

 private:
  const Model& model_;
  std::map<const Graph*, Extent> extents_;
  std::int64_t stored_ = 0;
};

}  // namespace

NodeBudget::NodeBudget(const Model& model) {
  Census census(model);
  const double expanded = census.extent_of(model.graph, 0).nodes;
  limit_ = model.allowance.nodes + kNodesPerStoredNode * census.stored();
  // This was only a forecast. Import spends for itself.
  spend(expanded);
  spent_ = 0;
}

void NodeBudget::spend(double nodes) {
  spent_ += nodes;
  if (spent_ <= static_cast<double>(limit_)) return;
  throw FormatError(fmt::format(
      "its functions, loops and constants expand to more than the limit of {} nodes", limit_));
}

void require_room(double bytes, double bytes_of_files, const Allowance& allowance) {
  const double limit = static_cast<double>(allowance.bytes) + kBytesPerStoredByte * bytes_of_files;
  if (bytes <= limit) return;
  throw FormatError(fmt::format(
      "its sparse and external tensors would take {:.0f} bytes, and the limit is {:.0f}", bytes,
      limit));
}

}  // namespace croton::onnx
