#pragma once

#include <optional>

#include "ir/node.hpp"

namespace croton::passes {

/// The first four mean what they do in FunctionOptions.
struct LibraryOptions {
  std::string conv_algorithm = "heuristic";
  bool deterministic = false;
  bool tf32 = false;
  std::optional<std::int64_t> workspace_limit;
  /// Plans for the newest tables, whichever cuDNN is installed here.
  bool for_another_machine = false;
};

/// Turns convolutions, their gradients and pooling into nodes of Op::library. It runs before
/// to_core, while they are still composites. A named algorithm that cannot work throws
/// CompileError.
///
/// Such a node's inputs are the call's dense operands, which no pass may drop, reorder or move. Its
/// `sizes` are a ct_lib_windows of runtime/gpu/c/calls.inc, its `name` says what was chosen and
/// why, and its body computes the same result for when the library declines. With a `scalar`, the
/// library's result can be wrong in one way, and the body must overwrite it if it holds:
///
///   kMaskedChain  a NaN, which may come from a product with a zero that should have won;
///   kMaximum      a NaN or the lowest finite number, which cuDNN gives for minus infinity.
ir::Graph select_library_calls(const ir::Graph& graph, const LibraryOptions& options);

/// Whether the node is a library's call that fails if its named algorithm is refused.
bool insists_on_algorithm(const ir::Node& node);
/// The axis of channels, if the node is a library's call that gives activations or their gradient,
/// each channel of which depends on all channels of the operand.
std::optional<int> mixed_channel_axis(const ir::Node& node);

}  // namespace croton::passes
