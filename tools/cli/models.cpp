// The formats of a model.

#include <fmt/core.h>

#include <charconv>

#include "actions.hpp"
#include "croton/onnx.hpp"
#include "croton/tflite.hpp"
#include "data/npy.hpp"
#include "host/files.hpp"

namespace croton::cli {
namespace {

bool has_extension(std::string path, std::string_view extension) {
  for (char& letter : path)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return path.ends_with(extension);
}

std::pair<std::string, std::string> name_and_value(const std::string& option, const char* usage) {
  const std::size_t equals = option.find('=');
  if (equals == 0 || equals == std::string::npos)
    throw WrongCall(fmt::format("write {}, not '{}'", usage, option));
  return {option.substr(0, equals), option.substr(equals + 1)};
}

/// Each size is a number, or the name of a run-time size.
Shape parse_shape(const std::string& text) {
  Shape shape;
  for (std::size_t start = 0; start < text.size();) {
    const std::string word = text.substr(start, text.find(',', start) - start);
    start += word.size() + 1;
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error == std::errc() && end == word.data() + word.size() && number >= 0) {
      shape.emplace_back(number);
    } else if (!word.empty() && std::isalpha(static_cast<unsigned char>(word[0])) != 0) {
      shape.emplace_back(word);
    } else {
      throw WrongCall(
          fmt::format("'{}' in the shape '{}' is neither a size nor a name", word, text));
    }
  }
  return shape;
}

}  // namespace

// With no site, errors name no line of this file.

Function open_model(const ModelOptions& model, Mode mode, const std::string& device) {
  const bool is_onnx = has_extension(model.path, ".onnx");
  if (!is_onnx && (!model.constants.empty() || !model.shared.empty()))
    throw WrongCall("--constant and --shared are only for a .onnx file");
  std::map<std::string, Shape> shapes;
  for (const std::string& option : model.shapes) {
    const auto [name, sizes] = name_and_value(option, "--shape NAME=SIZE,...");
    shapes[name] = parse_shape(sizes);
  }
  if (has_extension(model.path, ".tflite"))
    return tflite::load(model.path, {.shapes = shapes, .device = device, .mode = mode}, Site{});
  if (!is_onnx) {
    if (!shapes.empty()) throw WrongCall("--shape is only for a .onnx or .tflite file");
    return load(model.path, {.device = device, .mode = mode}, Site{});
  }
  onnx::LoadOptions options{
      .shapes = shapes, .device = device, .mode = mode, .shared = model.shared};
  for (const std::string& option : model.constants) {
    const auto [name, path] = name_and_value(option, "--constant NAME=FILE");
    options.constants[name] =
        data::decode_npy(runtime::read_up_to(runtime::open_source(path)), "'" + path + "'");
  }
  return onnx::load(model.path, options, Site{});
}

void convert(const ModelOptions& model, const std::string& target) {
  if (has_extension(target, ".onnx")) {
    onnx::save(open_model(model, Mode::compile), target, {}, Site{});
  } else if (has_extension(target, ".tflite")) {
    tflite::save(open_model(model, Mode::compile), target, {}, Site{});
  } else if (has_extension(target, ".croton")) {
    open_model(model, Mode::compile).save(target, Site{});
  } else {
    throw WrongCall(fmt::format("'{}' must end in .croton, .onnx or .tflite", target));
  }
}

}  // namespace croton::cli
