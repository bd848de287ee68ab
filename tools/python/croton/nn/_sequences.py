"""Recurrent layers and attention."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from croton import _core, _defaults
from croton._errors import DTypeError, located
from croton.nn._layers import Linear
from croton.nn._module import Module

if TYPE_CHECKING:
    from croton._typing import DTypeLike, Tensor, TensorLike
    from croton.nn._module import Param

__all__ = ["GRU", "LSTM", "RNN", "MultiheadAttention", "scaled_dot_product_attention"]


class _Recurrent(Module):
    _cell: ClassVar[int]

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = _defaults.Recurrent.num_layers,
        *,
        nonlinearity: Literal["tanh", "relu"] = _defaults.Recurrent.nonlinearity,
        bias: bool = _defaults.Recurrent.bias,
        batch_first: bool = _defaults.Recurrent.batch_first,
        dropout: float = _defaults.Recurrent.dropout,
        bidirectional: bool = _defaults.Recurrent.bidirectional,
        proj_size: int = _defaults.Recurrent.proj_size,
        dtype: DTypeLike = _defaults.Recurrent.dtype,
    ) -> None:
        self._handle = _core.Recurrent_new(
            self._cell, input_size, hidden_size, num_layers=num_layers, nonlinearity=nonlinearity,
            bias=bias, batch_first=batch_first, dropout=dropout, bidirectional=bidirectional,
            proj_size=proj_size, dtype=dtype,
        )  # fmt: skip

    @classmethod
    def from_params(
        cls,
        params: Mapping[str, Param],
        *,
        nonlinearity: Literal["tanh", "relu"] = _defaults.Recurrent.nonlinearity,
        batch_first: bool = _defaults.Recurrent.batch_first,
        dropout: float = _defaults.Recurrent.dropout,
    ) -> Self:
        """A layer around "weight_ih_l0" and its siblings, which also tell its layers and sizes."""
        handle = _core.Recurrent_from_params(
            cls._cell, params, nonlinearity=nonlinearity, batch_first=batch_first, dropout=dropout
        )
        return cls._around(handle)

    def forward(
        self, x: TensorLike, state: Any = None, *, lengths: TensorLike | None = None
    ) -> tuple[Tensor, Any]:
        """The last layer's output at every step, and the last state.

        `x` is [time, batch, features] unless `batch_first`, or lacks the batch axis. A state is
        [layers * directions, batch, size], and starts as zeros by default. Steps from an item's
        entry in `lengths` on leave its state as it is, and give zeros.
        """
        output, hidden, _ = _core.Recurrent_forward(self, x, hidden=state, lengths=lengths)
        return output, hidden


class RNN(_Recurrent):
    """Elman's recurrent layers, with the nonlinearity "tanh" or "relu"."""

    _cell = 0


class GRU(_Recurrent):
    """Gated recurrent units. The reset gate applies after the product with the state."""

    _cell = 1


class LSTM(_Recurrent):
    """Long short-term memory. With `proj_size`, the hidden state is projected to that size."""

    _cell = 2

    def forward(
        self, x: TensorLike, state: Any = None, *, lengths: TensorLike | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """As for RNN, but a state is a pair: (hidden, cell)."""
        if state is not None and not (isinstance(state, list | tuple) and len(state) == 2):
            raise located(DTypeError, "LSTM: the state must be a pair (hidden, cell)")
        hidden, cell = state or (None, None)
        results = _core.Recurrent_forward(self, x, hidden=hidden, cell=cell, lengths=lengths)
        return results[0], results[1:]


class MultiheadAttention(Module):
    """Attention in `num_heads` heads. Keys and values may have `kdim` and `vdim` features."""

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = _defaults.MultiheadAttention.dropout,
        *,
        bias: bool = _defaults.MultiheadAttention.bias,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = _defaults.MultiheadAttention.batch_first,
        dtype: DTypeLike = _defaults.MultiheadAttention.dtype,
    ) -> None:
        self._handle = _core.MultiheadAttention_new(
            embed_dim, num_heads, dropout=dropout, bias=bias, kdim=kdim, vdim=vdim,
            batch_first=batch_first, dtype=dtype,
        )  # fmt: skip
        self.out_proj = Linear._around(_core.Module_child(self))

    @classmethod
    def from_params(
        cls,
        params: Mapping[str, Param],
        num_heads: int,
        *,
        dropout: float = _defaults.MultiheadAttention.dropout,
        batch_first: bool = _defaults.MultiheadAttention.batch_first,
    ) -> Self:
        """A layer around "in_proj_weight", "out_proj.weight" and their siblings."""
        handle = _core.MultiheadAttention_from_params(
            params, num_heads, dropout=dropout, batch_first=batch_first
        )
        layer = cls._around(handle)
        layer.out_proj = Linear._around(_core.Module_child(layer))
        return layer

    def forward(
        self,
        query: TensorLike,
        key: TensorLike | None = None,
        value: TensorLike | None = None,
        *,
        key_padding_mask: TensorLike | None = None,
        attn_mask: TensorLike | None = None,
        is_causal: bool = _defaults.AttentionCall.is_causal,
        average_attn_weights: bool = _defaults.AttentionCall.average_attn_weights,
    ) -> tuple[Tensor, Tensor]:
        """The output and the attention weights. `key` defaults to `query`, and `value` to `key`.

        Sequences are [positions, batch, features] unless `batch_first`, or lack the batch axis.
        `key_padding_mask` is [batch, keys]. `attn_mask` is [queries, keys], [batch * heads,
        queries, keys], or has four axes that broadcast. Floats are added to the scores, and bools
        are true where a query may NOT attend. A query with no key left gets weights of 0.
        """
        key = query if key is None else key
        return _core.MultiheadAttention_forward(
            self._current, query, key, key if value is None else value,
            key_padding_mask=key_padding_mask, attn_mask=attn_mask, is_causal=is_causal,
            average_attn_weights=average_attn_weights,
        )  # fmt: skip


def scaled_dot_product_attention(
    query: TensorLike,
    key: TensorLike,
    value: TensorLike,
    attn_mask: TensorLike | None = None,
    *,
    dropout_p: float = _defaults.scaled_dot_product_attention.dropout_p,
    is_causal: bool = _defaults.scaled_dot_product_attention.is_causal,
    scale: float | None = None,
) -> Tensor:
    """softmax(query @ key.mT * scale) @ value, where `scale` defaults to 1 / sqrt(features).

    A mask of floats is added to the scores. One of bools is true where a query MAY attend.
    """
    return _core.nn_scaled_dot_product_attention(
        query, key, value, attn_mask=attn_mask, dropout_p=dropout_p, is_causal=is_causal,
        scale=scale,
    )  # fmt: skip
