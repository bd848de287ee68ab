// RNN, GRU and LSTM: one scan per direction, with the inputs' products taken out of it.

#include "operators/quantized.hpp"

namespace croton::onnx {
namespace {

using Activation = std::function<Tensor(const Tensor&)>;

/// Hands each activation the alphas and betas that it takes, in order.
class Activations {
 public:
  explicit Activations(Call& call)
      : alphas_(call.attribute("activation_alpha", Reals())),
        betas_(call.attribute("activation_beta", Reals())) {}

  Activation named(std::string name) {
    for (char& letter : name)
      letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    if (name == "sigmoid") return [](const Tensor& x) { return sigmoid(x); };
    if (name == "tanh") return [](const Tensor& x) { return tanh(x); };
    if (name == "relu") return [](const Tensor& x) { return relu(x); };
    if (name == "softsign") return [](const Tensor& x) { return x / (1 + abs(x)); };
    if (name == "softplus") return [](const Tensor& x) { return softplus(x); };
    if (name == "elu") return [a = next(alphas_, 1)](const Tensor& x) { return elu(x, {a}); };
    if (name == "leakyrelu")
      return [a = next(alphas_, 0.01)](const Tensor& x) { return leaky_relu(x, {a}); };
    if (name == "thresholdedrelu")
      return [a = next(alphas_, 1)](const Tensor& x) { return where(x > a, x, 0); };
    if (name == "affine")
      return [a = next(alphas_, 1), b = next(betas_, 0)](const Tensor& x) { return a * x + b; };
    if (name == "scaledtanh")
      return
          [a = next(alphas_, 1), b = next(betas_, 1)](const Tensor& x) { return a * tanh(b * x); };
    if (name != "hardsigmoid") ir::fail<Error>("the activation {} is not supported", quote(name));
    return [a = next(alphas_, 0.2), b = next(betas_, 0.5)](const Tensor& x) {
      return clip(a * x + b, 0, 1);
    };
  }

 private:
  static double next(Reals& values, double otherwise) {
    if (values.empty()) return otherwise;
    const double first = values.front();
    values.erase(values.begin());
    return first;
  }

  Reals alphas_;
  Reals betas_;
};

/// Multiplies by a matrix whose rows are the gates' outputs.
using Product = std::function<Tensor(const Tensor& x, const Tensor& matrix)>;

Tensor float_product(const Tensor& x, const Tensor& matrix) { return inner(x, matrix); }

/// For a matrix of bytes, whose scales are an input that their zero points follow.
Product quantized_product(Call& call, int scales, int side) {
  const auto own = [&](int input) { return call.with_rank_at_least(input, 1)[Size(side)]; };
  return [scale = own(scales), zero = own(scales + 1)](const Tensor& x, const Tensor& matrix) {
    return inner(rounded_by_range(x), dequantized(matrix, scale, zero, 0));
  };
}

/// What a step of one direction works from.
struct Cell {
  /// [gates * hidden, hidden], and its bias.
  Tensor recurrence;
  Tensor bias;
  Product multiply;
  /// LSTM's, or undefined.
  Tensor peepholes;
  std::vector<Activation> activations;
  std::optional<double> bound;
  /// GRU's linear_before_reset, or LSTM's input_forget.
  bool variant = false;

