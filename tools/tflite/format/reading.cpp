// From a file's bytes to a Model.

#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <set>

#include "croton/type_info.hpp"
#include "format/model.hpp"
#include "host/reading.hpp"
#include "tflite/format/elements.hpp"
#include "tflite/schema_generated.h"
#include "values/extents.hpp"

namespace croton::tflite {
namespace {

using onnx::quote;

/// Tables may share their parts, so a small file could otherwise unfold into a huge model.
constexpr double kFreeBytes = 1 << 26;
constexpr double kBytesPerStoredByte = 32;

template <class Item>
std::size_t count_of(const flatbuffers::Vector<Item>* items) {
  return items != nullptr ? items->size() : 0;
}

/// Two to a byte, the low half first.
Array from_nibbles(std::string_view bytes, const Integers& shape) {
  Array result = Array::empty(int8, shape);
  std::size_t next = 0;
  for (std::int8_t& value : result.values<std::int8_t>()) {
    const unsigned nibble = (static_cast<unsigned char>(bytes[next / 2]) >> (next % 2 * 4)) & 15U;
    value = static_cast<std::int8_t>(static_cast<int>(nibble ^ 8U) - 8);
    ++next;
  }
  return result;
}

void require_sound_scaling(const Slot& slot) {
  const auto& [scales, zeros, axis] = slot.scaling;
  const auto refuse = [&](const std::string& problem) {
    throw FormatError(fmt::format("the tensor {} has {}", quote(slot.name), problem));
  };
  if (zeros.size() != scales.size())
    refuse(fmt::format("{} scales, but {} zero points", scales.size(), zeros.size()));
  if (scales.size() > 1 &&
      (axis < 0 || axis >= std::ssize(slot.extents) || slot.extents[axis] != std::ssize(scales))) {
    refuse(fmt::format("{} scales for axis {} of {}", scales.size(), axis,
                       runtime::describe(slot.extents)));
  }
  for (const double scale : scales) {
    if (!std::isfinite(scale) || scale < 0) refuse(fmt::format("the scale {}", scale));
  }
  for (const double zero : zeros) {
    if (zero < static_cast<double>(iinfo(slot.dtype).min) ||
        zero > static_cast<double>(iinfo(slot.dtype).max))
      refuse(fmt::format("the zero point {}, which {} cannot hold", zero, name_of(slot.dtype)));
  }
}

class Reader {
 public:
  explicit Reader(std::string_view bytes)
      : bytes_(bytes),
        root_(*schema::GetModel(bytes.data())),
        limit_(kFreeBytes + kBytesPerStoredByte * static_cast<double>(bytes.size())) {}

  Model model() {
    if (root_.version() != 3)
      throw FormatError(fmt::format("its format has version {}, not 3", root_.version()));
    if (count_of(root_.subgraphs()) == 0) throw FormatError("it has no graph");
    Model model;
    for (const schema::Subgraph* graph : *root_.subgraphs()) model.graphs.push_back(read(*graph));
    const schema::Signature* signature = nullptr;
    for (std::size_t i = count_of(root_.signatures()); i-- > 0;) {
      if (root_.signatures()->Get(i)->subgraph() == 0) signature = root_.signatures()->Get(i);
    }
    const Subgraph& main = model.graphs[0];
    model.input_names = names(main, main.inputs, signature ? signature->inputs() : nullptr);
    model.output_names = names(main, main.outputs, signature ? signature->outputs() : nullptr);
    return model;
  }

 private:
  void spend(double bytes) {
    spent_ += bytes;
    if (spent_ <= limit_) return;
    throw FormatError(fmt::format("it unfolds to more than the limit of {:.0f} bytes", limit_));
  }

  std::string text(const flatbuffers::String* stored) {
    spend(count_of(stored));
    return stored != nullptr ? stored->str() : "";
  }

  /// The verifier does not see to it that wide elements are aligned.
  template <class Wanted, class Stored>
  std::vector<Wanted> numbers(const flatbuffers::Vector<Stored>* stored) {
    spend(count_of(stored) * sizeof(Wanted));
    std::vector<Stored> copy(count_of(stored));
    if (!copy.empty()) std::memcpy(copy.data(), stored->Data(), copy.size() * sizeof(Stored));
    return {copy.begin(), copy.end()};
  }

  template <class Table>
  static const Table& item(const flatbuffers::Vector<flatbuffers::Offset<Table>>* tables,
                           std::uint32_t index, const char* what) {
    if (index < count_of(tables)) return *tables->Get(index);
    throw FormatError(fmt::format("it refers to {} {}, but has {}", what, index, count_of(tables)));
  }

