"""Operations of the user's own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from croton import _core

if TYPE_CHECKING:
    from croton._typing import Tensor, TensorLike

__all__ = ["Operation"]


def _listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple) else [values]


def _packed(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)


class Operation:
    """An operation of your own, as the body of a C function or as a callback on NumPy arrays.

    `results(*inputs)` gives tensors with the results' types and shapes, whose values are not used.
    By default there is one result, like the first input. `gradient(inputs, outputs, cotangents)`
    is as for `custom_gradient`. Several inputs or results are a tuple, and one stands alone.

    The C has dense arrays in0, in1, ..., out0, ..., each with a shape and a size as in0_shape[0]
    and in0_size. T is in0's element type. `c_header` stands before the function.
    """

    __slots__ = ("_handle",)

    def __init__(
        self,
        name: str,
        results: Callable[..., Any] | None = None,
        *,
        c: str = "",
        c_header: str = "",
        callback: Callable[..., Any] | None = None,
        gradient: Callable[[Any, Any, Any], Any] | None = None,
    ) -> None:
        self._handle = _core.Operation_new(
            name,
            results and (lambda inputs: _listed(results(*inputs))),
            c,
            c_header,
            callback and (lambda arrays: _listed(callback(*arrays))),
            gradient and (lambda *lists: _listed(gradient(*map(_packed, lists)))),
        )

    def __call__(self, *inputs: TensorLike) -> Tensor | Any:
        return _packed(_core.Operation_call(self, inputs))
