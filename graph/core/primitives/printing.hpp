#pragma once

#include "ir/primitive.hpp"

namespace croton::ir {

extern const Primitive kPrint;

constexpr std::int64_t kMostPrinted = 100;

/// Writes the node's line to the standard error. `values` holds up to kMostPrinted elements.
void write_printed(const Node& print, std::span<const std::int64_t> shape, const void* values);

/// While one lives, a call that this thread makes again does not repeat its lines.
class PrintedOnce {
 public:
  PrintedOnce();
  ~PrintedOnce();
  PrintedOnce(const PrintedOnce&) = delete;
  PrintedOnce& operator=(const PrintedOnce&) = delete;

  void start_again() { next_ = 0; }
  /// Counts the next line, and says whether it has yet to be written.
  bool is_new();

 private:
  PrintedOnce* outer_;
  std::int64_t next_ = 0;
  std::int64_t written_ = 0;
};

/// Whether the node is a print, or a loop or branch that holds one at any depth.
bool prints(const Node& node);

/// The prints, and the loops and branches that hold one, in the order in which they were written.
Tensors prints_in_order(const Tensors& roots);

/// The graph without these effects, also in its loops and branches.
Graph without_effects(const Graph& graph, OpSet kinds);
/// The same for the bodies of a loop or a branch. Any other node stays as it is.
NodePtr without_effects(const NodePtr& node, OpSet kinds);

}  // namespace croton::ir
