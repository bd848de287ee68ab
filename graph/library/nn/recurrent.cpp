#include "croton/nn/recurrent.hpp"

#include "croton/activations.hpp"
#include "croton/control_flow.hpp"
#include "croton/derivatives.hpp"
#include "croton/elementwise.hpp"
#include "croton/manipulation.hpp"
#include "croton/reductions.hpp"
#include "croton/special.hpp"
#include "nn/parts.hpp"

namespace croton::nn::detail {
namespace {

const char* title_of(Cell cell) {
  return cell == Cell::rnn ? "RNN" : (cell == Cell::gru ? "GRU" : "LSTM");
}

int gate_count(Cell cell) { return cell == Cell::rnn ? 1 : (cell == Cell::gru ? 3 : 4); }

std::string suffix_of(std::int64_t layer, bool reverse) {
  return fmt::format("_l{}{}", layer, reverse ? "_reverse" : "");
}

/// The chain rule would add each gate's cotangent into a row of zeros; joining them writes it once.
Tensors split_gates(const Tensor& all, int count) {
  return custom_gradient([=](const Tensors& in) { return split(in[0], count, {.axis = -1}); },
                         [](const Tensors&, const Tensors&, const Tensors& cotangents) {
                           return Tensors{concat(cotangents, {.axis = -1})};
                         })({all});
}

/// One layer in one direction.
class Pass {
 public:
  Pass(const Module& layer, Cell cell, const RecurrentOptions& options, const std::string& suffix)
      : cell_(cell),
        rectifies_(options.nonlinearity == "relu"),
        input_weight_(layer.get("weight_ih" + suffix)),
        hidden_weight_(layer.get("weight_hh" + suffix)) {
    if (options.proj_size > 0) projection_ = layer.get("weight_hr" + suffix);
    if (!options.bias) return;
    input_bias_ = layer.get("bias_ih" + suffix);
    hidden_bias_ = layer.get("bias_hh" + suffix);
    // Only in a GRU does a gate come between the two biases.
    if (cell != Cell::gru) input_bias_ = input_bias_ + std::exchange(hidden_bias_, Tensor());
  }

  /// The last states and all outputs. `active` is undefined, or bools of [time, batch, 1].
  std::pair<Tensors, Tensor> run(const Tensor& x, const Tensors& first, const Tensor& active,
                                 bool reverse) const {
    // One large product serves every step.
    Tensors sequences{affine(x, input_weight_, input_bias_)};
    if (active.defined()) sequences.push_back(active);
    const ScanStep step = [&, origin = ir::current_origin()](const Tensors& state,
                                                             const Tensors& row) {
      const ir::OriginScope scope(origin);
      Tensors next = advance(state, row[0]);
      if (row.size() == 1) return std::pair(next, Tensors{next[0]});
      const Tensor output = where(row[1], next[0], 0);
      for (std::size_t i = 0; i < next.size(); ++i) next[i] = where(row[1], next[i], state[i]);
      return std::pair(next, Tensors{output});
    };
    const auto [last, outputs] = scan(step, first, sequences, {.reverse = reverse});
    return {last, outputs[0]};
  }

 private:
  Tensors advance(const Tensors& state, const Tensor& from_input) const {
    const Tensor from_state = affine(state[0], hidden_weight_, hidden_bias_);
    if (cell_ == Cell::rnn) {
      const Tensor total = from_input + from_state;
      return {rectifies_ ? relu(total) : tanh(total)};
    }
    if (cell_ == Cell::gru) {
      const Tensors x = split_gates(from_input, 3);
      const Tensors h = split_gates(from_state, 3);
      const Tensor candidate = tanh(x[2] + sigmoid(x[0] + h[0]) * h[2]);
      return {candidate + sigmoid(x[1] + h[1]) * (state[0] - candidate)};
    }
    const Tensors gates = split_gates(from_input + from_state, 4);
    const Tensor cell = sigmoid(gates[1]) * state[1] + sigmoid(gates[0]) * tanh(gates[2]);
    const Tensor hidden = sigmoid(gates[3]) * tanh(cell);
    return {projection_.defined() ? affine(hidden, projection_, {}) : hidden, cell};
  }

