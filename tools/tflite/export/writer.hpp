#pragma once

// Builds a TFLite graph from Croton's, one node at a time.
//
// A tensor is written in whichever order of axes its operator gives, and what follows keeps that
// order if it can. So a chain of NCHW layers is transposed only at its ends:
//
//     conv(relu(conv(x, v)), w)   becomes   TRANSPOSE, CONV_2D, RELU, CONV_2D, TRANSPOSE
//
// In the same way, `dequantize` writes nothing. Its reals stay in their quantised slot until an
// operator needs floats.

#include "croton/croton.hpp"
#include "ir/rewrite.hpp"
#include "quantization/activations.hpp"
#include "tflite/format/model.hpp"

namespace croton::tflite {

/// For each axis of a slot, the tensor's axis that it holds, or kFiller for a further one of
/// size 1. A tensor's axes of size 1 may be missing.
using Layout = std::vector<int>;
inline constexpr int kFiller = -1;

struct Written {
  int slot = kAbsent;
  Layout layout;
};

/// What the graphs of one model share.
struct Draft {
  Model model{{Subgraph()}};
  /// Of all quantised bytes but those at the edges, since TFLite's operators do not mix the two.
  DType bytes = int8;
};

class Writer {
 public:
  explicit Writer(Draft& draft) : draft_(draft) {}

  Draft& draft() { return draft_; }
  Slot& slot(int index) { return graph_.slots[index]; }
  /// The run-time sizes, as int32 scalars.
  std::map<ir::Symbol, Tensor>& symbols() { return symbols_; }

  /// A tensor that stands for a new input of the graph.
  Tensor input(const ir::Type& type, Scaling scaling = {});
  /// A tensor that stands for a slot, so that Croton's functions can go on from it.
  Tensor adopt(Written written, const ir::Type& type);
  /// A slot of its own for a result of the graph, as TFLite needs.
  int output(const Tensor& x);
  /// The graph that gives these slots, with operators fused and without those that nothing needs.
  Subgraph finish(const std::vector<int>& outputs);

  /// Writes what the tensor needs. What cannot be written leaves a slot with a problem.
  Written operator()(const Tensor& x);
  bool is_constant(const Tensor& x);
  /// A layout in which the tensor is cheap to have, with all of its axes.
  Layout layout_of(const Tensor& x);
  /// Its slot may be quantised, or have bytes of the other sign.
  int laid_out(const Tensor& x, const Layout& layout);
  /// In the tensor's own type, but that all floats are float32.
  int plain(const Tensor& x, const Layout& layout);
  int plain(const Tensor& x) { return plain(x, ir::axis_range(x.ndim())); }
  /// For an operator that only moves elements, and so takes them quantised if they have one scale.
  int movable(const Tensor& x, const Layout& layout);
  /// The same reals in bytes of that type.
  int with_sign(int bytes, DType dtype);

  int constant(const Array& value, Scaling scaling = {});
  /// An int32 vector.
  int sizes(const Shape& sizes);
  int list(const std::vector<int>& numbers) { return sizes({numbers.begin(), numbers.end()}); }
  /// An int32 matrix with a row for each axis.
  int margins(const PadWidths& widths);
  /// As an int32 scalar.
  Tensor size(const Size& size);
  int reshaped(int source, const Shape& shape);

  int add(const std::string& op, std::vector<int> inputs, Slot result, Options options = {});
  std::vector<int> add_many(const std::string& op, std::vector<int> inputs,
                            std::vector<Slot> results, Options options = {});
  /// A slot of the same type and scale.
  Slot like(int source, Shape shape) {
    return {slot(source).dtype, std::move(shape), slot(source).scaling};
  }

 private:
  int new_slot(Slot slot);
  void write(const ir::NodePtr& node);
  int stored(const Tensor& constant);
  /// An operator on one slot and perhaps a list, which is written once however often it is needed.
  int converted(const std::string& op, int source, Slot result,
                const std::vector<int>& numbers = {});

  Draft& draft_;
  Subgraph graph_;
  /// A constant has no slot until a layout is asked for.
  ir::TensorMap<Written> written_;
  std::map<ir::Symbol, Tensor> symbols_;
  std::map<std::tuple<std::string, int, std::vector<int>>, int> conversions_;
  /// From the result of a RESHAPE to its input.
  std::map<int, int> reshape_sources_;
};

/// `values` in the order of a layout, with `filler` for its further axes.
template <class Value>
std::vector<Value> arranged(const std::vector<Value>& values, const Layout& layout,
                            const Value& filler) {
  std::vector<Value> result;
  result.reserve(layout.size());
  for (const int axis : layout) result.push_back(axis == kFiller ? filler : values[axis]);
  return result;
}
/// The slot for a result of that type.
Slot slot_for(const ir::Type& type, const Layout& layout);
inline Slot slot_for(const ir::Type& type) {
  return slot_for(type, ir::axis_range(std::ssize(type.shape)));
}
/// The tensor with size 1 along the axes that it is broadcast along.
Tensor unbroadcast(const Tensor& x);
/// The elements of a tensor that depends on no input.
Array value_of(const Tensor& constant);

/// These throw Error if TFLite has no way.
std::vector<Written> write_node(Writer& writer, const ir::Node& node);
Written write_map(Writer& writer, const ir::Node& node);
Written write_contraction(Writer& writer, const ir::Node& node);
std::vector<Written> write_control_flow(Writer& writer, const ir::Node& node);
/// These give nothing for a node that is to be decomposed.
std::optional<Written> write_spatial(Writer& writer, const ir::Node& node);
std::optional<Written> write_on_grid(Writer& writer, const ir::Node& node);
/// Nothing for any node but a Fourier transform.
Tensors fourier_for_tflite(Writer& writer, const ir::Node& node);

/// Brings `quantize` next to the operator that it is to merge with, and leaves a flattening next to
/// the layer that reads it.
ir::Graph with_grids_before_views(const ir::Graph& graph);
/// The integers and the constant grid of a `dequantize` under any views.
std::optional<quantization::Dequantized> on_grid(const Tensor& reals);
/// Empty unless the grid is constant.
Scaling scaling_of(const quantization::Grid& grid);
/// The activation operator for these bounds, or null.
const char* operator_for(const quantization::Clipped& clipped);

}  // namespace croton::tflite
