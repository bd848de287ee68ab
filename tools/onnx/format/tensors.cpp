#include "format/tensors.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <charconv>
#include <cstring>
#include <filesystem>

#include "host/reading.hpp"
#include "values/extents.hpp"

namespace croton::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX's tensors are little-endian");

/// By ONNX's code.
const std::vector<Element>& elements() {
  static const std::vector<Element> kElements = {
      {"undefined"},       {"float32", float32},   {"uint8", uint8},
      {"int8", int8},      {"uint16", uint16},     {"int16", int16},
      {"int32", int32},    {"int64", int64},       {"string"},
      {"bool", bool_},     {"float16", float16},   {"float64", float64},
      {"uint32", uint32},  {"uint64", uint64},     {"complex64"},
      {"complex128"},      {"bfloat16", bfloat16}, {"float8e4m3fn"},
      {"float8e4m3fnuz"},  {"float8e5m2"},         {"float8e5m2fnuz"},
      {"uint4", uint8, 4}, {"int4", int8, 4},      {"float4e2m1"},
      {"float8e8m0"},      {"uint2", uint8, 2},    {"int2", int8, 2},
      {"float6e2m3"},      {"float6e3m2"}};
  return kElements;
}

/// Generated code relies on bools being 0 or 1.
Array with_plain_bools(Array array) {
  if (array.dtype() != bool_) return array;
  for (auto& byte : std::span(static_cast<std::uint8_t*>(array.data()), array.nbytes()))
    byte = byte != 0 ? 1 : 0;
  return array;
}

}  // namespace

Element element_of(std::int64_t code) {
  if (code >= 0 && code < std::ssize(elements())) return elements()[code];
  return {fmt::format("number {}", code)};
}

int code_of(DType dtype) {
  return static_cast<int>(std::ranges::find(elements(), std::optional(dtype), &Element::dtype) -
                          elements().begin());
}

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  std::string shown = "'";
  for (const char letter : text.substr(0, kLongest)) {
    const auto code = static_cast<unsigned char>(letter);
    shown += code >= ' ' && code < 127 ? std::string(1, letter) : fmt::format("\\x{:02x}", code);
  }
  return shown + (text.size() > kLongest ? "...'" : "'");
}

Stored::Stored(std::string_view name, int element, Integers shape)
    : name_(name), element_(element_of(element)), shape_(std::move(shape)) {
  if (shape_.size() > runtime::kMostStoredAxes)
    refuse(fmt::format("has more than the limit of {} axes", runtime::kMostStoredAxes));
  try {
    count_ = runtime::element_count(shape_);
  } catch (const ShapeError&) {
    refuse("has the impossible shape " + runtime::describe(shape_));
  }
  bytes_ = element_.bits > 0 ? (count_ * element_.bits + 7) / 8 : count_ * unit();
}

void Stored::refuse(const std::string& problem) const {
  throw FormatError(fmt::format("the tensor {} {}", quote(name_), problem));
}

void Stored::require_bytes(std::uint64_t found) const {
  if (found == bytes_) return;
  refuse(fmt::format("has {} bytes, but {}{} needs {}", found, element_.name,
                     runtime::describe(shape_), bytes_));
}

Array Stored::unpacked(const void* bytes) const {
  Array result = Array::empty(*element_.dtype, shape_);
  const auto bits = static_cast<unsigned>(element_.bits);
  const unsigned sign = is_unsigned(*element_.dtype) ? 0 : 1U << (bits - 1);
  for (std::uint64_t i = 0; i < count_; ++i) {
    const unsigned byte = static_cast<const std::uint8_t*>(bytes)[i * bits / 8];
    const unsigned field = (byte >> (i * bits % 8)) & ((1U << bits) - 1);
    static_cast<std::uint8_t*>(result.data())[i] = (field ^ sign) - sign;
  }
  return result;
}