  Cell cell_;
  bool rectifies_;
  Tensor input_weight_;
  Tensor hidden_weight_;
  Tensor input_bias_;
  Tensor hidden_bias_;
  Tensor projection_;
};

/// Bools of [time, batch, 1], for `x` of [time, batch, features].
Tensor active_steps(const Tensor& lengths, const Tensor& x) {
  functions::require_integers(lengths, "lengths");
  const Tensor each =
      ir::conform(ir::convert(lengths, int64), {x.shape(1)},
                  fmt::format("lengths of {} must hold one per item", ir::describe(lengths)));
  const Tensor fits = ir::check(all((each >= 0) & (each <= x.shape(0))),
                                "a length is negative, or more than the number of steps");
  return ir::iota({x.shape(0), x.shape(1), 1}) < expand_dims(ir::after(each, {fits}), 1);
}

}  // namespace

Recurrent::Recurrent(Cell cell, std::int64_t input_size, std::int64_t hidden_size,
                     const RecurrentOptions& options, Site site)
    : Module(title_of(cell)), cell_(cell), hidden_size_(hidden_size), options_(options) {
  const ir::PublicCall call(title_of(cell), site);
  declare(input_size, {});
}

Recurrent::Recurrent(Cell cell, const Params& params, const RecurrentOptions& options, Site site)
    : Module(title_of(cell)), cell_(cell), options_(options) {
  const ir::PublicCall call(title_of(cell), site);
  Params given = params;
  std::erase_if(given, [](const auto& named) { return !is_given(named.second); });
  const Extents shape = shape_of(given, "weight_ih_l0", 2);
  hidden_size_ = shape[0] / gate_count(cell);
  options_.num_layers = 1;
  while (given.contains("weight_ih" + suffix_of(options_.num_layers, false))) ++options_.num_layers;
  options_.bias = given.contains("bias_ih_l0");
  options_.bidirectional = given.contains("weight_ih_l0_reverse");
  options_.proj_size = given.contains("weight_hr_l0") ? shape_of(given, "weight_hr_l0", 2)[0] : 0;
  declare(shape[1], given);
}

void Recurrent::declare(std::int64_t input_size, const Params& params) {
  const RecurrentOptions& o = options_;
  require_size("input_size", input_size);
  require_size("hidden_size", hidden_size_);
  require_size("num_layers", o.num_layers);
  require_fraction("dropout", o.dropout);
  if (o.nonlinearity != "tanh" && (o.nonlinearity != "relu" || cell_ != Cell::rnn)) {
    ir::fail<Error>("nonlinearity must be 'tanh' or, for RNN, 'relu', not '{}'", o.nonlinearity);
  }
  if (o.proj_size != 0) {
    if (cell_ != Cell::lstm) ir::fail<Error>("only LSTM takes proj_size");
    require_size("proj_size", o.proj_size);
  }
  const std::int64_t rows = runtime::element_count(Extents{gate_count(cell_), hidden_size_});
  const std::int64_t state_size = o.proj_size > 0 ? o.proj_size : hidden_size_;
  const int directions = o.bidirectional ? 2 : 1;
  const init::Initializer first = default_init(hidden_size_);
  Variables variables(*this, params, o.dtype);
  for (std::int64_t layer = 0; layer < o.num_layers; ++layer) {
    for (const int direction : ir::axis_range(directions)) {
      const auto add = [&](const char* name, const Extents& shape) {
        variables.parameter(name + suffix_of(layer, direction == 1), shape, first);
      };
      add("weight_ih", {rows, layer == 0 ? input_size : directions * state_size});
      add("weight_hh", {rows, state_size});
      if (o.bias) add("bias_ih", {rows});
      if (o.bias) add("bias_hh", {rows});
      if (o.proj_size > 0) add("weight_hr", {o.proj_size, hidden_size_});
    }
  }
  variables.finish();
}

RecurrentResult Recurrent::operator()(const Operand& x, const RecurrentCall& given) const {
  const ir::PublicCall origin(title_of(cell_), x.site());
  if (x.ndim() != 2 && x.ndim() != 3) {
    ir::fail<ShapeError>("the input needs axes for time, features and perhaps a batch, but is {}",
                         ir::describe(x));
  }
  if (given.cell.defined() && cell_ != Cell::lstm) ir::fail<Error>("only LSTM has a cell state");
  const Tensors results = call({given.training}, [&]() -> Tensors {
    if (x.ndim() == 3) {
      const auto arranged = [&](const Tensor& y) {
        return options_.batch_first ? swapaxes(y, 0, 1) : y;
      };
      const auto [output, hidden, cell] = run(arranged(x), given);
      return {arranged(output), hidden, cell};
    }
    const auto batched = [](const Tensor& y) {
      return y.defined() ? expand_dims(y, std::min(y.ndim(), 1)) : y;
    };
    const auto single = [](const Tensor& y) { return y.defined() ? squeeze(y, 1) : y; };
    const auto [output, hidden, cell] =
        run(batched(x), {batched(given.hidden), batched(given.cell), batched(given.lengths)});
    return {single(output), single(hidden), single(cell)};
  });
  return {results[0], results[1], results[2]};
}

RecurrentResult Recurrent::run(const Tensor& x, const RecurrentCall& given) const {
  const Tensor weight = get("weight_ih_l0");
  const int directions = options_.bidirectional ? 2 : 1;
  const auto first_state = [&](const Tensor& state, std::int64_t size, const char* role) {
    const Shape shape{options_.num_layers * directions, x.shape(1), size};
    if (!state.defined()) return unstack(ir::zeros_of({weight.dtype(), shape}));
    return unstack(ir::conform(accepted(state, weight.dtype(), role), shape,
                               fmt::format("{} must have shape {}, but is {}", role,
                                           ir::describe(shape), ir::describe(state))));
  };
  Tensors hidden = first_state(
      given.hidden, options_.proj_size > 0 ? options_.proj_size : hidden_size_, "the hidden state");
  Tensors cells = first_state(given.cell, hidden_size_, "the cell state");
  const bool has_cell = cell_ == Cell::lstm;

  Tensor sequence = with_features(accepted(x, weight.dtype()), 2, weight.shape(1));
  const Tensor active = given.lengths.defined() ? active_steps(given.lengths, x) : Tensor();
  // Padding may hold anything, even NaN, which would reach the weights' gradient.
  if (active.defined()) sequence = where(active, sequence, 0);
  for (std::int64_t layer = 0; layer < options_.num_layers; ++layer) {
    if (layer > 0 && training()) sequence = dropped(sequence, options_.dropout);
    Tensors outputs;
    for (const int direction : ir::axis_range(directions)) {
      const std::int64_t i = layer * directions + direction;
      const auto [last, output] =
          Pass(*this, cell_, options_, suffix_of(layer, direction == 1))
              .run(sequence, has_cell ? Tensors{hidden[i], cells[i]} : Tensors{hidden[i]}, active,
                   direction == 1);
      hidden[i] = last.front();
      cells[i] = last.back();
      outputs.push_back(output);
    }
    sequence = concat(outputs, {.axis = 2});
  }
  return {sequence, stack(hidden), has_cell ? stack(cells) : Tensor()};
}

}  // namespace croton::nn::detail
