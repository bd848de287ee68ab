#pragma once

// From what the user passes to `function`, to a closed graph that can be run or compiled.

#include "ir/primitive.hpp"

namespace croton::ir {

/// What a call from Python gives. Saved files rely on these numbers.
enum class Packing : std::uint8_t { list = 0, single = 1, dict = 2 };

/// A function as the user wrote it, with nothing rewritten. This is what is saved.
struct Definition {
  Tensors inputs;
  Tensors outputs;
  /// Default updates are not listed; they are effects within the graph.
  TensorPairs updates;
  Packing packing = Packing::list;
  /// One per output, or none. A dict needs them, but a list may have them too.
  std::vector<std::string> output_names;
};

/// Checks the user's lists, and makes the replacements of `givens`.
Definition define(const Tensors& inputs, const Tensors& outputs, const TensorPairs& updates,
                  const TensorPairs& givens);
/// With pairs of reals in place of complex inputs and outputs, as a program has them.
Definition in_pairs(Definition definition);
/// Checks the names. One repeats only for the same tensor, as it may in ONNX, and never in a dict.
void name_outputs(Definition& definition, std::vector<std::string> names, Packing packing);
/// The output's own name, or one like "out0".
std::string output_name(const Definition& definition, std::size_t index);
/// The outputs on other arguments, with the size names bound afresh. Updates become effects.
/// Each `turn` has random draws of its own.
Tensors apply_definition(const Definition& definition, const Tensors& arguments,
                         std::int64_t turn = 0);

/// A run-time size, and the first axis of an input that gives its value.
struct SizeParameter {
  Symbol symbol;
  int input = 0;
  int axis = 0;
};

/// A parameter that the caller chooses, to bound sizes that depend on data.
struct Room {
  Symbol symbol;
  /// What is always enough. It depends only on size parameters, and on rooms that have none.
  std::optional<Size> limit;
};

struct Program {
  /// Takes the user's inputs, then `shared`, then `constants`. Gives the user's outputs, then the
  /// shape of each that depends on data, then the new values of the first `updated` of `shared`.
  /// Sizes that must be equal are one size, and effects are listed per body.
  Graph graph;
  /// The user's inputs, with the names and shapes that were declared, and then `resizable`.
  Tensors declared;
  /// The shared values that can change their sizes. They count as inputs, and the new values of the
  /// first `replaced` count as the last outputs.
  Tensors resizable;
  std::size_t replaced = 0;
  Tensors shared;
  /// Those too large to be part of the code.
  Arrays constants;
  std::size_t outputs = 0;
  std::size_t updated = 0;
  std::vector<SizeParameter> sizes;
  /// The code takes these after the sizes.
  std::vector<Room> rooms;
  /// To be checked before anything runs, on the declared sizes.
  std::vector<NodePtr> requirements;
  /// The nodes that can fail while it runs. Origin::failure counts them from 1.
  std::vector<NodePtr> failures;
  /// The most bytes of workspace that its code may need.
  std::optional<std::int64_t> memory_limit;

  /// The outputs and their shapes.
  std::size_t result_count() const { return graph.outputs.size() - updated; }
};

/// Which sizes get rooms. The others take memory for their bounds.
enum class Rooms : std::uint8_t { for_unbounded, for_all };

Program close_program(const Definition& definition, Rooms rooms = Rooms::for_unbounded);
/// The same for another format, which has no rooms and no shared values that change their sizes.
Program close_for_export(const Definition& definition);
/// Lists the graph's rooms in `program`, and gives it with any new ones as bounds.
Graph with_rooms(const Graph& graph, Rooms rooms, Program& program);

/// Stabilises a program's graph, then replaces what has no evaluation or code of its own by simpler
/// nodes. Every mode runs the result, so all of them agree.
///   before:  softmax(x)
///   after:   e = exp(x - max(x));  e * (1 / sum(e))
Graph to_core(const Graph& graph);

/// Bytes that are equal only for programs that compute the same. Names and lines are left out.
std::string canonical_bytes(const Program& program);

/// One per size parameter: its own name, or one like "x_dim0".
std::vector<std::string> size_names(const Program& program);
/// "input 'x'", or "input 2" if it has no name.
std::string input_title(const Tensors& inputs, std::size_t index);

}  // namespace croton::ir
