#pragma once

// What the subcommands do, apart from parsing their options.

#include <stdexcept>

#include "croton/function.hpp"

namespace croton::cli {

/// A mistake in the command line itself, for exit status 2.
struct WrongCall : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The values of a repeated --input or --output: each is FILE or NAME=FILE.
using FileOptions = std::vector<std::string>;

struct NamedFile {
  /// Empty if none was given.
  std::string name;
  std::string path;
};
/// Splits such a value. `kind` is "input" or "output".
NamedFile split(const std::string& option, const std::vector<std::string>& names, const char* kind);

/// A model as the command line names it.
struct ModelOptions {
  std::string path;
  /// For ONNX: each is NAME=SIZE,SIZE,... and NAME=FILE.
  std::vector<std::string> shapes;
  FileOptions constants;
  /// For ONNX: names of initialisers.
  std::vector<std::string> shared;
};

/// A name that ends in .onnx or .tflite is such a model, and any other a saved function.
Function open_model(const ModelOptions& model, Mode mode, const std::string& device = "cpu");
void convert(const ModelOptions& model, const std::string& target);

/// One distinct name per input: its own, or one like "in0".
std::vector<std::string> input_names(const Function& function);
std::vector<std::string> output_names(const Function& function);

std::vector<Array> read_arguments(const Function& function, const FileOptions& inputs);
void run(const Function& function, const FileOptions& inputs, const FileOptions& outputs);

/// Writes a trace too, unless its path is empty.
void profile(const Function& function, const FileOptions& inputs, const std::string& trace);
/// The type, shape and first few elements.
std::string summary(const Array& array);
void inspect(const Function& function);
/// Whether it found no problem.
bool doctor();

}  // namespace croton::cli
