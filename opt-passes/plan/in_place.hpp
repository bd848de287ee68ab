#pragma once

// A write to part of a tensor is planned as a copy, and then an update of the copy. These make the
// copy come after all that reads the old tensor, and then drop it.
//
//   before:  t = b;  t[i] = b[i - 1];  b = t
//   after:   v = b[i - 1];  b[i] = v

#include "ir/rewrite.hpp"
#include "plan/plan.hpp"

namespace croton::passes {

/// The large inputs whose memory the node's results could take over.
Tensors overwritten_by(const ir::Node& node);

/// The small gathers and slices of such tensors. They must be stored, or they would be read too
/// late.
ir::TensorSet reads_of_overwritten(const ir::Graph& graph);

ir::Order order_with_early_reads(const ir::Graph& graph, const ir::Order& order,
                                 const ir::TensorSet& stored);

/// The buffer of which the statement makes a whole copy, or -1. Small ones do not count.
BufferId source_of_copy(const Plan& plan, const Statement& statement);

/// A buffer that a block updates, and the one in which it puts the new value.
struct Update {
  BufferId target;
  BufferId staged;
};

/// Lets copies of the updates' targets lie in those, from step `first` on, where nothing reads
/// their sources later. Buffers numbered below `first_own` belong to other blocks.
void drop_copies(Plan& plan, Block& block, const std::vector<Update>& updates, BufferId first_own,
                 int first);

}  // namespace croton::passes