  std::vector<int> slots(const flatbuffers::Vector<std::int32_t>* stored, const Subgraph& graph,
                         int least = 0) {
    std::vector<int> indices = numbers<int>(stored);
    for (const int index : indices) {
      if (index >= least && index < std::ssize(graph.slots)) continue;
      throw FormatError(
          fmt::format("it refers to tensor {}, but has {}", index, graph.slots.size()));
    }
    return indices;
  }

  std::string_view buffer(std::uint32_t index) const {
    if (index == 0) return {};
    const schema::Buffer& stored = item(root_.buffers(), index, "buffer");
    if (count_of(stored.data()) > 0)
      return {reinterpret_cast<const char*>(stored.data()->data()), stored.data()->size()};
    if (stored.offset() <= 1) return {};
    if (stored.offset() > bytes_.size() || stored.size() > bytes_.size() - stored.offset())
      throw FormatError(fmt::format("buffer {} lies beyond the end of the file", index));
    return bytes_.substr(stored.offset(), stored.size());
  }

  Array contents(const Slot& slot, std::string_view bytes, std::string_view element) {
    Integers shape = slot.extents;
    if (slot.is_complex) shape.push_back(2);
    double count = 1;
    for (const std::int64_t extent : shape) count *= static_cast<double>(extent);
    const double width = itemsize(slot.dtype);
    const double needed = element == "int4" ? std::ceil(count / 2) : count * width;
    if (needed != static_cast<double>(bytes.size())) {
      throw FormatError(fmt::format("the tensor {} has {} bytes, but {}{} needs {:.0f}",
                                    quote(slot.name), bytes.size(), element,
                                    runtime::describe(slot.extents), needed));
    }
    spend(count * width);
    if (element == "int4") return from_nibbles(bytes, shape);
    const Array result = Array::empty(slot.dtype == bool_ ? uint8 : slot.dtype, shape);
    std::memcpy(result.data(), bytes.data(), bytes.size());
    return slot.dtype == bool_ ? result.astype(bool_) : result;
  }

  void read_shape(const schema::Tensor& stored, Slot& slot) {
    slot.extents = numbers<std::int64_t>(stored.shape());
    if (slot.extents.size() > runtime::kMostStoredAxes) {
      throw FormatError(fmt::format("the tensor {} has more than the limit of {} axes",
                                    quote(slot.name), runtime::kMostStoredAxes));
    }
    const Integers signature = numbers<std::int64_t>(stored.shape_signature());
    for (const std::int64_t extent : slot.extents) {
      if (extent < 0) throw FormatError("the tensor " + quote(slot.name) + " has a negative size");
      const bool is_open =
          signature.size() == slot.extents.size() && signature[slot.shape.size()] < 0;
      slot.shape.push_back(is_open ? Size(std::nullopt) : Size(extent));
      spend(is_open ? 256 : sizeof(Size));
    }
  }

  void read_scaling(const schema::Quantization& stored, Slot& slot) {
    if (stored.details_type() != 0) slot.problem = "is quantised in blocks or in a custom way";
    Scaling scaling{numbers<double>(stored.scales()), numbers<double>(stored.zero_points())};
    // Converters leave a scale of 0 on plain integers.
    if (!slot.problem.empty() || scaling.scales.empty() || scaling.scales == std::vector{0.0})
      return;
    if (scaling.zeros.size() == 1) scaling.zeros.assign(scaling.scales.size(), scaling.zeros[0]);
    // Old converters gave a depthwise bias the axis of its kernel.
    if (scaling.scales.size() > 1 && slot.extents.size() != 1) scaling.axis = stored.axis();
    slot.scaling = std::move(scaling);
    require_sound_scaling(slot);
  }

  Slot read(const schema::Tensor& stored) {
    spend(sizeof(Slot));
    Slot slot{.name = text(stored.name()), .is_variable = stored.is_variable()};
    read_shape(stored, slot);
    const auto code = static_cast<std::uint8_t>(stored.type());
    const Element element = code < std::size(kElements) ? kElements[code] : Element{};
    slot.dtype = element.dtype.value_or(float32);
    slot.is_complex = code == kComplexCode;
    if (!element.dtype) {
      slot.problem = "has the type " + (element.name.empty() ? fmt::format("number {}", code)
                                                             : std::string(element.name));
    }
    if (stored.sparsity() != nullptr) slot.problem = "is sparse";
    if (stored.external_buffer() != 0) slot.problem = "is in another file";
    if (stored.quantization() != nullptr && is_integer(slot.dtype))
      read_scaling(*stored.quantization(), slot);
    const std::string_view bytes = buffer(stored.buffer());
    if (slot.problem.empty() && !bytes.empty()) slot.data = contents(slot, bytes, element.name);
    return slot;
  }

