"""Attention, and the fused layers that PyTorch uses in inference."""

from __future__ import annotations

from typing import Any

import croton as ct
from croton import Tensor
from croton.torch._table import pulled_back, rule

# The kind of mask that has a row for each item of the batch, and no axis for the queries.
_PADDING_MASK = 1
_PROJECTIONS = ["in_proj_weight", "in_proj_bias", "out_proj.weight", "out_proj.bias"]


def _with_heads(x: Tensor, query: Tensor) -> Tensor:
    """Keys or values, of which each head may serve a group of the query's."""
    if x.ndim < 3 or query.ndim < 3 or x.shape[-3] in (1, query.shape[-3]):
        return x
    return ct.repeat(x, query.shape[-3] // x.shape[-3], -3)


@rule("scaled_dot_product_attention.default")
def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: Any = None,
    enable_gqa: bool = False,
) -> Tensor:
    if dropout_p:
        raise NotImplementedError("dropout")
    if isinstance(scale, Tensor):
        query, scale = query * scale.astype(query.dtype), 1
    key, value = _with_heads(key, query), _with_heads(value, query)
    return ct.nn.scaled_dot_product_attention(
        query, key, value, attn_mask, is_causal=is_causal, scale=scale
    )


@rule("_scaled_dot_product_flash_attention_for_cpu")
def _flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0,
    is_causal: bool = False,
    attn_mask: Tensor | None = None,
    scale: Any = None,
) -> tuple[Tensor, Any]:
    # The second result serves only PyTorch's own backward pass.
    return _attention(query, key, value, attn_mask, dropout_p, is_causal, scale), NotImplemented


@rule("_scaled_dot_product_flash_attention_for_cpu_backward")
def _flash_attention_backward(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    _output: None,
    _logsumexp: None,
    dropout_p: float,
    is_causal: bool,
    attn_mask: Tensor | None = None,
    scale: Any = None,
) -> list[Tensor]:
    def forward(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return _attention(query, key, value, attn_mask, dropout_p, is_causal, scale)

    return pulled_back(forward, grad, query, key, value)


@rule("_native_multi_head_attention")
def _multihead_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    _width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    averages: bool = True,
    mask_kind: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    weights = dict(zip(_PROJECTIONS, (in_weight, in_bias, out_weight, out_bias), strict=True))
    layer = ct.nn.MultiheadAttention.from_params(weights, heads, batch_first=True)
    # Here a mask of floats is not added: it hides wherever it is not 0.
    name = "key_padding_mask" if mask_kind == _PADDING_MASK else "attn_mask"
    masks: dict[str, Any] = {} if mask is None else {name: mask.astype(ct.bool)}
    y, shares = layer(query, key, value, average_attn_weights=averages, **masks)
    return y, shares if need_weights else None


@rule("_transformer_encoder_layer_fwd")
def _encoder_layer(x: Tensor, *arguments: Any) -> Tensor:
    uses_gelu, normalises_first, eps = arguments[6:9]
    up, up_bias, down, down_bias = arguments[13:17]
    mask, mask_kind = (*arguments[17:], None, None)[:2]

    def attend(x: Any) -> Tensor:
        options: Any = *arguments[:6], mask, False, True, mask_kind
        return _multihead_attention(x, x, x, *options)[0]

    def feed_forward(x: Tensor) -> Tensor:
        hidden = x @ up.T + up_bias
        return (ct.gelu(hidden) if uses_gelu else ct.relu(hidden)) @ down.T + down_bias

    for block, weights in (attend, arguments[9:11]), (feed_forward, arguments[11:13]):
        norm = ct.nn.LayerNorm.from_params(*weights, eps=eps)
        x = x + block(norm(x)) if normalises_first else norm(x + block(x))
    return x
