// Functions, apart from calling them, and the cache.

#include "arrays.hpp"
#include "bind.hpp"
#include "callable.hpp"
#include "croton/cache.hpp"
#include "croton/quantizer.hpp"
#include "function/callable.hpp"
#include "function/gpu_executable.hpp"

namespace croton::python {

Mode read(const Argument& argument, As<Mode>) {
  const auto name = argument.as<std::string>();
  if (name == "interpret") return Mode::interpret;
  if (name == "check") return Mode::check;
  if (name != "compile") argument.refuse("'compile', 'interpret' or 'check'");
  return Mode::compile;
}

namespace {

nb::object make_function(const Tensors& inputs, const Tensors& outputs, bool single,
                         const std::optional<std::vector<std::string>>& names,
                         const FunctionOptions& options) {
  const ir::PublicCall call("function", {});
  const ir::Packing unnamed = single ? ir::Packing::single : ir::Packing::list;
  return write(compiler::packed_function(inputs, outputs, names ? ir::Packing::dict : unnamed,
                                         names.value_or(std::vector<std::string>()), options));
}

/// For the methods that may compile.
template <auto kMethod>
auto without_gil(const Function& self) {
  return at_length([&] { return (self.*kMethod)(); });
}

template <auto kMethod>
auto reported(const Function& self) {
  return at_length([&] { return (self.report().*kMethod)(); });
}

void compile(const Function& self, const std::optional<std::string>& arch) {
  at_length([&] { arch ? self.compile(*arch) : self.compile(); });
}

std::string assembler_log(const Function& self, const std::string& arch) {
  return at_length([&] { return compiler::Access::callable(self).compile(arch)->assembler_log(); });
}

std::int64_t workspace_bytes(const Function& self,
                             const std::vector<std::pair<std::string, std::int64_t>>& sizes) {
  return at_length([&] { return self.report().workspace_bytes({sizes.begin(), sizes.end()}); });
}

nb::object gpu_counts(const Function& self) {
  const auto [launches, replays, cublas, cudnn, fallbacks] = reported<&Report::gpu_counts>(self);
  return write_tuple(launches, replays, cublas, cudnn, fallbacks);
}

nb::object emit(const Function& self, const std::string& folder, Argument self_test,
                EmitOptions options) {
  if (!self_test.value.is_none()) {
    const nb::list arrays = self_test.items();
    if (arrays.size() != self.inputs().size()) self_test.refuse("one array per input as self_test");
    options.self_test.emplace();
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      options.self_test->push_back(
          borrow_array(self_test.part(arrays[i]), self.inputs()[i].dtype()).copy());
    }
  }
  const Footprint footprint = at_length([&] { return self.emit(folder, options); });
  return write_tuple(footprint.flash, footprint.ram ? write(*footprint.ram) : nb::none());
}

/// Gives the function, and then the reports of its layers, its inputs and its outputs.
nb::object quantize_function(const Function& self, Argument given, bool integer_io,
                             const std::string& rounding) {
  std::vector<std::vector<Array>> samples;
  for (const nb::handle sample : given.items()) {
    const nb::list arrays = given.part(sample).items();
    if (arrays.size() != self.inputs().size()) given.refuse("samples with one array per input");
    samples.emplace_back();
    for (std::size_t i = 0; i < arrays.size(); ++i)
      samples.back().push_back(borrow_array(given.part(arrays[i]), self.inputs()[i].dtype()));
  }
  const Int8Function made =
      at_length([&] { return to_int8(self, samples, {integer_io, rounding}); });
  const auto listed = [](const std::vector<QuantizedLayer>& layers) {
    nb::list list;
    for (const auto& [name, scale, zero_point, error, own_error] : layers)
      list.append(write_tuple(name, scale, zero_point, error, own_error));
    return nb::object(list);
  };
  return write_tuple(write(made.function), listed(made.layers), listed(made.inputs),
                     listed(made.outputs));
}

nb::object profile(const Function& self, Argument given) {
  std::vector<Array> arguments;
  for (const nb::handle item : given.items()) {
    const bool is_extra = arguments.size() >= self.inputs().size();
    arguments.push_back(borrow_array(given.part(item),
                                     is_extra ? float64 : self.inputs()[arguments.size()].dtype()));
  }
  const Profile profile = at_length([&] { return self.profile(arguments); });
  nb::list kernels;
  for (const auto& [name, lines, runs, seconds, bytes, flops] : profile.kernels)
    kernels.append(write_tuple(name, lines, runs, seconds, bytes, flops));
  return write_tuple(nb::object(kernels), profile.seconds, profile.text(), profile.trace());
}

}  // namespace

void bind_function(const Binder& bind) {
  bind.module().attr("Compiled") = callable_type();
  bind("function", make_function);
  bind("Function::inputs", +[](const Function& self) { return self.inputs(); });
  bind("Function::outputs", +[](const Function& self) { return self.outputs(); });
  bind("Function::output_names", +[](const Function& self) { return self.output_names(); });
  bind("Function::updates", +[](const Function& self) { return self.updates(); });
  bind("Function::shared", +[](const Function& self) { return self.shared(); });
  bind("Function::compile", compile);
  bind("Function::assembler_log", assembler_log);
  bind("Function::device", +[](const Function& self) { return self.device(); });
  bind("Function::source", without_gil<&Function::source>);
  bind("Function::explain", without_gil<&Function::explain>);
  bind("Function::emit", emit);
  bind("to_int8", quantize_function);
  bind("Function::profile", profile);
  bind("Report::cache_hit", reported<&Report::cache_hit>);
  bind("Report::gpu_counts", gpu_counts);
  bind("Report::kernels", reported<&Report::kernels>);
  bind("Report::workspace_bytes", workspace_bytes);

  CROTON_BIND(cache::directory);
  CROTON_BIND(cache::prune);
  CROTON_BIND(cache::clear);
  bind(
      "cache::info", +[] {
        const cache::Info info = cache::info();
        return write_tuple(info.directory, info.entries, info.bytes, info.limit);
      });
}

}  // namespace croton::python
