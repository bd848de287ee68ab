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

/// The way in which a library's result can be wrong. Generated code then overwrites it.
enum class Doubt : std::uint8_t {
  none,
  /// A NaN may come from a product with a zero that should have won, or from a transform.
  nan,
  /// Besides, cuDNN gives the lowest finite number as the maximum of minus infinities.
  lowest,
};

/// The attributes of an Op::library. Its inputs are the call's dense operands, which no pass may
/// drop, reorder or move. Its body computes the same result for when the library declines.
struct LibraryCall {
  /// A ct_lib_windows of runtime/gpu/c/calls.inc.
  Shape arguments;
  /// What was chosen, and why.
  std::string choice;
  Doubt doubt = Doubt::none;
  /// Whether the call fails if its named algorithm is refused.
  bool insists = false;
  /// The axis of channels, if the result is activations or their gradient, each channel of which
  /// depends on all channels of the operand. Otherwise -1.
  int mixed_axis = -1;

  void list(auto& each) { each(arguments, choice, doubt, insists, mixed_axis); }
};

/// Turns convolutions, their gradients and pooling into calls of cuDNN.
///
///   before:  conv(x, w)
///   after:   library(x, w), with conv(x, w) as its body
///
/// It runs before to_core, while they are still composites. A named algorithm that cannot work
/// throws CompileError.
ir::Graph select_library_calls(const ir::Graph& graph, const LibraryOptions& options);

// These take a node of any kind.
bool insists_on_algorithm(const ir::Node& node);
std::optional<int> mixed_channel_axis(const ir::Node& node);

}  // namespace croton::passes