Array Stored::from_bytes(std::string bytes) const {
  require_bytes(bytes.size());
  if (element_.bits > 0) return unpacked(bytes.data());
  // A short string keeps its bytes within itself, where they need not be aligned.
  if (bytes.size() <= sizeof(std::string))
    return with_plain_bools(Array::copy_of({*element_.dtype, shape_, bytes.data()}));
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  return with_plain_bools(Array::borrow(*element_.dtype, shape_, owner->data(), owner));
}

ExternalFile Stored::open_file(const std::optional<std::string>& model,
                               const std::map<std::string, std::string>& entries) const {
  namespace fs = std::filesystem;
  if (!entries.contains("location")) refuse("is external, but names no file");
  const std::string& location = entries.at("location");
  const std::string in_file = "is in the file " + quote(location);
  if (!model) refuse(in_file + ", so the model must be loaded from its path");
  const auto number = [&](const char* key, std::uint64_t otherwise) {
    if (!entries.contains(key)) return otherwise;
    const std::string& text = entries.at(key);
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), otherwise);
    if (error != std::errc() || end != text.data() + text.size())
      refuse(fmt::format("has the {} {}, which is no count of bytes", key, quote(text)));
    return otherwise;
  };
  const std::uint64_t offset = number("offset", 0);
  require_bytes(number("length", bytes_));

  const std::string outside = in_file + ", which is not inside the model's folder";
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.empty() || relative.is_absolute() || *relative.begin() == ".." ||
      location.find('\0') != std::string::npos) {
    refuse(outside);
  }
  std::error_code error;
  const fs::path root = fs::canonical(fs::path(".") / fs::path(*model).parent_path(), error);
  const fs::path path = error ? fs::path() : fs::canonical(root / relative, error);
  if (error) refuse(fmt::format("{}, which cannot be opened: {}", in_file, error.message()));
  // In a Hugging Face cache, the model and its data are both links into one other folder.
  const bool is_inside = std::ranges::mismatch(root, path).in1 == root.end();
  if (!is_inside && path.parent_path() != fs::canonical(*model, error).parent_path())
    refuse(outside);

  // Opening a pipe must not wait.
  runtime::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.number(), &status) != 0)
    refuse(fmt::format("{}, which cannot be opened: {}", in_file, runtime::last_system_error()));
  if (!S_ISREG(status.st_mode)) refuse(in_file + ", which is no regular file");
  const auto size = static_cast<std::uint64_t>(status.st_size);
  if (offset > size || bytes_ > size - offset) refuse(in_file + ", which is too short");
  return {std::move(file), {status.st_dev, status.st_ino}, size, offset};
}

Array Stored::from_file(const ExternalFile& file) const {
  const Array result = element_.bits > 0 ? Array::empty(uint8, {static_cast<std::int64_t>(bytes_)})
                                         : Array::empty(*element_.dtype, shape_);
  for (std::uint64_t done = 0; done < bytes_;) {
    const ssize_t got = pread(file.descriptor.number(), static_cast<char*>(result.data()) + done,
                              bytes_ - done, static_cast<off_t>(file.offset + done));
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) refuse("is in a file that cannot be read to its end");
    done += got;
  }
  return element_.bits > 0 ? unpacked(result.data()) : with_plain_bools(result);
}

Array Stored::from_sparse(const Array& values, const Array& indices) const {
  const Integers extents =
      indices.ndim() == 1 ? Integers{static_cast<std::int64_t>(count_)} : shape_;
  if (indices.dtype() != int64 || indices.size() != values.size() * std::ssize(extents))
    refuse("is sparse, and its indices do not match its values");
  Array result = Array::zeros(*element_.dtype, shape_);
  const std::int64_t* index = indices.values<std::int64_t>().data();
  for (std::int64_t i = 0; i < values.size(); ++i) {
    std::int64_t position = 0;
    for (const std::int64_t extent : extents) {
      if (*index < 0 || *index >= extent) refuse("is sparse, and has an index out of range");
      position = position * extent + *index++;
    }
    std::memcpy(static_cast<char*>(result.data()) + position * unit(),
                static_cast<const char*>(values.data()) + i * unit(), unit());
  }
  return result;
}

}  // namespace croton::onnx
