"""Linear, convolutional and other simple layers.

`from_params` builds a layer around existing weights, and takes its sizes and type from them. An
array is copied, a shared value stays shared, and any other tensor is used but not trained.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal, Self, TypeAlias

from croton import _core, _defaults
from croton.nn._module import Layer

if TYPE_CHECKING:
    from croton._typing import ArrayLike, DTypeLike, Padding, PerAxis
    from croton.nn._module import Param

    Initializer: TypeAlias = Callable[[Sequence[int]], ArrayLike]
    PaddingMode: TypeAlias = Literal["zeros", "reflect", "replicate", "circular"]

__all__ = [
    "Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d",
    "Dropout", "Embedding", "Flatten", "Linear",
]  # fmt: skip


class Linear(Layer):
    """x @ weight.T + bias. Both start uniform within 1 / sqrt(in_features) by default."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = _defaults.Linear.bias,
        *,
        dtype: DTypeLike = _defaults.Linear.dtype,
        weight_init: Initializer | None = None,
        bias_init: Initializer | None = None,
    ) -> None:
        self._handle = _core.Linear_new(
            in_features, out_features, bias=bias, dtype=dtype, weight_init=weight_init,
            bias_init=bias_init,
        )  # fmt: skip

    @classmethod
    def from_params(cls, weight: Param, bias: Param | None = None) -> Self:
        """A layer around a weight of [outputs, inputs]. Shared values stay shared."""
        return cls._around(_core.Linear_from_params(weight, bias))


class _Conv(Layer):
    _rank: ClassVar[int]
    _transposed: ClassVar[bool] = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: PerAxis,
        stride: PerAxis = _defaults.Convolution.stride,
        padding: Padding = _defaults.Convolution.padding,
        *,
        output_padding: PerAxis = _defaults.Convolution.output_padding,
        dilation: PerAxis = _defaults.Convolution.dilation,
        groups: int = _defaults.Convolution.groups,
        bias: bool = _defaults.Convolution.bias,
        padding_mode: PaddingMode = _defaults.Convolution.padding_mode,
        dtype: DTypeLike = _defaults.Convolution.dtype,
        weight_init: Initializer | None = None,
        bias_init: Initializer | None = None,
    ) -> None:
        self._handle = _core.Conv_new(
            self._rank, self._transposed, in_channels, out_channels, kernel_size, stride=stride,
            padding=padding, output_padding=output_padding, dilation=dilation, groups=groups,
            bias=bias, padding_mode=padding_mode, dtype=dtype, weight_init=weight_init,
            bias_init=bias_init,
        )  # fmt: skip

    @classmethod
    def from_params(
        cls,
        weight: Param,
        bias: Param | None = None,
        *,
        stride: PerAxis = _defaults.Convolution.stride,
        padding: Padding = _defaults.Convolution.padding,
        output_padding: PerAxis = _defaults.Convolution.output_padding,
        dilation: PerAxis = _defaults.Convolution.dilation,
        groups: int = _defaults.Convolution.groups,
        padding_mode: PaddingMode = _defaults.Convolution.padding_mode,
    ) -> Self:
        """A layer around a kernel as `conv` or `conv_transpose` takes it."""
        handle = _core.Conv_from_params(
            cls._rank, cls._transposed, weight, bias, stride=stride, padding=padding,
            output_padding=output_padding, dilation=dilation, groups=groups,
            padding_mode=padding_mode,
        )  # fmt: skip
        return cls._around(handle)


class Conv1d(_Conv):
    """`conv` of [batch, channels, length], plus a bias for each channel."""

    _rank = 1


class Conv2d(_Conv):
    """`conv` of [batch, channels, height, width], plus a bias for each channel."""

    _rank = 2


class Conv3d(_Conv):
    """`conv` of [batch, channels, depth, height, width], plus a bias for each channel."""

    _rank = 3


class ConvTranspose1d(_Conv):
    """`conv_transpose` along one axis, plus a bias for each channel."""

    _rank, _transposed = 1, True


class ConvTranspose2d(_Conv):
    """`conv_transpose` along two axes, plus a bias for each channel."""

    _rank, _transposed = 2, True


class ConvTranspose3d(_Conv):
    """`conv_transpose` along three axes, plus a bias for each channel."""

    _rank, _transposed = 3, True


class Embedding(Layer):
    """Rows of `weight`, picked by integers. Row `padding_idx` starts as 0 and is not trained."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        dtype: DTypeLike = _defaults.Embedding.dtype,
        weight_init: Initializer | None = None,
    ) -> None:
        self._handle = _core.Embedding_new(
            num_embeddings, embedding_dim, padding_idx=padding_idx, dtype=dtype,
            weight_init=weight_init,
        )  # fmt: skip

    @classmethod
    def from_params(cls, weight: Param, *, padding_idx: int | None = None) -> Self:
        """A layer around a table with one row per index."""
        return cls._around(_core.Embedding_from_params(weight, padding_idx=padding_idx))


class Dropout(Layer):
    """In training, zeroes each element with probability `p` and scales the rest by 1 / (1 - p).

    Elements that differ only along `shared_axes` are dropped together.
    """

    def __init__(
        self, p: float = _defaults.Dropout.p, *, shared_axes: int | Sequence[int] = ()
    ) -> None:
        self._handle = _core.Dropout_new(p, shared_axes=shared_axes)


class Flatten(Layer):
    """Merges the axes from `start_axis` on."""

    def __init__(self, start_axis: int = _defaults.Flatten.start_axis) -> None:
        self._handle = _core.Flatten_new(start_axis)
