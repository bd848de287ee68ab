"""Derivatives and other transforms of graphs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from croton import _core, _defaults
from croton._trees import leaves, leaves_like, map_leaves, pairs_of, rebuild

if TYPE_CHECKING:
    from croton._typing import ArrayLike, Disconnected, Pairs, Tensor, TensorLike, Tree

__all__ = [
    "checkpoint", "custom_gradient", "grad", "hessian", "jacobian", "jvp", "replace",
    "stop_gradient", "verify_grad", "vjp", "vmap",
]  # fmt: skip


def grad(
    cost: TensorLike, wrt: Tree, *, disconnected: Disconnected = _defaults.grad.disconnected
) -> Tree:
    """The gradient of a scalar cost for a tensor, or for each in a list, tuple or dict.

    A cost that does not depend on one of them is an error, unless `disconnected="zero"`.
    """
    return rebuild(wrt, _core.grad(cost, leaves(wrt), disconnected=disconnected))


def _companions(tensors: Tree, values: Tree, what: str) -> list[Any]:
    # For one tensor, a list is its value and not a nest.
    return leaves_like(tensors, values, what) if _is_nest(tensors) else [values]


def _is_nest(tree: Tree) -> bool:
    return isinstance(tree, list | tuple | dict)


def vjp(
    y: Tree, x: Tree, cotangent: Tree, *, disconnected: Disconnected = _defaults.vjp.disconnected
) -> Tree:
    """The cotangents of `y` pulled back to `x`. The result is structured as `x`."""
    cotangents = _companions(y, cotangent, "vjp: the cotangent")
    return rebuild(x, _core.vjp(leaves(y), leaves(x), cotangents, disconnected=disconnected))


def jvp(
    y: Tree, x: Tree, tangent: Tree, *, disconnected: Disconnected = _defaults.jvp.disconnected
) -> Tree:
    """The tangents of `x` pushed forward to `y`. The result is structured as `y`."""
    tangents = _companions(x, tangent, "jvp: the tangent")
    return rebuild(y, _core.jvp(leaves(y), leaves(x), tangents, disconnected=disconnected))


def jacobian(
    y: TensorLike, x: Tree, *, disconnected: Disconnected = _defaults.GradOptions.disconnected
) -> Tree:
    """The derivatives of `y`, of shape `y.shape + x.shape`, for a tensor or for each of several."""
    return map_leaves(lambda each: _core.jacobian(y, each, disconnected=disconnected), x)


def hessian(
    cost: TensorLike, x: Tensor, *, disconnected: Disconnected = _defaults.GradOptions.disconnected
) -> Tensor:
    """The second derivatives of a scalar cost, of shape `x.shape + x.shape`."""
    return _core.hessian(cost, x, disconnected=disconnected)


def stop_gradient(x: Tree) -> Tree:
    """The same values, with derivative 0."""
    return map_leaves(_core.stop_gradient, x)


def custom_gradient(
    forward: Callable[..., Tree], backward: Callable[[Any, Any, Any], Tree]
) -> Callable[..., Tree]:
    """`forward`, differentiated by `backward(inputs, outputs, cotangents)`.

    `inputs` is the one argument, or a tuple of several. `outputs` and `cotangents` are structured
    as forward's result. `backward` gives cotangents structured as `inputs`, with None for zero,
    and must be linear in `cotangents`.
    """

    @functools.wraps(forward)
    def function(*arguments: Tree) -> Tree:
        pattern = arguments[0] if len(arguments) == 1 else arguments
        result: Tree = None

        def flat_forward(inputs: list[Tensor]) -> list[Any]:
            nonlocal result
            result = forward(*rebuild(arguments, inputs))
            return leaves(result)

        def flat_backward(inputs: list[Tensor], *per_output: list[Tensor]) -> list[Any]:
            outputs, cotangents = (rebuild(result, values) for values in per_output)
            pulled = backward(rebuild(pattern, inputs), outputs, cotangents)
            if not _is_nest(pattern) and isinstance(pulled, list | tuple) and len(pulled) == 1:
                pulled = pulled[0]
            # Only None may serve for a whole nest.
            spread = pulled is None or _is_nest(pulled)
            return leaves_like(pattern, pulled, "custom_gradient: backward's result", spread=spread)

        values = _core.custom_gradient(flat_forward, flat_backward, leaves(arguments))
        return rebuild(result, values)

    return function


def checkpoint(fn: Callable[..., Tree]) -> Callable[..., Tree]:
    """`fn`, whose derivatives compute its inside again instead of keeping it. That saves memory.

    Its arguments may be anything, and its result a nest of tensors.
    """

    @functools.wraps(fn, updated=())
    def function(*arguments: Any, **options: Any) -> Tree:
        result: Tree = None

        def flat(_: list[Tensor]) -> list[Any]:
            nonlocal result
            result = fn(*arguments, **options)
            return leaves(result)

        values = _core.checkpoint(flat)
        return rebuild(result, values)

    return function


def verify_grad(
    fn: Callable[..., Tree],
    arrays: Sequence[ArrayLike],
    *,
    tolerance: float | None = None,
    seed: int = _defaults.verify_grad.seed,
) -> None:
    """Compares the derivatives of `fn(*arrays)` with finite differences, and raises if they differ.

    `tolerance` is relative to the derivative's size. Its default suits the types.
    """
    point = [arrays] if isinstance(arrays, np.ndarray) else arrays
    _core.verify_grad(lambda inputs: leaves(fn(*inputs)), point, tolerance=tolerance, seed=seed)


def vmap(
    fn: Callable[..., Tree],
    in_axes: Tree = _defaults.vmap.in_axes,
    out_axes: int | Sequence[int] = _defaults.vmap.out_axes,
) -> Callable[..., Tree]:
    """`fn`, applied to every slice of its arguments at once.

    `in_axes` is the mapped axis of all arguments, or a tuple with an axis, None or a nest of them
    for each. `out_axes` places the mapped axis in all results, or in each.
    """

    @functools.wraps(fn)
    def function(*arguments: Tree) -> Tree:
        values = leaves(arguments)
        axes = leaves_like(arguments, in_axes, "vmap: in_axes", spread=True)
        mapped = [i for i, axis in enumerate(axes) if axis is not None]
        result: Tree = None

        def flat(slices: list[Tensor]) -> list[Any]:
            nonlocal result
            sliced = dict(zip(mapped, slices, strict=True))
            result = fn(*rebuild(arguments, (sliced.get(i, x) for i, x in enumerate(values))))
            return leaves(result)

        results = _core.vmap(
            flat,
            [values[i] for i in mapped],
            in_axes=[axes[i] for i in mapped],
            out_axes=leaves(out_axes),
        )
        return rebuild(result, results)

    return function


def replace(outputs: Tree, replacements: Pairs) -> Tree:
    """`outputs`, built again with each value of `replacements` in place of its key."""
    return rebuild(outputs, _core.replace(leaves(outputs), pairs_of(replacements)))
