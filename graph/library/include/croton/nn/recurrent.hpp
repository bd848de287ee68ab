#pragma once

#include "croton/nn/module.hpp"

namespace croton::nn {

struct RecurrentOptions {
  std::int64_t num_layers = 1;
  /// For RNN alone: "tanh" or "relu".
  std::string nonlinearity = "tanh";
  bool bias = true;
  /// Sequences are [batch, time, features], not [time, batch, features].
  bool batch_first = false;
  /// Applied between layers.
  double dropout = 0;
  bool bidirectional = false;
  /// For LSTM alone: if not 0, the hidden state is projected to this size.
  std::int64_t proj_size = 0;
  DType dtype = float32;
};

struct RecurrentCall {
  /// The first states, as [layers * directions, batch, size]. They default to zeros.
  Tensor hidden;
  Tensor cell;
  /// An integer per item. Later steps leave its state as it is, and give zeros.
  Tensor lengths;
  std::optional<bool> training;
};

struct RecurrentResult {
  /// The last layer's hidden state at every step, with the directions side by side.
  Tensor output;
  /// The last states. Only LSTM has a cell.
  Tensor hidden;
  Tensor cell;
};

namespace detail {

enum class Cell : std::uint8_t { rnn, gru, lstm };

class Recurrent : public Module {
 public:
  Recurrent(Cell cell, std::int64_t input_size, std::int64_t hidden_size,
            const RecurrentOptions& options, Site site);
  Recurrent(Cell cell, const Params& params, const RecurrentOptions& options, Site site);

  /// `x` may lack the batch axis, and then so do the states.
  RecurrentResult operator()(const Operand& x, const RecurrentCall& given = {}) const;
  /// The output alone, which is what Sequential passes on.
  Tensor forward(const Operand& x) const override { return (*this)(x).output; }

 private:
  void declare(std::int64_t input_size, const Params& params);
  RecurrentResult run(const Tensor& x, const RecurrentCall& given) const;

  Cell cell_;
  std::int64_t hidden_size_ = 0;
  RecurrentOptions options_;
};

template <Cell kCell>
class RecurrentOf : public Recurrent {
 public:
  RecurrentOf(std::int64_t input_size, std::int64_t hidden_size,
              const RecurrentOptions& options = {}, Site site = Site::here())
      : Recurrent(kCell, input_size, hidden_size, options, site) {}
  /// From "weight_ih_l0" and its siblings, which also tell the layers, directions and biases.
  static RecurrentOf from_params(const Params& params, const RecurrentOptions& options = {},
                                 Site site = Site::here()) {
    return RecurrentOf(Recurrent(kCell, params, options, site));
  }

 private:
  explicit RecurrentOf(const Recurrent& layer) : Recurrent(layer) {}
};

}  // namespace detail

using RNN = detail::RecurrentOf<detail::Cell::rnn>;
using GRU = detail::RecurrentOf<detail::Cell::gru>;
using LSTM = detail::RecurrentOf<detail::Cell::lstm>;

}  // namespace croton::nn
