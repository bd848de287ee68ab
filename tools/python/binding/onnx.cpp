// Importing and exporting ONNX models.

#include "bind.hpp"
#include "callable.hpp"
#include "export/save.hpp"
#include "import/load.hpp"
#include "ir/origin.hpp"

namespace croton::python {
namespace {

template <class Value>
using ByName = std::vector<std::pair<std::string, Value>>;

/// Reads from a bytes object, which the caller keeps alive.
runtime::Source source_of(const Argument& bytes) {
  if (!nb::isinstance<nb::bytes>(bytes.value)) bytes.refuse("the bytes of a model");
  std::string_view rest(nb::borrow<nb::bytes>(bytes.value).c_str(), nb::len(bytes.value));
  return [rest](char* to, std::size_t most) mutable {
    const std::size_t count = rest.copy(to, most);
    rest.remove_prefix(count);
    return count;
  };
}

/// `model` is a path or bytes.
nb::object load(Argument model, const ByName<std::vector<std::optional<Size>>>& shapes,
                const ByName<Array>& constants, const std::vector<std::string>& shared,
                onnx::LoadOptions options) {
  const ir::PublicCall call("onnx.load", {});
  const std::string path = model.is_text() ? model.as<std::string>() : "";
  const runtime::Source source = model.is_text() ? nullptr : source_of(model);
  options.constants = {constants.begin(), constants.end()};
  options.shared = shared;
  for (const auto& [name, sizes] : shapes) {
    Shape& shape = options.shapes[name];
    for (const std::optional<Size>& size : sizes)
      shape.push_back(size ? *size : Size(std::nullopt));
  }
  const Function function = [&] {
    const WithoutGil unlocked;
    return onnx::import_model(source ? onnx::read_model(source) : onnx::read_model(path), options);
  }();
  return write(function);
}

/// Each argument is a list of arrays, and whether that is a sequence.
nb::object specialize(Argument model, const ByName<std::pair<std::vector<Array>, bool>>& arguments,
                      Mode mode) {
  const ir::PublicCall call("onnx.backend", {});
  std::map<std::string, onnx::Given> given;
  for (const auto& [name, argument] : arguments) given[name] = {argument.first, argument.second};
  const onnx::Specialized made = onnx::specialize(onnx::read_model(source_of(model)), given, mode);
  nb::list layout;
  for (const auto& length : made.outputs) layout.append(length ? write(*length) : nb::none());
  return write_tuple(write(made.function), made.fixed, nb::object(layout));
}

/// Gives the model's bytes if there is no path.
nb::object save(const Function& function, const std::optional<std::string>& path,
                const std::vector<std::string>& output_names, bool external_data) {
  const ir::PublicCall call("onnx.save", {});
  const onnx::SaveOptions options{output_names, external_data};
  std::string bytes;
  {
    const WithoutGil unlocked;
    if (path) {
      onnx::save(function, *path, options);
    } else {
      bytes = onnx::exported_bytes(function, options);
    }
  }
  return nb::bytes(bytes.data(), bytes.size());
}

}  // namespace

void bind_onnx(const Binder& bind) {
  bind("onnx::load", load);
  bind("onnx::save", save);
  bind("onnx::specialize", specialize);
  CROTON_BIND(onnx::operator_table);
}

}  // namespace croton::python
