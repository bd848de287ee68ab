#pragma once

#include "croton/function.hpp"

namespace croton {

struct Int8Options {
  /// Whether float inputs and outputs become int8 too, so that no float is left at the edges.
  bool integer_io = false;
  /// As for `quantize`.
  std::string rounding = "tflite";
};

/// An activation that has become int8.
struct QuantizedLayer {
  /// The operation and the user's line, or the name of an input.
  std::string name;
  double scale = 1;
  std::int64_t zero_point = 0;
  /// The norm of its difference from the float function's value, over the norm of that value, on
  /// the samples. It includes the errors of earlier layers.
  double error = 0;
  /// The same if all earlier layers were exact.
  double own_error = 0;
};

struct Int8Function {
  Function function;
  /// In the order in which they are computed.
  std::vector<QuantizedLayer> layers;
  /// One for each input and output that has become int8, with `integer_io`.
  std::vector<QuantizedLayer> inputs;
  std::vector<QuantizedLayer> outputs;
};

/// The function with int8 weights and activations, whose ranges are those that the samples give.
/// A sample has one array per input. The weights are the present values, as constants.
Int8Function to_int8(const Function& function, const std::vector<std::vector<Array>>& samples,
                     const Int8Options& options = {}, Site site = Site::here());

}  // namespace croton
