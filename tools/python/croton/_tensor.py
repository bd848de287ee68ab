"""Symbolic values, with NumPy's operators and methods."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from croton import _core
from croton._errors import DTypeError, ShapeError, located
from croton._inspection import Device, check_device

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from croton._arrays import ArrayLike
    from croton._dtypes import DType
    from croton._size import Size

    TensorLike: TypeAlias = "Tensor | Size | ArrayLike | Sequence[TensorLike]"
    SizeLike: TypeAlias = "int | str | Size | Tensor"
    ShapeLike: TypeAlias = SizeLike | Sequence[SizeLike]
    Axes: TypeAlias = int | Sequence[int] | None

__all__ = ["Shared", "Tensor"]


def _operators(name: str) -> tuple[Callable[[Tensor, TensorLike], Tensor], ...]:
    operation: Callable[..., Tensor] = getattr(_core, name)

    def on_the_left(self: Tensor, other: TensorLike) -> Tensor:
        # By NumPy's convention, such an operand, as a sparse matrix is, does the operation itself.
        if getattr(other, "__array_ufunc__", False) is None:
            return NotImplemented  # type: ignore[no-any-return]
        return operation(self, other)

    return on_the_left, lambda self, other: operation(other, self)


class Tensor:
    """An immutable symbolic value. `==` is elementwise, and hashing is by identity."""

    __slots__ = ("__weakref__", "_handle")
    __array_priority__ = 100.0

    def __init__(self) -> None:
        raise located(DTypeError, "make a tensor with croton.tensor, constant or shared")

    @property
    def dtype(self) -> DType:
        return _core.Tensor_dtype(self)

    @property
    def shape(self) -> tuple[int | Size, ...]:
        """An int for each static size, and a Size for each other."""
        return tuple(_core.Tensor_shape(self))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int | Size:
        """The number of elements."""
        return _core.Tensor_size(self)

    @property
    def name(self) -> str:
        """The name of an input or a shared value, else empty."""
        return _core.Tensor_name(self)

    @property
    def device(self) -> None:
        """None: the device belongs to the function that computes a tensor."""

    def to_device(self, device: Device, /, *, stream: None = None) -> Tensor:
        """The tensor itself."""
        check_device("to_device", device)
        return self

    @property
    def T(self) -> Tensor:
        """The axes reversed."""
        return _core.permute_dims(self, None)

    @property
    def mT(self) -> Tensor:
        """The last two axes swapped."""
        return _core.matrix_transpose(self)

    @property
    def real(self) -> Tensor:
        """The real part."""
        return _core.real(self)

    @property
    def imag(self) -> Tensor:
        """The imaginary part."""
        return _core.imag(self)

    def conj(self) -> Tensor:
        """The complex conjugate."""
        return _core.conj(self)

    @property
    def at(self) -> Indexer:
        """Updates by index, each giving a new tensor: `x.at[i].set(v)`."""
        return Indexer(self)

    def reshape(self, shape: ShapeLike, *more: ShapeLike) -> Tensor:
        """The same elements under another shape, in which one size may be -1."""
        return _core.reshape(self, (shape, *more) if more else shape)

    def transpose(self, axes: Axes = None, *more: int) -> Tensor:
        """The axes in another order, by default reversed."""
        return _core.permute_dims(self, (axes, *more) if more else axes)

    if TYPE_CHECKING:
        # These methods are functions of the library, which _methods.py attaches.
        def astype(self, dtype: DTypeLike, *, copy: bool = ..., device: Device = ...) -> Tensor: ...
        def diagonal(self, offset: int = ..., axis1: int = ..., axis2: int = ...) -> Tensor: ...
        def ravel(self) -> Tensor: ...
        def repeat(
            self, repeats: TensorLike, axis: int | None = ..., *, size: SizeLike | None = ...
        ) -> Tensor: ...
        def squeeze(self, axis: Axes = ...) -> Tensor: ...
        def swapaxes(self, axis1: int, axis2: int) -> Tensor: ...
        def clip(self, min: TensorLike | None = ..., max: TensorLike | None = ...) -> Tensor: ...
        def round(self, decimals: int = ...) -> Tensor: ...
        def nonzero(self) -> tuple[Tensor, ...]: ...
        def take(self, indices: TensorLike, axis: int | None = ...) -> Tensor: ...
        def argsort(
            self, axis: int | None = ..., *, descending: bool = ..., stable: bool = ...
        ) -> Tensor: ...
        def cumsum(
            self,
            axis: int | None = ...,
            dtype: DTypeLike | None = ...,
            *,
            include_initial: bool = ...,
        ) -> Tensor: ...
        def dot(self, b: TensorLike, /) -> Tensor: ...
        def argmax(self, axis: int | None = ..., *, keepdims: bool = ...) -> Tensor: ...
        def max(self, axis: Axes = ..., *, keepdims: bool = ...) -> Tensor: ...
        def sum(
            self, axis: Axes = ..., dtype: DTypeLike | None = ..., *, keepdims: bool = ...
        ) -> Tensor: ...
        def var(
            self,
            axis: Axes = ...,
            *,
            correction: float = ...,
            ddof: float = ...,
            keepdims: bool = ...,
        ) -> Tensor: ...

        # Each of these has the signature on its right.
        all = any = mean = min = max
        argmin = argmax
        cumprod = cumsum
        flatten = ravel
        prod = sum
        std = var
        trace = diagonal

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("subtract")
    __mul__, __rmul__ = _operators("multiply")
    __truediv__, __rtruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__ = _operators("floor_divide")
    __mod__, __rmod__ = _operators("remainder")
    __pow__, __rpow__ = _operators("pow")
    __matmul__, __rmatmul__ = _operators("matmul")
    __and__, __rand__ = _operators("bitwise_and")
    __or__, __ror__ = _operators("bitwise_or")
    __xor__, __rxor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__ = _operators("bitwise_left_shift")
    __rshift__, __rrshift__ = _operators("bitwise_right_shift")
    __lt__, __le__ = _operators("less")[0], _operators("less_equal")[0]
    __gt__, __ge__ = _operators("greater")[0], _operators("greater_equal")[0]

    def __eq__(self, other: Any) -> Tensor:  # type: ignore[override]
        if other is None or isinstance(other, str):
            return NotImplemented
        return _core.equal(self, other)

    def __ne__(self, other: Any) -> Tensor:  # type: ignore[override]
        if other is None or isinstance(other, str):
            return NotImplemented
        return _core.not_equal(self, other)

    __hash__ = object.__hash__

    def __divmod__(self, other: TensorLike) -> tuple[Tensor, Tensor]:
        return self // other, self % other

    def __rdivmod__(self, other: TensorLike) -> tuple[Tensor, Tensor]:
        return _core.floor_divide(other, self), _core.remainder(other, self)

    def __neg__(self) -> Tensor:
        return _core.negative(self)

    def __pos__(self) -> Tensor:
        return _core.positive(self)

    def __abs__(self) -> Tensor:
        return _core.abs(self)

    def __round__(self, ndigits: int = 0) -> Tensor:
        return self.round(decimals=ndigits)

    def __invert__(self) -> Tensor:
        return _core.bitwise_invert(self)

    def __getitem__(self, index: Any) -> Tensor:
        return _core.index(self, index)

    def __setitem__(self, index: Any, values: Any) -> NoReturn:
        raise located(DTypeError, "tensors are immutable: write x = x.at[index].set(values)")

    def __len__(self) -> int:
        if not self.shape:
            raise located(DTypeError, "a tensor with no axes has no length")
        if not isinstance(rows := self.shape[0], int):
            message = f"the length {rows} is known only at run time: use x.shape[0], scan or vmap"
            raise located(ShapeError, message)
        return rows

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    def __bool__(self) -> NoReturn:
        message = "a tensor has no truth value yet: choose with croton.where or croton.cond"
        raise located(DTypeError, message)

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        message = "a tensor has no value yet: use Croton's functions, or call a croton.function"
        raise located(DTypeError, message)

    def __float__(self) -> NoReturn:
        self.__array__()

    __int__ = __float__

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        """Serves `array + tensor` and `numpy.exp(tensor)` with the function of the same name."""
        if method != "__call__" or options:
            return NotImplemented
        if ufunc.__name__ == "divmod":
            return _core.floor_divide(*operands), _core.remainder(*operands)
        function = getattr(self.__array_namespace__(), ufunc.__name__, None)
        return NotImplemented if function is None else function(*operands)

    def __array_namespace__(self, *, api_version: str | None = None) -> ModuleType:
        return sys.modules["croton"]

    def __copy__(self) -> Tensor:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        message = "only a shared value can be pickled: put other tensors in a croton.function"
        raise located(DTypeError, message)

    def __repr__(self) -> str:
        name = f"{self.name!r}, " if self.name else ""
        return f"{type(self).__name__}({name}{self.dtype}[{', '.join(map(str, self.shape))}])"


class Shared(Tensor):
    """A tensor whose value lasts between calls, and which functions may update."""

    __slots__ = ()

    def get_value(self) -> NDArray[Any] | Any:
        """A copy of the value: a NumPy array, or a croton.Array for bfloat16."""
        return _core.get_value(self)

    def set_value(self, value: ArrayLike) -> None:
        """Copies `value`, which must fit this shape and have a type that converts safely."""
        _core.set_value(self, value)


class Indexed:
    """What `x.at[index]` gives. Each update is a new tensor of x's shape and type.

    Where indices repeat, the last `set` wins, and the other updates combine all the values.
    """

    __slots__ = ("_index", "_x")

    def __init__(self, x: Tensor, index: object) -> None:
        self._x, self._index = x, index

    def get(self) -> Tensor:
        """x[index]."""
        return _core.index(self._x, self._index)

    def set(self, values: TensorLike) -> Tensor:
        """Replaces the elements."""
        return _core.at_set(self._x, self._index, values)

    def add(self, values: TensorLike) -> Tensor:
        """Adds to the elements."""
        return _core.at_add(self._x, self._index, values)

    def multiply(self, values: TensorLike) -> Tensor:
        """Multiplies the elements."""
        return _core.at_multiply(self._x, self._index, values)

    def max(self, values: TensorLike) -> Tensor:
        """Keeps the larger of each element and its value."""
        return _core.at_max(self._x, self._index, values)

    def min(self, values: TensorLike) -> Tensor:
        """Keeps the smaller of each element and its value."""
        return _core.at_min(self._x, self._index, values)


class Indexer:
    """What `x.at` gives."""

    __slots__ = ("_x",)

    def __init__(self, x: Tensor) -> None:
        self._x = x

    def __getitem__(self, index: object) -> Indexed:
        return Indexed(self._x, index)