  Options read_options(const schema::Operator& stored) {
    const flatbuffers::TypeTable& kinds = *schema::OptionsTypeTable();
    const std::int64_t* end = kinds.values + kinds.num_elems;
    const std::int64_t* found = std::find(kinds.values + 1, end, stored.options_type());
    if (found == end || stored.options() == nullptr) return {};
    const std::ptrdiff_t kind = found - kinds.values;
    const flatbuffers::TypeTable& fields = *kinds.type_refs[kinds.type_codes[kind].sequence_ref]();
    const auto& table = *static_cast<const flatbuffers::Table*>(stored.options());
    Options options{kinds.names[kind]};
    for (std::size_t i = 0; i < fields.num_elems; ++i) {
      const flatbuffers::voffset_t place = flatbuffers::FieldIndexToOffset(i);
      if (!table.CheckField(place)) continue;
      const flatbuffers::TypeCode type = fields.type_codes[i];
      if (type.is_repeating) {
        options.list =
            numbers<std::int64_t>(table.GetPointer<const flatbuffers::Vector<int>*>(place));
        continue;
      }
      const auto field = [&](auto value) {
        std::memcpy(&value, table.GetAddressOf(place), sizeof value);
        return static_cast<double>(value);
      };
      spend(128);
      options.numbers[fields.names[i]] = type.base_type == flatbuffers::ET_FLOAT ? field(float{})
                                         : type.base_type == flatbuffers::ET_INT
                                             ? field(int{})
                                             : field(std::uint8_t{});
    }
    return options;
  }

  std::string name_of_operator(const schema::OperatorCode& stored) {
    const int code = std::max<int>(stored.short_code(), stored.code());
    if (code == schema::BuiltinOperator_CUSTOM)
      return "the custom operator " + quote(text(stored.custom_name()));
    const std::string name = EnumNameBuiltinOperator(static_cast<schema::BuiltinOperator>(code));
    return name.empty() ? fmt::format("the operator number {}", code) : name;
  }

  Subgraph read(const schema::Subgraph& stored) {
    spend(sizeof(Subgraph));
    Subgraph graph;
    for (std::size_t i = 0; i < count_of(stored.tensors()); ++i)
      graph.slots.push_back(read(*stored.tensors()->Get(i)));
    graph.inputs = slots(stored.inputs(), graph);
    graph.outputs = slots(stored.outputs(), graph);
    for (std::size_t i = 0; i < count_of(stored.operators()); ++i) {
      spend(sizeof(Operator));
      const schema::Operator& each = *stored.operators()->Get(i);
      graph.operators.push_back(
          {name_of_operator(item(root_.codes(), each.code_index(), "operator code")),
           slots(each.inputs(), graph, kAbsent), slots(each.outputs(), graph), read_options(each)});
    }
    return graph;
  }

  /// No two are the same, and none is empty.
  std::vector<std::string> names(
      const Subgraph& graph, const std::vector<int>& ports,
      const flatbuffers::Vector<flatbuffers::Offset<schema::Alias>>* aliases) {
    std::multimap<std::int64_t, std::string> unused;
    for (std::size_t i = 0; i < count_of(aliases); ++i)
      unused.emplace(aliases->Get(i)->tensor(), text(aliases->Get(i)->name()));
    std::vector<std::string> result;
    std::set<std::string> taken{""};
    for (const int port : ports) {
      const auto alias = unused.lower_bound(port);
      const bool has_alias = alias != unused.end() && alias->first == port;
      std::string name = has_alias ? unused.extract(alias).mapped() : graph.slots[port].name;
      spend(name.size() + 256);
      while (!taken.insert(name).second) name += fmt::format("_{}", result.size());
      result.push_back(name);
    }
    return result;
  }

  std::string_view bytes_;
  const schema::Model& root_;
  double limit_;
  double spent_ = 0;
};

}  // namespace

Model decode(std::string_view bytes) {
  if (std::ssize(bytes) > kLongestFile) throw FormatError("it is longer than the limit of 2 GB");
  if (bytes.size() < 8 || bytes.substr(4, 4) != schema::ModelIdentifier())
    throw FormatError("it lacks the mark TFL3");
  // Tables are read in place, so they must be aligned.
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % 8 != 0) return decode(std::string(bytes));
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  if (!schema::VerifyModelBuffer(verifier))
    throw FormatError("it is damaged or truncated, or has more than the limit of a million tables");
  return Reader(bytes).model();
}

bool is_available() { return true; }

}  // namespace croton::tflite
