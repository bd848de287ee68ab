"""The implementation of croton.nn.init."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from croton import _core, _defaults

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Initializer: TypeAlias = Callable[[Sequence[int]], NDArray[Any]]
    Fan: TypeAlias = Literal["fan_in", "fan_out"]

__all__ = [
    "constant", "kaiming_normal", "kaiming_uniform", "normal", "ones", "orthogonal",
    "truncated_normal", "uniform", "xavier_normal", "xavier_uniform", "zeros",
]  # fmt: skip


def constant(value: float) -> Initializer:
    """`value` everywhere."""
    return lambda shape: _core.init_constant(shape, value)


def zeros() -> Initializer:
    """0 everywhere."""
    return constant(0)


def ones() -> Initializer:
    """1 everywhere."""
    return constant(1)


def uniform(
    low: float = _defaults.init_uniform.low, high: float = _defaults.init_uniform.high
) -> Initializer:
    """Uniform from `low` to `high`."""
    return lambda shape: _core.init_uniform(shape, low, high)


def normal(
    loc: float = _defaults.init_normal.loc, scale: float = _defaults.init_normal.scale
) -> Initializer:
    """Normal, with mean `loc` and standard deviation `scale`."""
    return lambda shape: _core.init_normal(shape, loc, scale)


def truncated_normal(
    loc: float = _defaults.init_truncated_normal.loc,
    scale: float = _defaults.init_truncated_normal.scale,
) -> Initializer:
    """A normal, given that it lies within two of its deviations."""
    return lambda shape: _core.init_truncated_normal(shape, loc, scale)


def xavier_uniform(gain: float = _defaults.xavier_uniform.gain) -> Initializer:
    """Uniform, with variance gain**2 * 2 / (fan in + fan out)."""
    return lambda shape: _core.init_xavier_uniform(shape, gain)


def xavier_normal(gain: float = _defaults.xavier_normal.gain) -> Initializer:
    """Normal, with variance gain**2 * 2 / (fan in + fan out)."""
    return lambda shape: _core.init_xavier_normal(shape, gain)


def kaiming_uniform(
    gain: float = _defaults.kaiming_uniform.gain, mode: Fan = _defaults.kaiming_uniform.mode
) -> Initializer:
    """Uniform, with variance gain**2 / fan."""
    return lambda shape: _core.init_kaiming_uniform(shape, gain=gain, mode=mode)


def kaiming_normal(
    gain: float = _defaults.kaiming_normal.gain, mode: Fan = _defaults.kaiming_normal.mode
) -> Initializer:
    """Normal, with variance gain**2 / fan."""
    return lambda shape: _core.init_kaiming_normal(shape, gain=gain, mode=mode)


def orthogonal(gain: float = _defaults.orthogonal.gain) -> Initializer:
    """Orthonormal rows or columns, whichever are fewer, times `gain`."""
    return lambda shape: _core.init_orthogonal(shape, gain)
