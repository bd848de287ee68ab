// Importing and exporting TFLite models.

#include "bind.hpp"
#include "callable.hpp"
#include "ir/origin.hpp"
#include "tflite/export/save.hpp"
#include "tflite/import/load.hpp"

namespace croton::python {
namespace {

/// `model` is a path or bytes.
tflite::Model model_of(const Argument& model) {
  if (model.is_text()) {
    const auto path = model.as<std::string>();
    const WithoutGil unlocked;
    return tflite::read_model(path);
  }
  if (!nb::isinstance<nb::bytes>(model.value)) model.refuse("the bytes of a model");
  const std::string_view bytes(nb::borrow<nb::bytes>(model.value).c_str(), nb::len(model.value));
  const WithoutGil unlocked;
  return tflite::model_in(bytes);
}

nb::object load(Argument model,
                const std::vector<std::pair<std::string, std::vector<std::optional<Size>>>>& shapes,
                const std::vector<std::string>& outputs, tflite::LoadOptions options) {
  const ir::PublicCall call("tflite.load", {});
  options.outputs = outputs;
  for (const auto& [name, sizes] : shapes) {
    Shape& shape = options.shapes[name];
    for (const auto& size : sizes) shape.push_back(size.value_or(Size(std::nullopt)));
  }
  const tflite::Model read = model_of(model);
  return write([&] {
    const WithoutGil unlocked;
    return tflite::import_model(read, options);
  }());
}

nb::object scales(Argument model) {
  const ir::PublicCall call("tflite.scales", {});
  nb::list rows;
  for (const auto& [name, each] : tflite::scales_in(model_of(model)))
    rows.append(write_tuple(name, each.scale, each.zero_point));
  return rows;
}

/// Gives the model's bytes if there is no path.
nb::object save(const Function& function, const std::optional<std::string>& path,
                const std::vector<std::string>& output_names) {
  const ir::PublicCall call("tflite.save", {});
  const std::string bytes = [&] {
    const WithoutGil unlocked;
    if (!path) return tflite::exported_bytes(function, {output_names});
    tflite::save(function, *path, {output_names});
    return std::string();
  }();
  return nb::bytes(bytes.data(), bytes.size());
}

}  // namespace

void bind_tflite(const Binder& bind) {
  bind("tflite::load", load);
  bind("tflite::save", save);
  bind("tflite::scales", scales);
  CROTON_BIND(tflite::operator_names);
}

}  // namespace croton::python
