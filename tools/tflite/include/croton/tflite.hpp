#pragma once

#include "croton/function.hpp"

namespace croton::tflite {

struct LoadOptions {
  /// Makes run-time sizes of those that the file leaves open, as it mostly does the batch's.
  bool dynamic = false;
  /// Shapes for inputs by name. They may differ from the file's only where it leaves a size open.
  std::map<std::string, Shape> shapes;
  /// The names of tensors to give in place of the model's outputs. What follows them is left out.
  std::vector<std::string> outputs;
  std::string device = "cpu";
  Mode mode = Mode::compile;
};

/// A TFLite model as a function, whose shared values are the model's float weights. Inputs and
/// outputs keep the file's layouts and types.
///
/// Throws FormatError for a damaged file, and one Error that lists all parts that are unsupported.
Function load(const std::string& path, const LoadOptions& options = {}, Site site = Site::here());
/// Reads to the end of the stream.
Function load(std::istream& stream, const LoadOptions& options = {}, Site site = Site::here());

/// An integer stands for (integer - zero_point) * scale.
struct Scale {
  double scale = 1;
  std::int64_t zero_point = 0;
};

/// Those of a model's quantised inputs, outputs and activations, by name.
std::map<std::string, Scale> scales(const std::string& path, Site site = Site::here());

struct SaveOptions {
  /// One per output. The default is the function's own, or else out0, out1, ...
  std::vector<std::string> output_names;
};

/// Writes the function, with its present shared values, as a TFLite model. Throws one Error that
/// lists all that TFLite cannot express.
void save(const Function& function, const std::string& path, const SaveOptions& options = {},
          Site site = Site::here());
void save(const Function& function, std::ostream& stream, const SaveOptions& options = {},
          Site site = Site::here());

}  // namespace croton::tflite
