"""Recurrent layers, as loops. PyTorch's decompositions would unroll them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import croton as ct
from croton import Tensor
from croton.torch._table import RULES, Rule, pulled_back, rule

_WEIGHTS = ["weight_ih", "weight_hh", "bias_ih", "bias_hh"]


def _layers(kind: Any, **options: Any) -> Rule:
    def run(
        x: Tensor,
        state: Any,
        weights: Sequence[Tensor],
        has_biases: bool,
        layers: int,
        dropout: float,
        training: bool,
        bidirectional: bool,
        batch_first: bool,
    ) -> tuple[Tensor, ...]:
        if dropout and training and layers > 1:
            raise NotImplementedError("dropout")
        directions = ["", "_reverse"][: 1 + bidirectional]
        parts = _WEIGHTS[: 4 if has_biases else 2]
        if len(weights) > len(parts) * len(directions) * layers:
            parts.append("weight_hr")
        names = [f"{part}_l{i}{way}" for i in range(layers) for way in directions for part in parts]
        named = dict(zip(names, weights, strict=True))
        y, state = kind.from_params(named, batch_first=batch_first, **options)(x, state)
        return (y, *state) if kind is ct.nn.LSTM else (y, state)

    return run


RULES["lstm.input"] = _layers(ct.nn.LSTM)
RULES["gru.input"] = _layers(ct.nn.GRU)
RULES["rnn_tanh.input"] = _layers(ct.nn.RNN, nonlinearity="tanh")
RULES["rnn_relu.input"] = _layers(ct.nn.RNN, nonlinearity="relu")


def _one_lstm(tensors: Sequence[Tensor], reverse: bool, has_biases: bool) -> list[Tensor]:
    x, *weights, hidden, cell = tensors
    named = {f"{part}_l0": weights[i] for i, part in enumerate(_WEIGHTS[: 4 if has_biases else 2])}
    state = [each.reshape(1, *each.shape[-2:]) for each in (hidden, cell)]
    y, state = ct.nn.LSTM.from_params(named)(x[::-1] if reverse else x, state)
    return [y[::-1] if reverse else y, state[0].reshape(hidden.shape), state[1].reshape(cell.shape)]


@rule("mkldnn_rnn_layer")
def _lstm_layer(*arguments: Any) -> list[Tensor | None]:
    """What `torch.compile` makes of one direction of one layer of an LSTM."""
    return [*_one_lstm(arguments[:7], reverse=arguments[7], has_biases=arguments[12]), None]


@rule("mkldnn_rnn_layer_backward")
def _lstm_layer_backward(*arguments: Any) -> list[Tensor]:
    tensors, outputs, given = arguments[:7], arguments[7:10], arguments[10:13]
    grads = [ct.zeros_like(y) if g is None else g for y, g in zip(outputs, given, strict=True)]
    reverse, has_biases = arguments[13], arguments[17]
    return pulled_back(lambda *each: _one_lstm(each, reverse, has_biases), grads, *tensors)
