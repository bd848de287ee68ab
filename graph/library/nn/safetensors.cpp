// The safetensors format: a little-endian 64-bit length, that many bytes of JSON, then the
// elements.

#include <array>
#include <cstring>
#include <nlohmann/json.hpp>

#include "croton/nn/checkpoints.hpp"
#include "host/reading.hpp"
#include "ir/origin.hpp"
#include "values/extents.hpp"

namespace croton::nn {
namespace {

using Json = nlohmann::json;

/// As in the format's own library.
constexpr std::uint64_t kLongestHeader = 100'000'000;
/// The format needs three levels. The others are for fields that are ignored.
constexpr int kDeepestHeader = 16;
constexpr const char* kMetadata = "__metadata__";
/// In the order of DType.
constexpr std::array<std::string_view, 13> kTypeNames{
    "BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F16", "BF16", "F32", "F64"};

struct Entry {
  std::string name;
  DType dtype = float32;
  runtime::Extents shape;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

/// Tells before parsing, which takes a hundred bytes for each bracket.
bool nests_too_deeply(std::string_view json) {
  int depth = 0;
  bool in_text = false;
  for (std::size_t i = 0; i < json.size() && depth <= kDeepestHeader; ++i) {
    const char c = json[i];
    if (c == '"') in_text = !in_text;
    if (in_text && c == '\\') ++i;
    if (!in_text && (c == '[' || c == '{')) ++depth;
    if (!in_text && (c == ']' || c == '}')) --depth;
  }
  return depth > kDeepestHeader;
}

class Reader {
 public:
  explicit Reader(const std::string& path) : path_(path), source_(runtime::open_source(path)) {}

