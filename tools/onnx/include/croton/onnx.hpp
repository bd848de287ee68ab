#pragma once

#include "croton/function.hpp"

namespace croton::onnx {

struct LoadOptions {
  /// Shapes for inputs by name, where the model leaves the rank or a size open.
  std::map<std::string, Shape> shapes;
  /// Values for inputs or initialisers by name. Such an input is no input of the function.
  std::map<std::string, Array> constants;
  std::string device = "cpu";
  Mode mode = Mode::compile;
  /// Float initialisers that become shared values although they do not look like weights.
  std::vector<std::string> shared;
};

/// An ONNX model as a function, whose shared values are the model's weights. Its other
/// initialisers, such as a folded scale or the statistics of a batch norm, are constants.
///
/// Throws FormatError for a damaged file, and one Error that lists all parts that are unsupported.
Function load(const std::string& path, const LoadOptions& options = {}, Site site = Site::here());
/// Reads to the end of the stream. Such a model cannot have external data.
Function load(std::istream& stream, const LoadOptions& options = {}, Site site = Site::here());

struct SaveOptions {
  /// One per output. The default is the function's own, or else out0, out1, ...
  std::vector<std::string> output_names;
  /// Puts large tensors in <path>.data, as happens anyway if the model would exceed 2 GB.
  bool external_data = false;
};

/// Writes the function, with its present shared values, as an ONNX model. Throws one Error that
/// lists all that ONNX cannot express.
void save(const Function& function, const std::string& path, const SaveOptions& options = {},
          Site site = Site::here());
void save(const Function& function, std::ostream& stream, const SaveOptions& options = {},
          Site site = Site::here());

}  // namespace croton::onnx
