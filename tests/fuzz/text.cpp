// The small parsers of text. The first byte chooses one.

#include "c/text.hpp"
#include "cache/entry.hpp"
#include "cache/settings.hpp"
#include "cli/actions.hpp"
#include "croton/products.hpp"
#include "emit/names.hpp"
#include "gpu/libraries.hpp"
#include "host/usable_cpus.hpp"
#include "target.hpp"
#include "toolchain/nvrtc.hpp"
#include "values/placement.hpp"

namespace croton::fuzz {
namespace {

/// Each operand has an axis per letter, and two for an ellipsis.
void try_einsum(const std::string& text) {
  std::vector<Shape> shapes(1);
  for (const char c : text.substr(0, text.find("->"))) {
    if (c == ',') shapes.emplace_back();
    if (c == '.' && shapes.back().size() % 3 != 2)
      shapes.back().emplace_back(1 + shapes.size() % 2);
    if (c >= 'A') shapes.back().push_back(c >= 'a' ? Size(c % 3 + 1) : Size(std::string(1, c)));
  }
  Tensors operands;
  for (const Shape& shape : shapes) operands.push_back(tensor("", shape, float32));
  succeeds<Error>([&] { einsum(text, operands); });
}

void try_device(const std::string& text) {
  succeeds<DeviceError>([&] {
    const int device = runtime::parse_device(text);
    expect(runtime::parse_device(runtime::device_name(device)) == device, "a name is read back");
  });
  succeeds<DeviceError>([&] { compiler::require_arch(text); });
  succeeds<DTypeError>([&] { dtype_named(text); });
}

void try_byte_count(const std::string& text) {
  expect(compiler::parse_size(text).value_or(0) >= 0, "a count is not negative");
}

void try_cache_entry(const std::string& text) {
  compiler::decode_entry("signature", text);
  const std::string bytes = compiler::encode_entry("signature", {"clang", text});
  expect(compiler::decode_entry("signature", bytes).value().image == text, "an entry is read back");
}

void try_timed_algorithms(const std::string& text) {
  runtime::gpu::Libraries(nullptr, nullptr).seed(text);
}

/// Nothing can be opened through a folder that is not there.
void try_control_groups(const std::string& text) {
  runtime::cpu_quota(text, "/nonexistent/cgroup");
}

void try_emitted_names(const std::string& text) {
  succeeds<Error>([&] { emit::require_entry_name(text, true); });
  const auto is_plain = [](unsigned char c) {
    return c == '_' || (c < 128 && std::isalnum(c) != 0);
  };
  expect(std::ranges::all_of(emit::Identifiers({}).claim(text, "in"), is_plain), "a name is C");
  expect(codegen::comment_text(text).find("*/") == std::string::npos, "a comment stays one");
}

void try_options(const std::string& text) {
  succeeds<cli::WrongCall>([&] { cli::split(text, {"x", "x=y"}, "input"); });
  succeeds<cli::WrongCall>([&] {
    succeeds<Error>([&] { cli::open_model({"/nonexistent/m.onnx", {text}}, Mode::interpret); });
  });
}

}  // namespace

void try_input(std::string_view bytes) {
  constexpr void (*kParsers[])(const std::string&) = {
      try_einsum,           try_device,         try_byte_count,    try_cache_entry,
      try_timed_algorithms, try_control_groups, try_emitted_names, try_options};
  if (bytes.empty()) return;
  kParsers[static_cast<unsigned char>(bytes[0]) % std::size(kParsers)](
      std::string(bytes.substr(1)));
}

}  // namespace croton::fuzz
