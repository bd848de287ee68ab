// Saving and loading functions.

#include "function/saving.hpp"

#include <cstring>

#include "bind.hpp"
#include "callable.hpp"
#include "function/callable.hpp"
#include "host/files.hpp"

namespace croton::python {
namespace {

/// Without the GIL, because it waits for calls that update the shared values.
std::string bytes_of(const Function& self) {
  const ir::PublicCall call("save", {});
  const WithoutGil unlocked;
  return compiler::saved_bytes(self);
}

nb::object to_bytes(const Function& self) {
  const std::string bytes = bytes_of(self);
  return nb::bytes(bytes.data(), bytes.size());
}

/// The bytes, the shared values that they leave out, and the elements of those at one moment.
nb::object to_parts(const Function& self) {
  const ir::PublicCall call("save", {});
  const saved::Apart parts = [&] {
    const WithoutGil unlocked;
    return saved::encode_apart(compiler::Access::callable(self).definition);
  }();
  return write_tuple(nb::object(nb::bytes(parts.file.data(), parts.file.size())), parts.shared,
                     parts.elements);
}

void save(const Function& self, const std::string& path) {
  const std::string bytes = bytes_of(self);
  const WithoutGil unlocked;
  runtime::write_atomically(path, bytes);
}

nb::object load_path(const std::string& path, const FunctionOptions& options) {
  const ir::PublicCall call("load", {});
  const Function loaded = [&] {
    const WithoutGil unlocked;
    return compiler::load_from(path, options);
  }();
  return write(loaded);
}

nb::object load_stream(Argument read_method, const Tensors& shared,
                       const FunctionOptions& options) {
  const ir::PublicCall call("load", {});
  const auto source = [&](char* to, std::size_t most) {
    const nb::object chunk = call_back(read_method.value, write_tuple(most));
    if (!nb::isinstance<nb::bytes>(chunk) || nb::len(chunk) > most)
      ir::fail<DTypeError>("the file must give the bytes asked for: open it with the mode 'rb'");
    std::memcpy(to, nb::borrow<nb::bytes>(chunk).c_str(), nb::len(chunk));
    return nb::len(chunk);
  };
  const Function loaded = compiler::load_from(source, "the stream", options, shared);
  return write(loaded);
}

std::string mode_of(const Function& self) {
  const Mode mode = compiler::Access::callable(self).options.mode;
  if (mode == Mode::interpret) return "interpret";
  return mode == Mode::check ? "check" : "compile";
}

/// Those that differ from their defaults, apart from the mode, as `load` takes them.
nb::object options_of(const Function& self) {
  const FunctionOptions& options = compiler::Access::callable(self).options;
  const FunctionOptions usual;
  nb::dict changed;
  if (options.device != usual.device) changed["device"] = write(options.device);
  if (options.conv_algorithm != usual.conv_algorithm)
    changed["conv_algorithm"] = write(options.conv_algorithm);
  if (options.deterministic) changed["deterministic"] = true;
  if (options.tf32) changed["tf32"] = true;
  if (options.workspace_limit) changed["workspace_limit"] = *options.workspace_limit;
  if (options.memory_limit) changed["memory_limit"] = *options.memory_limit;
  return changed;
}

}  // namespace

void bind_saving(const Binder& bind) {
  bind("Function::to_bytes", to_bytes);
  bind("Function::to_parts", to_parts);
  bind("Function::save", save);
  bind("Function::mode", mode_of);
  bind("Function::options", options_of);
  bind("load", load_path);
  bind("load_stream", load_stream);
}

}  // namespace croton::python
