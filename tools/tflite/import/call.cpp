#include "tflite/import/call.hpp"

#include "host/reading.hpp"
#include "ir/coerce.hpp"

namespace croton::tflite {
namespace {

/// Of a shape, a list of axes or the sizes of a split.
constexpr std::int64_t kMostSizes = 1 << 14;

Tensor reals_of(const Tensor& x, const Slot& slot) {
  if (!slot.is_quantized()) return x;
  if (slot.scaling.scales.size() > 1 && !slot.data)
    throw Error("only a stored tensor may have several scales");
  if (slot.dtype != int64) return grid_of(slot).dequantize(x);
  // The bias of a layer with int16 activations.
  const auto grid = quantization::Grid::of(slot.scaling.scales, {0}, int32, slot.scaling.axis);
  return ir::cast(x, float32) * grid.spread(grid.scale, x.shape());
}

}  // namespace

quantization::Grid grid_of(const Slot& slot) {
  if (itemsize(slot.dtype) > 2 && slot.dtype != int32)
    throw Error(fmt::format("quantised {} is not supported", name_of(slot.dtype)));
  return quantization::Grid::of(slot.scaling.scales, slot.scaling.zeros, slot.dtype,
                                slot.scaling.axis, quantization::Rounding::tflite);
}

std::string cause_of(const Error& error) {
  const std::string text = error.what();
  constexpr std::string_view kLead = "tflite.load: ";
  const std::size_t found = text.find(kLead);
  return found == std::string::npos ? text : text.substr(found + kLead.size());
}

const Tensor& Call::stored(std::size_t input) const {
  if (!has(input)) throw Error(fmt::format("it lacks input {}", input));
  return inputs_[input];
}

const Slot& Call::slot(std::size_t input) const {
  stored(input);
  return graph_.slots[op_.inputs[input]];
}

Tensor Call::operator[](std::size_t input) const {
  const Slot& own = slot(input);
  if (own.is_complex) throw Error("it does not take complex numbers");
  if (own.is_quantized() && stored(input).dtype() != own.dtype)
    throw Error(fmt::format("input {} is not {}", input, name_of(own.dtype)));
  if (own.scaling.scales.size() > 1 && own.data && ir::op_of(stored(input)) != ir::Op::constant)
    throw Error("it reads a stored tensor that has been overwritten");
  return reals_of(stored(input), own);
}

Tensor Call::of_rank(std::size_t input, int rank) const {
  if (stored(input).ndim() == rank) return (*this)[input];
  throw Error(fmt::format("input {} must have {} axes, but is {}", input, rank,
                          ir::describe(stored(input))));
}

Tensor Call::weight(std::size_t input, int rank) const {
  const Tensor x = of_rank(input, rank);
  const Slot& own = slot(input);
  return own.data && own.dtype == float32 && ir::op_of(x) == ir::Op::constant
             ? importer_.weight(own)
             : x;
}

Tensors Call::all() const {
  Tensors result{(*this)[0]};
  while (result.size() < input_count()) result.push_back((*this)[result.size()]);
  return result;
}

Shape Call::sizes(std::size_t input) const {
  const Tensor& x = stored(input);
  if (!is_integer(x.dtype())) throw Error(fmt::format("input {} must hold integers", input));
  const onnx::Known* known = importer_.knowledge().find(x);
  if (known == nullptr || known->uses_shared || x.size().value() > kMostSizes)
    throw Error(fmt::format("input {} must not depend on data", input));
  Shape result;
  for (const onnx::Fraction& fraction : known->fractions) result.push_back(fraction.top);
  for (std::int64_t i = 0; known->is_numeric() && i < known->array.size(); ++i)
    result.emplace_back(
        std::clamp<std::int64_t>(runtime::load(known->array, i).integer, INT32_MIN, INT32_MAX));
  return result;
}

Integers Call::integers(std::size_t input) const {
  const Shape all = sizes(input);
  if (!ir::is_static(all))
    throw Error(fmt::format("input {} must not depend on run-time sizes", input));
  return ir::value_of(all, {});
}

std::vector<int> Call::axes(std::size_t input, int rank) const {
  std::vector<int> result;
  for (const std::int64_t given : integers(input)) {
    const int axis = ir::normal_axis(static_cast<int>(given), rank);
    if (!ir::contains(result, axis)) result.push_back(axis);
  }
  return result;
}

Size Call::size(std::size_t input) const {
  const Shape given = sizes(input);
  if (given.size() != 1) throw Error(fmt::format("input {} must be one number", input));
  return given[0];
}

int Call::axis(std::size_t input) const { return static_cast<int>(size(input).value()); }

double Call::number(const std::string& option, double otherwise) const {
  const auto found = op_.options.numbers.find(option);
  return found != op_.options.numbers.end() ? found->second : otherwise;
}

Tensor Call::activated(const Tensor& x) const {
  switch (static_cast<Activation>(integer("activation"))) {
    case Activation::none: return x;
    case Activation::relu: return relu(x);
    case Activation::relu_n1_to_1: return clip(x, -1, 1);
    case Activation::relu6: return clip(x, 0, 6);
    case Activation::tanh: return tanh(x);
  }
  throw Error(fmt::format("the fused activation {} is not supported", integer("activation")));
}

Tensors Call::as_stored(Tensors results) const {
  if (results.size() != output_count())
    throw Error(fmt::format("it gives {} tensors, not {}", results.size(), output_count()));
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Slot& slot = result(i);
    Tensor& x = results[i];
    if (slot.is_quantized() && x.dtype() == float32) {
      if (slot.scaling.scales.size() > 1)
        throw Error("only a stored tensor may have several scales");
      x = grid_of(slot).quantize(x);
    }
    if (x.dtype() != slot.dtype) {
      throw Error(fmt::format("its result is declared as {}, but is {}", name_of(slot.dtype),
                              name_of(x.dtype())));
    }
    if (x.shape().size() > runtime::kMostStoredAxes)
      throw Error(
          fmt::format("its result has more than the limit of {} axes", runtime::kMostStoredAxes));
    // Arithmetic on shapes is done now, so that no call repeats it.
    if (is_integer(x.dtype()) && !slot.is_quantized()) x = importer_.knowledge().simplified(x);
    x = ir::with_weakness(x, false);
  }
  return results;
}

const std::map<std::string_view, Translation>& all_translations() {
  static const auto kAll = [] {
    std::map<std::string_view, Translation> all;
    for (const std::span<const Row> rows :
         {control_rows(), elementwise_rows(), layer_rows(), reduction_rows(), resizing_rows(),
          sequence_rows(), shape_rows()}) {
      for (const Row& row : rows) all[row.name] = row.translate;
    }
    return all;
  }();
  return kAll;
}

Translation find_translation(std::string_view name) {
  const auto found = all_translations().find(name);
  return found != all_translations().end() ? found->second : nullptr;
}

}  // namespace croton::tflite