  Tensor gate(const Tensor& all, int index, int axis = 1, int count = 1) const {
    const Size& hidden = recurrence.shape(1);
    return slice_axis(all, axis, hidden * index, hidden * count);
  }
  /// The recurrent part of `count` gates.
  Tensor from_state(const Tensor& h, int first, int count) const {
    return multiply(h, gate(recurrence, first, 0, count)) + gate(bias, first, 0, count);
  }
  Tensor activate(int which, const Tensor& x) const {
    return activations[which](bound ? clip(x, -*bound, *bound) : x);
  }
};

struct Kind {
  int gates;
  int states;
  const char* variant;
  Names activations;
  Tensors (*step)(const Cell&, const Tensors& state, const Tensor& x);
};

Tensors plain_step(const Cell& cell, const Tensors& state, const Tensor& x) {
  return {cell.activate(0, x + cell.from_state(state[0], 0, 1))};
}

Tensors gated_step(const Cell& cell, const Tensors& state, const Tensor& x) {
  const Tensor& h = state[0];
  const Tensor gates = cell.activate(0, cell.gate(x, 0, 1, 2) + cell.from_state(h, 0, 2));
  const Tensor update = cell.gate(gates, 0);
  const Tensor reset = cell.gate(gates, 1);
  const Tensor memory =
      cell.variant ? reset * cell.from_state(h, 2, 1) : cell.from_state(reset * h, 2, 1);
  return {(1 - update) * cell.activate(1, cell.gate(x, 2) + memory) + update * h};
}

Tensors long_short_step(const Cell& cell, const Tensors& state, const Tensor& x) {
  enum : std::uint8_t { kInput, kOutput, kForget, kCandidate };
  const Tensor gates = x + cell.from_state(state[0], 0, 4);
  const auto open = [&](int which, const Tensor& c) {
    const Tensor sum = cell.gate(gates, which);
    return cell.activate(
        0, cell.peepholes.defined() ? sum + cell.gate(cell.peepholes, which, 0) * c : sum);
  };
  const Tensor input = open(kInput, state[1]);
  const Tensor forget = cell.variant ? 1 - input : open(kForget, state[1]);
  const Tensor c = forget * state[1] + input * cell.activate(1, cell.gate(gates, kCandidate));
  return {open(kOutput, c) * cell.activations[2](c), c};
}

/// The outputs of all steps, then the last state. Beyond its length, a sequence keeps its state.
Tensors run_direction(const Kind& kind, const Cell& cell, const Tensor& projected,
                      const Tensors& initial, const Tensor& lengths, bool reverse) {
  const ScanStep step = [&](const Tensors& state, const Tensors& row) {
    Tensors next = kind.step(cell, state, row[0]);
    if (!lengths.defined()) return std::pair(next, Tensors{next[0]});
    const Tensor active = row[1] < lengths;
    const Tensor shown = where(active, next[0], 0);
    for (std::size_t i = 0; i < next.size(); ++i) next[i] = where(active, next[i], state[i]);
    return std::pair(next, Tensors{shown});
  };
  Tensors rows{projected};
  if (lengths.defined()) rows.push_back(ir::iota({projected.shape(0)}));
  const auto [last, outputs] = scan(step, initial, rows, {.reverse = reverse});
  return ir::joined(outputs, last);
}

Values recur(Call& call, const Kind& kind, bool is_quantized = false) {
  const std::string direction = call.choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = direction == "bidirectional" ? 2 : 1;
  const bool batch_first = call.flag("layout");
  const auto time_first = [&](const Tensor& x) { return batch_first ? swapaxes(x, 0, 1) : x; };
  call.with_rank(0, 3);
  const Tensor x = time_first(call.wide(0));
  const auto matrices = [&](int input) {
    const Tensor stored = call.with_rank(input, 3);
    return is_quantized ? matrix_transpose(stored) : ir::cast(stored, x.dtype());
  };
  const Size hidden =
      call.has_attribute("hidden_size") ? Size(call.positive("hidden_size")) : matrices(2).shape(2);
  const Size width = hidden * kind.gates;
  // One direction's part of an input, or zeros.
  const auto given = [&](int input, const Shape& shape, int side, bool is_state = false) {
    if (input > 2 && !call.has(input)) return zeros(shape, x.dtype());
    const Tensor all = input <= 2
                           ? matrices(input)
                           : ir::cast(is_state ? time_first(call[input]) : call[input], x.dtype());
    return ir::conform(all, ir::joined({directions}, shape),
                       fmt::format("input {}", input))[Size(side)];
  };
  const auto product = [&](int scales, int side) {
    return is_quantized ? quantized_product(call, scales, side) : float_product;
  };
  const Names names = call.attribute("activations", ir::joined(kind.activations, kind.activations));
  if (names.size() < kind.activations.size() * directions)
    call.damaged("names too few activations");
  Activations activations(call);
  auto name = names.begin();

  std::vector<Tensors> results(1 + kind.states);
  for (int side = 0; side < directions; ++side) {
    const Tensor biases = given(3, {width * 2}, side);
    Cell cell{.recurrence = given(2, {width, hidden}, side),
              .bias = slice_axis(biases, 0, width, width),
              .multiply = product(10, side)};
    if (kind.states == 2 && call.has(7)) cell.peepholes = given(7, {hidden * 3}, side);
    while (cell.activations.size() < kind.activations.size())
      cell.activations.push_back(activations.named(*name++));
    if (call.has_attribute("clip")) cell.bound = call.real("clip", 0);
    cell.variant = kind.variant != nullptr && call.flag(kind.variant);
    Tensors initial;
    for (const int i : ir::axis_range(kind.states))
      initial.push_back(given(5 + i, {x.shape(1), hidden}, side, true));
    const Tensor projected =
        product(8, side)(x, given(1, {width, x.shape(2)}, side)) + slice_axis(biases, 0, 0, width);
    const Tensors found =
        run_direction(kind, cell, projected, initial, call.has(4) ? along(call[4], 0, 2) : Tensor(),
                      side == 1 || direction == "reverse");
    for (std::size_t i = 0; i < found.size(); ++i) results[i].push_back(call.narrowed(found[i]));
  }
  const Tensor steps = stack(results[0], {1});
  Values outputs{batch_first ? ir::move_axis(steps, 2, 0) : steps};
  for (const Tensors& last : ir::part(results, 1)) outputs.emplace_back(time_first(stack(last)));
  return outputs;
}

template <bool kIsQuantized>
Values long_short_memory(Call& call) {
  return recur(call, {4, 2, "input_forget", {"Sigmoid", "Tanh", "Tanh"}, long_short_step},
               kIsQuantized);
}

constexpr Operator kOperators[] = {
    {"GRU", 7,
     [](Call& call) {
       return recur(call, {3, 1, "linear_before_reset", {"Sigmoid", "Tanh"}, gated_step});
     }},
    {"LSTM", 7, long_short_memory<false>},
    {"RNN", 7, [](Call& call) { return recur(call, {1, 1, nullptr, {"Tanh"}, plain_step}); }},
    {"com.microsoft.DynamicQuantizeLSTM", 1, long_short_memory<true>},
};

}  // namespace

Operators recurrent_operators() { return kOperators; }

}  // namespace croton::onnx
