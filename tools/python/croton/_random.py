"""The implementation of croton.random."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from croton import _core, _defaults

if TYPE_CHECKING:
    from croton._typing import DTypeLike, ShapeLike, Shared, Tensor, TensorLike

__all__ = [
    "Stream", "bernoulli", "beta", "binomial", "categorical", "exponential", "gamma",
    "global_stream", "integers", "normal", "permutation", "seed", "truncated_normal", "uniform",
]  # fmt: skip


class Stream:
    """A source of random tensors, each drawn afresh in every call, loop step and item of a vmap.

    Parameters broadcast to `shape`, which defaults to theirs. Without `dtype`, a float draw takes
    the type of its parameters, or else float64.
    """

    __slots__ = ("_handle",)

    def __new__(cls, seed: int = _defaults.Stream.seed) -> Self:
        return _core.Stream_new(seed)

    def seed(self, seed: int) -> None:
        """Starts again from `seed`, also in the functions that are already built."""
        _core.Stream_seed(self, seed)

    @property
    def state(self) -> Shared:
        """Two uint64 values: the seed, and the number of calls so far."""
        return _core.Stream_state(self)

    def uniform(
        self,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        low: TensorLike = _defaults.Stream_uniform.low,
        high: TensorLike = _defaults.Stream_uniform.high,
    ) -> Tensor:
        """Uniform in [low, high)."""
        return _core.Stream_uniform(self, shape, dtype=dtype, low=low, high=high)

    def normal(
        self,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        *,
        loc: TensorLike = _defaults.Stream_normal.loc,
        scale: TensorLike = _defaults.Stream_normal.scale,
    ) -> Tensor:
        """Normal, with mean `loc` and standard deviation `scale`."""
        return _core.Stream_normal(self, shape, dtype=dtype, loc=loc, scale=scale)

    def truncated_normal(
        self,
        low: TensorLike,
        high: TensorLike,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """A standard normal, given that it lies in [low, high]."""
        return _core.Stream_truncated_normal(self, low, high, shape=shape, dtype=dtype)

    def exponential(
        self,
        scale: TensorLike = _defaults.Stream_exponential.scale,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Exponential, with mean `scale`."""
        return _core.Stream_exponential(self, scale, shape=shape, dtype=dtype)

    def gamma(
        self, a: TensorLike, shape: ShapeLike | None = None, *, dtype: DTypeLike | None = None
    ) -> Tensor:
        """Gamma, with scale 1."""
        return _core.Stream_gamma(self, a, shape=shape, dtype=dtype)

    def beta(
        self,
        a: TensorLike,
        b: TensorLike,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Beta. NaN unless both parameters are positive."""
        return _core.Stream_beta(self, a, b, shape=shape, dtype=dtype)

    def integers(
        self,
        low: TensorLike,
        high: TensorLike,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Uniform in [low, high), as int64 by default."""
        return _core.Stream_integers(self, low, high, shape=shape, dtype=dtype)

    def bernoulli(
        self,
        p: TensorLike = _defaults.Stream_bernoulli.p,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """True with probability `p`, as bool by default."""
        return _core.Stream_bernoulli(self, p, shape=shape, dtype=dtype)

    def binomial(
        self,
        n: TensorLike,
        p: TensorLike,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Successes in `n` trials, as int64 by default."""
        return _core.Stream_binomial(self, n, p, shape=shape, dtype=dtype)

    def categorical(
        self,
        logits: TensorLike,
        axis: int = _defaults.Stream_categorical.axis,
        shape: ShapeLike | None = None,
        *,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Indices with probabilities softmax(logits), as int64 by default."""
        return _core.Stream_categorical(self, logits, axis=axis, shape=shape, dtype=dtype)

    def permutation(self, x: TensorLike, axis: int = _defaults.Stream_permutation.axis) -> Tensor:
        """x shuffled along an axis or, if it is a number or a size, the integers below it."""
        return _core.Stream_permutation(self, x, axis)


def global_stream() -> Stream:
    """The stream that layers and this module's functions draw from. Its first seed is 0."""
    return _global


def seed(seed: int) -> None:
    """Reseeds every draw made from the global stream, and makes those that follow repeatable."""
    _core.random_seed(seed)


_global = _core.random_global_stream()
uniform = _global.uniform
normal = _global.normal
truncated_normal = _global.truncated_normal
exponential = _global.exponential
gamma = _global.gamma
beta = _global.beta
integers = _global.integers
bernoulli = _global.bernoulli
binomial = _global.binomial
categorical = _global.categorical
permutation = _global.permutation
