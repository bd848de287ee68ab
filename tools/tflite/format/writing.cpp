// From a Model to a file's bytes.

#include "ir/origin.hpp"
#include "tflite/format/elements.hpp"
#include "tflite/schema_generated.h"

namespace croton::tflite {
namespace {

using flatbuffers::Offset;

/// Kernels read weights in place, as vectors.
constexpr std::size_t kBufferAlignment = 16;
/// Leaves the tables some room within the limit of FlatBuffers.
constexpr std::size_t kMostBytesOfData = 2'000'000'000;

/// Throws for a name that schema.fbs lacks.
std::size_t place_of(const flatbuffers::TypeTable& table, const std::string& name) {
  const std::size_t place =
      std::find(table.names, table.names + table.num_elems, name) - table.names;
  if (place == table.num_elems) ir::fail<Error>("the TFLite schema has no '{}'", name);
  return place;
}

class Encoder {
 public:
  std::string bytes(const Model& model) {
    // Buffer 0 stands for no data.
    buffers_.push_back(schema::CreateBuffer(out_));
    std::vector<Offset<schema::Subgraph>> graphs;
    graphs.reserve(model.graphs.size());
    for (const Subgraph& graph : model.graphs) graphs.push_back(write(graph));
    const auto inputs = aliases(model.input_names, model.graphs[0].inputs);
    const auto outputs = aliases(model.output_names, model.graphs[0].outputs);
    const std::vector signatures{
        schema::CreateSignatureDirect(out_, &inputs, &outputs, "serving_default")};
    schema::FinishModelBuffer(
        out_, schema::CreateModelDirect(out_, 3, &codes_, &graphs, "Croton " CROTON_VERSION,
                                        &buffers_, &signatures));
    return {reinterpret_cast<const char*>(out_.GetBufferPointer()), out_.GetSize()};
  }

 private:
  std::vector<Offset<schema::Alias>> aliases(const std::vector<std::string>& names,
                                             const std::vector<int>& slots) {
    std::vector<Offset<schema::Alias>> result;
    result.reserve(names.size());
    for (const std::string& name : names)
      result.push_back(schema::CreateAliasDirect(out_, name.c_str(), slots[result.size()]));
    return result;
  }

  std::uint32_t buffer(const Array& data) {
    // Equal tensors share their bytes, as tied weights should.
    const std::string_view contents(static_cast<const char*>(data.data()), data.nbytes());
    const auto [known, is_new] = buffer_indices_.emplace(contents, buffers_.size());
    if (!is_new) return known->second;
    arrays_.push_back(data);
    if (out_.GetSize() + data.nbytes() > kMostBytesOfData)
      ir::fail<Error>("the model would be longer than the limit of 2 GB");
    out_.ForceVectorAlignment(data.nbytes(), 1, kBufferAlignment);
    const auto bytes =
        out_.CreateVector(static_cast<const std::uint8_t*>(data.data()), data.nbytes());
    buffers_.push_back(schema::CreateBuffer(out_, bytes));
    return buffers_.size() - 1;
  }

  Offset<schema::Quantization> write(const Scaling& scaling) {
    if (scaling.scales.empty()) return {};
    const std::vector<float> scales(scaling.scales.begin(), scaling.scales.end());
    const Integers zeros(scaling.zeros.begin(), scaling.zeros.end());
    return schema::CreateQuantizationDirect(out_, &scales, &zeros, 0, scaling.axis);
  }

  Offset<schema::Tensor> write(const Slot& slot) {
    const std::vector<int> shape(slot.extents.begin(), slot.extents.end());
    std::vector<int> signature = shape;
    for (std::size_t i = 0; i < shape.size(); ++i) {
      if (!slot.shape[i].is_static()) signature[i] = -1;
    }
    const std::uint32_t data = slot.data ? buffer(slot.data->astype(slot.dtype)) : 0;
    return schema::CreateTensorDirect(
        out_, &shape,
        static_cast<std::int8_t>(slot.is_complex ? kComplexCode : code_of(slot.dtype)), data,
        slot.name.empty() ? nullptr : slot.name.c_str(), write(slot.scaling), false, 0,
        signature != shape ? &signature : nullptr, true);
  }

  std::uint32_t code_index(const std::string& name) {
    const auto [entry, is_new] = code_indices_.emplace(name, codes_.size());
    if (!is_new) return entry->second;
    const auto code = static_cast<int>(place_of(*schema::BuiltinOperatorTypeTable(), name));
    // The first version of BROADCAST_TO had another number.
    const int version = name == "BROADCAST_TO" ? 2 : 1;
    codes_.push_back(schema::CreateOperatorCode(out_, static_cast<std::int8_t>(std::min(code, 127)),
                                                0, version,
                                                static_cast<schema::BuiltinOperator>(code)));
    return entry->second;
  }

  Offset<void> write(const Options& options, const flatbuffers::TypeTable& fields) {
    const flatbuffers::uoffset_t start = out_.StartTable();
    for (const auto& [name, value] : options.numbers) {
      const std::size_t field = place_of(fields, name);
      const flatbuffers::voffset_t place = flatbuffers::FieldIndexToOffset(field);
      switch (fields.type_codes[field].base_type) {
        case flatbuffers::ET_FLOAT: out_.AddElement(place, static_cast<float>(value), 0.0F); break;
        case flatbuffers::ET_INT: out_.AddElement(place, static_cast<int>(value), 0); break;
        default: out_.AddElement<std::uint8_t>(place, static_cast<std::uint8_t>(value), 0);
      }
    }
    return out_.EndTable(start);
  }

  Offset<schema::Operator> write(const Operator& op) {
    const flatbuffers::TypeTable& kinds = *schema::OptionsTypeTable();
    const std::size_t kind = op.options.table.empty() ? 0 : place_of(kinds, op.options.table);
    const Offset<void> options =
        kind == 0 ? Offset<void>()
                  : write(op.options, *kinds.type_refs[kinds.type_codes[kind].sequence_ref]());
    return schema::CreateOperatorDirect(out_, code_index(op.name), &op.inputs, &op.outputs,
                                        static_cast<schema::Options>(kinds.values[kind]), options);
  }

  Offset<schema::Subgraph> write(const Subgraph& graph) {
    std::vector<Offset<schema::Tensor>> tensors;
    tensors.reserve(graph.slots.size());
    for (const Slot& slot : graph.slots) tensors.push_back(write(slot));
    std::vector<Offset<schema::Operator>> operators;
    operators.reserve(graph.operators.size());
    for (const Operator& op : graph.operators) operators.push_back(write(op));
    return schema::CreateSubgraphDirect(out_, &tensors, &graph.inputs, &graph.outputs, &operators);
  }

  flatbuffers::FlatBufferBuilder out_;
  std::vector<Offset<schema::Buffer>> buffers_;
  std::vector<Offset<schema::OperatorCode>> codes_;
  std::map<std::string, std::uint32_t> code_indices_;
  std::unordered_map<std::string_view, std::uint32_t> buffer_indices_;
  /// Keeps those keys alive.
  std::vector<Array> arrays_;
};

}  // namespace

std::string encode(const Model& model) { return Encoder().bytes(model); }

}  // namespace croton::tflite
