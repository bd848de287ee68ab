"""Layers that normalise their input, and ways to normalise a layer's weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Self, TypeVar

from croton import _core, _defaults
from croton.nn._module import Layer, Module

if TYPE_CHECKING:
    from croton._typing import DTypeLike
    from croton.nn._module import Param

__all__ = [
    "BatchNorm", "GroupNorm", "InstanceNorm", "LayerNorm", "RMSNorm", "spectral_norm",
    "weight_norm", "weight_standardization",
]  # fmt: skip

_AnyModule = TypeVar("_AnyModule", bound=Module)


class _ChannelNorm(Layer):
    _across_batch: ClassVar[bool]

    def __init__(
        self,
        num_features: int,
        eps: float = _defaults.BatchNorm.eps,
        momentum: float | None = _defaults.BatchNorm.momentum,
        *,
        affine: bool | None = None,
        track_running_stats: bool | None = None,
        dtype: DTypeLike = _defaults.BatchNorm.dtype,
    ) -> None:
        self._handle = _core.ChannelNorm_new(
            self._across_batch, num_features, eps=eps, momentum=momentum, affine=affine,
            track_running_stats=track_running_stats, dtype=dtype,
        )  # fmt: skip

    @classmethod
    def from_params(
        cls,
        weight: Param | None,
        bias: Param | None = None,
        running_mean: Param | None = None,
        running_var: Param | None = None,
        *,
        eps: float = _defaults.BatchNorm.eps,
        momentum: float | None = _defaults.BatchNorm.momentum,
        track_running_stats: bool | None = None,
    ) -> Self:
        """A layer around vectors with one value per channel."""
        handle = _core.ChannelNorm_from_params(
            cls._across_batch, weight, bias, running_mean, running_var, eps=eps, momentum=momentum,
            track_running_stats=track_running_stats,
        )  # fmt: skip
        return cls._around(handle)


class BatchNorm(_ChannelNorm):
    """Normalises each channel of [batch, channels, ...] over all other axes.

    Training updates the running statistics, and other calls use them. `momentum` is the weight of
    a batch in them; with None, all batches count alike.
    """

    _across_batch = True


class InstanceNorm(_ChannelNorm):
    """Normalises each channel of each item. By default it has no weights and tracks nothing."""

    _across_batch = False


class LayerNorm(Layer):
    """Normalises over the last axes, whose sizes are `normalized_shape`."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = _defaults.BatchNorm.eps,
        *,
        affine: bool = _defaults.LayerNorm.affine,
        bias: bool = _defaults.LayerNorm.bias,
        dtype: DTypeLike = _defaults.LayerNorm.dtype,
    ) -> None:
        self._handle = _core.LayerNorm_new(
            normalized_shape, eps=eps, affine=affine, bias=bias, dtype=dtype
        )

    @classmethod
    def from_params(
        cls, weight: Param, bias: Param | None = None, *, eps: float = _defaults.BatchNorm.eps
    ) -> Self:
        """A layer around weights shaped like the last axes."""
        return cls._around(_core.LayerNorm_from_params(weight, bias, eps=eps))


class RMSNorm(Layer):
    """Divides by the root mean square over the last axes. `eps` defaults to the type's epsilon."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        *,
        affine: bool = _defaults.RMSNorm.affine,
        dtype: DTypeLike = _defaults.RMSNorm.dtype,
    ) -> None:
        self._handle = _core.RMSNorm_new(normalized_shape, eps=eps, affine=affine, dtype=dtype)

    @classmethod
    def from_params(cls, weight: Param, *, eps: float | None = None) -> Self:
        """A layer around a weight shaped like the last axes."""
        return cls._around(_core.RMSNorm_from_params(weight, eps=eps))


class GroupNorm(Layer):
    """Normalises each group of channels of each item of [batch, channels, ...]."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = _defaults.BatchNorm.eps,
        *,
        affine: bool = _defaults.GroupNorm.affine,
        bias: bool = _defaults.GroupNorm.bias,
        dtype: DTypeLike = _defaults.GroupNorm.dtype,
    ) -> None:
        self._handle = _core.GroupNorm_new(
            num_groups, num_channels, eps=eps, affine=affine, bias=bias, dtype=dtype
        )

    @classmethod
    def from_params(
        cls,
        num_groups: int,
        weight: Param,
        bias: Param | None = None,
        *,
        eps: float = _defaults.BatchNorm.eps,
    ) -> Self:
        """A layer around vectors with one value per channel."""
        return cls._around(_core.GroupNorm_from_params(num_groups, weight, bias, eps=eps))


def weight_norm(
    module: _AnyModule,
    name: str = _defaults.weight_norm.name,
    axis: int | None = _defaults.weight_norm.axis,
) -> _AnyModule:
    """Makes `module` compute weight = weight_g * weight_v / |weight_v|, and gives it back.

    Each slice along `axis` has its own length. With None there is one for all.
    """
    _core.nn_weight_norm(module, name=name, axis=axis)
    return module


def spectral_norm(
    module: _AnyModule,
    name: str = _defaults.spectral_norm.name,
    *,
    axis: int | None = None,
    n_power_iterations: int = _defaults.spectral_norm.n_power_iterations,
    eps: float = _defaults.spectral_norm.eps,
) -> _AnyModule:
    """Makes `module` divide weight_orig by its largest singular value, and gives it back.

    Every training call estimates that value further. `axis` runs over the outputs: by default 1
    for a transposed convolution, and else 0.
    """
    _core.nn_spectral_norm(
        module, name=name, axis=axis, n_power_iterations=n_power_iterations, eps=eps
    )
    return module


def weight_standardization(
    module: _AnyModule,
    name: str = _defaults.weight_standardization.name,
    *,
    axis: int | None = None,
    eps: float = _defaults.weight_standardization.eps,
) -> _AnyModule:
    """Makes `module` use each output's weights with mean 0 and variance 1, and gives it back."""
    _core.nn_weight_standardization(module, name=name, axis=axis, eps=eps)
    return module
