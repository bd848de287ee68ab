#pragma once

// A TFLite model as plain data. Only reading.cpp and writing.cpp know FlatBuffers.

#include <map>

#include "croton/tensor.hpp"

namespace croton::tflite {

using Integers = std::vector<std::int64_t>;

/// A stored integer stands for (integer - zero) * scale.
struct Scaling {
  /// One, or one for each index of `axis`. Empty for plain numbers.
  std::vector<double> scales;
  std::vector<double> zeros;
  int axis = 0;

  bool operator==(const Scaling&) const = default;
};

/// What TFLite calls a tensor.
struct Slot {
  DType dtype = float32;
  /// With run-time sizes where the file's shape_signature has -1.
  Shape shape;
  Scaling scaling;
  std::optional<Array> data;
  std::string name;
  /// The shape that holds until a user resizes the inputs.
  Integers extents;
  bool is_variable = false;
  /// Then `dtype` is that of its parts.
  bool is_complex = false;
  /// Why it cannot be used, if it cannot.
  std::string problem;

  bool is_quantized() const { return !scaling.scales.empty(); }
};

/// One of the tables in schema.fbs.
struct Options {
  std::string table;
  std::map<std::string, double> numbers;
  /// No table has more than one list.
  Integers list;
};

/// An optional input that is left out.
inline constexpr int kAbsent = -1;

struct Operator {
  /// Such as CONV_2D.
  std::string name;
  std::vector<int> inputs;
  std::vector<int> outputs;
  Options options;
};

struct Subgraph {
  std::vector<Slot> slots;
  std::vector<int> inputs;
  std::vector<int> outputs;
  /// Each comes after those that give its inputs.
  std::vector<Operator> operators;
};

struct Model {
  /// The first is the model's own. The others are bodies of its loops and branches.
  std::vector<Subgraph> graphs;
  /// One for each input and output of the first, as its signature has them.
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
};

enum class Activation : std::uint8_t { none, relu, relu_n1_to_1, relu6, tanh };
enum class PaddingRule : std::uint8_t { same, valid };

inline constexpr std::int64_t kLongestFile = INT32_MAX - 1;

/// Throws FormatError, with only the cause. Every index in the result is in range.
Model decode(std::string_view bytes);
std::string encode(const Model& model);
/// Whether Croton was built with FlatBuffers. If not, `decode` and `encode` throw.
bool is_available();
inline constexpr const char* kUnavailable =
    "this Croton was built without TFLite: install FlatBuffers (libflatbuffers-dev and "
    "flatbuffers-compiler on Debian), and build again with -Dtflite=enabled";

}  // namespace croton::tflite