  Safetensors read() {
    Safetensors file;
    std::vector<Entry> entries;
    const Json header = read_header();
    for (const auto& item : header.items()) {
      if (item.key() == kMetadata) {
        file.metadata = metadata_of(item.value());
      } else {
        entries.push_back(entry_of(item.key(), item.value()));
      }
    }
    std::ranges::sort(entries, {}, [](const Entry& e) { return std::pair(e.begin, e.end); });
    std::uint64_t position = 0;
    for (const Entry& entry : entries) {
      if (entry.begin != position) damaged(entry.name, "overlaps another, or follows a gap");
      position = entry.end;
      if (position > remaining_.value_or(position)) truncated(entry);
    }
    for (const Entry& entry : entries) file.arrays[entry.name] = read_array(entry);
    if (!runtime::read_up_to(source_, 1).empty()) refuse("is damaged: it goes on after its end");
    return file;
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const {
    ir::fail<FormatError>("'{}' {}", path_, cause);
  }
  [[noreturn]] void damaged(const std::string& name, const char* cause) const {
    refuse(fmt::format("is damaged: the array '{:.200}' {}", name, cause));
  }
  [[noreturn]] void truncated(const Entry& entry) const {
    refuse(fmt::format("is truncated within the array '{:.200}'", entry.name));
  }

  Json read_header() {
    std::uint64_t length = 0;
    std::string text = runtime::read_up_to(source_, sizeof length + 1);
    if (text.size() <= sizeof length) refuse("is truncated, or not a safetensors file");
    std::memcpy(&length, text.data(), sizeof length);
    if (text.starts_with("PK\3\4")) {
      refuse("is a zip archive, as torch.save writes: use safetensors.torch.save_file instead");
    }
    if (text.back() != '{' || length < 2) refuse("is not a safetensors file");
    if (length > kLongestHeader) {
      refuse(fmt::format("has a header of {} bytes, and the limit is {}", length, kLongestHeader));
    }
    text = "{" + runtime::read_up_to(source_, length - 1);
    if (text.size() < length) refuse("is truncated within its header");
    if (const auto whole = runtime::length_of(path_)) remaining_ = *whole - sizeof length - length;
    if (nests_too_deeply(text))
      refuse(fmt::format("has a header that nests deeper than the limit of {}", kDeepestHeader));
    Json header = Json::parse(text, nullptr, false);
    if (!header.is_object()) refuse("is damaged: its header is not JSON");
    return header;
  }

  Metadata metadata_of(const Json& json) const {
    if (json.is_null()) return {};
    if (!json.is_object() || !std::all_of(json.begin(), json.end(),
                                          [](const Json& value) { return value.is_string(); })) {
      refuse("is damaged: its metadata holds more than text");
    }
    return json.get<Metadata>();
  }

  Entry entry_of(const std::string& name, const Json& json) const {
    const auto numbers = [&](const char* key) {
      const auto list = json.find(key);
      const auto is_count = [](const Json& value) { return value.is_number_unsigned(); };
      if (list == json.end() || !list->is_array() ||
          !std::all_of(list->begin(), list->end(), is_count)) {
        damaged(name, "lacks a shape or offsets of whole numbers");
      }
      return list->get<std::vector<std::uint64_t>>();
    };
    const std::vector<std::uint64_t> shape = numbers("shape");
    const std::vector<std::uint64_t> offsets = numbers("data_offsets");
    const auto type = json.find("dtype");
    if (type == json.end() || !type->is_string()) damaged(name, "has no type");
    const auto* known = std::ranges::find(kTypeNames, type->get<std::string>());
    if (known == kTypeNames.end()) {
      refuse(fmt::format("holds '{:.200}' as {:.20}, a type that Croton lacks", name,
                         type->get<std::string>()));
    }
    const auto dtype = static_cast<DType>(known - kTypeNames.begin());
    if (shape.size() > runtime::kMostStoredAxes) {
      refuse(fmt::format("holds '{:.200}' with {} axes, and the limit is {}", name, shape.size(),
                         runtime::kMostStoredAxes));
    }
    runtime::Extents extents(shape.begin(), shape.end());
    std::uint64_t bytes = 0;
    try {
      bytes = runtime::element_count(extents) * itemsize(dtype);
    } catch (const ShapeError&) {
      damaged(name, "is larger than any memory");
    }
    if (offsets.size() != 2 || offsets[1] < offsets[0] || offsets[1] - offsets[0] != bytes) {
      damaged(name, "has offsets that do not fit its shape");
    }
    return {name, dtype, std::move(extents), offsets[0], offsets[1]};
  }

  Array read_array(const Entry& entry) const {
    std::string bytes = runtime::read_up_to(source_, entry.end - entry.begin);
    if (bytes.size() < entry.end - entry.begin) truncated(entry);
    if (entry.dtype == bool_) {
      for (char& byte : bytes) byte = byte != 0 ? 1 : 0;
    }
    return Array::copy_of({entry.dtype, entry.shape, bytes.data()});
  }

  const std::string& path_;
  runtime::Source source_;
  /// The bytes after the header. Empty for a pipe.
  std::optional<std::uint64_t> remaining_;
};

std::string header_text(const Json& header) {
  try {
    return header.dump();
  } catch (const Json::type_error&) {
    ir::fail<Error>("names and metadata must be UTF-8");
  }
}

}  // namespace

void save_safetensors(const std::string& path, const State& arrays, const Metadata& metadata,
                      Site site) {
  const ir::PublicCall call("save_safetensors", site);
  if (arrays.contains(kMetadata)) ir::fail<Error>("no array may be named '{}'", kMetadata);
  Json header = Json::object();
  if (!metadata.empty()) header[kMetadata] = metadata;
  std::vector<const Array*> order;
  std::size_t length = 0;
  // The widest come first, so that every array is aligned.
  for (std::size_t width = sizeof(double); width > 0; width /= 2) {
    for (const auto& [name, array] : arrays) {
      if (itemsize(array.dtype()) != width) continue;
      if (array.shape().size() > runtime::kMostStoredAxes) {
        ir::fail<ShapeError>("'{}' has {} axes, and the limit is {}", name, array.ndim(),
                             runtime::kMostStoredAxes);
      }
      Json& entry = header[name];
      entry["dtype"] = kTypeNames[static_cast<int>(array.dtype())];
      entry["shape"] = array.shape();
      entry["data_offsets"] = std::vector{length, length + array.nbytes()};
      length += array.nbytes();
      order.push_back(&array);
    }
  }
  std::string text = header_text(header);
  text.append(-text.size() % sizeof(double), ' ');
  const std::uint64_t header_length = text.size();
  if (header_length > kLongestHeader) {
    ir::fail<Error>("the header would take {} bytes, and the limit is {}", header_length,
                    kLongestHeader);
  }
  std::string bytes(reinterpret_cast<const char*>(&header_length), sizeof header_length);
  bytes.reserve(sizeof header_length + header_length + length);
  bytes += text;
  for (const Array* array : order) {
    const Array here = array->to("cpu");
    if (here.size() > 0) bytes.append(static_cast<const char*>(here.data()), here.nbytes());
  }
  runtime::write_atomically(path, bytes);
}

Safetensors load_safetensors(const std::string& path, Site site) {
  const ir::PublicCall call("load_safetensors", site);
  return Reader(path).read();
}

}  // namespace croton::nn
