"""Making, reshaping, indexing and reducing tensors."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import croton as ct
from croton.pytensor._performing import pulled_back
from croton.pytensor._translation import RULES, Node, Scope, name_of, on_tensors, rule
from croton.pytensor._values import (
    Unsupported,
    Value,
    as_int,
    as_position,
    as_size,
    as_sizes,
    is_known,
    refuse_stretching,
)


@rule("tensor.TensorFromScalar", "tensor.ScalarFromTensor", "tensor.CpuContiguous")
@rule("compile.ViewOp", "compile.TypeCastingOp", "compile.DeepCopyOp")
@rule("assumptions.SpecifyAssumptions")
def _same(scope: Scope, node: Node, x: Value) -> Value:
    return x


@rule("gradient.ZeroGrad", "gradient.DisconnectedGrad")
def _stopped(scope: Scope, node: Node, x: Value) -> Value:
    return ct.stop_gradient(scope.tensor(x))


@rule("gradient.GradClip", "gradient.GradScale")
def _with_own_gradient(scope: Scope, node: Node, x: Value) -> Value:
    if not scope.translation.is_density:
        return x
    backward = lambda x, y, seed: pulled_back(scope, node, [x], [y], [seed])  # noqa: E731
    return ct.custom_gradient(ct.positive, backward)(scope.tensor(x))


def checked(scope: Scope, x: Value, condition: Value, kind: Any, message: str) -> Value:
    if is_known(condition) and np.all(condition):
        return x
    if not isinstance(x, ct.Tensor | np.ndarray | np.generic):
        raise Unsupported
    failures = scope.translation.failures
    marked = f"{message} (check {len(failures)})"
    failures[marked] = lambda: kind(message)
    return ct.assert_that(scope.tensor(x), scope.tensor(condition), marked)


@rule("raise_op.CheckAndRaise")
def _assertion(scope: Scope, node: Node, x: Value, *conditions: Value) -> Value:
    for condition in conditions:
        x = checked(scope, x, condition, node.op.exc_type, node.op.msg)
    return x


@rule("tensor.SpecifyShape")
def _specify_shape(scope: Scope, node: Node, x: Value, *sizes: Value) -> Value:
    for axis, (have, size) in enumerate(zip(x.shape, sizes, strict=True)):
        if size is None or (not isinstance(size, ct.Tensor) and as_size(size) == have):
            continue
        message = f"SpecifyShape: axis {axis} does not have the size that was specified"
        x = checked(scope, x, scope.tensor(size) == have, AssertionError, message)
    return x


@rule("tensor.DimShuffle")
def _shuffle(scope: Scope, node: Node, x: Value) -> ct.Tensor:
    if node.inputs[0] in scope.translation.masked:
        scope.translation.masked.add(node.outputs[0])
    order, tensor = node.op.new_order, scope.tensor(x)
    kept = [axis for axis in order if axis != "x"]
    if kept != sorted(kept):
        tensor = tensor.transpose(kept + [axis for axis in range(x.ndim) if axis not in kept])
    return tensor.reshape([1 if axis == "x" else x.shape[axis] for axis in order])


def _new_shape(sizes: Value, elements: Any) -> list[Any]:
    """Any size may turn out to be -1."""
    if isinstance(sizes, ct.Tensor):
        sizes = ct.where(sizes == -1, elements // ct.maximum(-ct.prod(sizes), 1), sizes)
    return as_sizes(sizes)


@rule("tensor.Reshape")
def _reshape(scope: Scope, node: Node, x: Value, sizes: Value) -> ct.Tensor:
    if isinstance(sizes, ct.Tensor):
        sizes = sizes.reshape(node.op.ndim)
    return scope.tensor(x).reshape(_new_shape(sizes, math.prod(x.shape)))


@rule("tensor.SplitDims")
def _split_axis(scope: Scope, node: Node, x: Value, sizes: Value) -> ct.Tensor:
    axis = node.op.axis
    inner = _new_shape(sizes, x.shape[axis])
    return scope.tensor(x).reshape([*x.shape[:axis], *inner, *x.shape[axis + 1 :]])


def _join_axes(op: Any, x: ct.Tensor) -> ct.Tensor:
    first, end = op.start_axis, op.start_axis + op.n_axes
    return x.reshape([*x.shape[:first], math.prod(x.shape[first:end]), *x.shape[end:]])


@rule("tensor.Alloc")
def _alloc(scope: Scope, node: Node, x: Value, *sizes: Value) -> Value:
    shape = [as_size(size) for size in sizes]
    if name_of(node.op) == "tensor.Alloc":
        refuse_stretching(node.inputs[:1], [x], shape)
    if is_known(x) and all(isinstance(size, int) and size >= 0 for size in shape):
        try:
            return np.broadcast_to(x, [as_int(size) for size in shape])
        except ValueError:
            raise Unsupported from None
    return ct.broadcast_to(scope.tensor(x), shape)


@rule("tensor.AllocEmpty")
def _alloc_empty(scope: Scope, node: Node, *sizes: Value) -> Value:
    return _alloc(scope, node, np.zeros((), node.op.dtype), *sizes)


@rule("tensor.ARange")
def _arange(scope: Scope, node: Node, start: Value, stop: Value, step: Value) -> ct.Tensor:
    if is_known(step) and all("int" in x.type.dtype for x in node.inputs):
        return ct.arange(as_position(start), as_position(stop), int(step))
    first, end, stride = (scope.tensor(x).astype("float64") for x in (start, stop, step))
    count = ct.maximum(ct.ceil((end - first) / stride), 0).astype("int64")
    # NumPy's step is the difference of the first two elements, as they are rounded.
    first, second = (x.astype(node.op.dtype) for x in (first, first + stride))
    return first + ct.arange(count).astype(node.op.dtype) * (second - first)


@rule("tensor.Eye")
def _eye(scope: Scope, node: Node, rows: Value, columns: Value, offset: Value) -> ct.Tensor:
    return ct.arange(as_size(columns)) - ct.arange(as_size(rows))[:, None] == scope.tensor(offset)


@rule("tensor.Split")
def _split(scope: Scope, node: Node, x: Value, lengths: Value) -> list[ct.Tensor]:
    axis, start, parts = node.op.axis, 0, []
    if isinstance(lengths, ct.Tensor):
        lengths = lengths.reshape(node.op.len_splits)
    sizes: list[Any] = as_sizes(lengths)
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise Unsupported
    whole = scope.tensor(x).reshape([*x.shape[:axis], sum(sizes), *x.shape[axis + 1 :]])
    for size in sizes:
        part = whole[(slice(None),) * axis + (slice(start, start + size),)]
        parts.append(part.reshape([*x.shape[:axis], size, *x.shape[axis + 1 :]]))
        start += size
    return parts


def _index(scope: Scope, op: Any, values: Sequence[Value]) -> tuple[Any, ...]:
    def bound(position: int | None) -> Any:
        return None if position is None else as_position(values[position])

    def subscript(entry: Any) -> Any:
        if isinstance(entry, slice):
            step = None if entry.step is None else as_int(values[entry.step])
            return slice(bound(entry.start), bound(entry.stop), step)
        value = values[entry]
        if is_known(value) and value.dtype.kind == "i":
            value = value.astype("int64", copy=False)
        return scope.tensor(value) if value.ndim or value.dtype == bool else as_position(value)

    return tuple(map(subscript, op.idx_list))


@rule("tensor.Subtensor", "tensor.AdvancedSubtensor")
def _subtensor(scope: Scope, node: Node, x: Value, *positions: Value) -> ct.Tensor:
    tensor, index = scope.tensor(x), _index(scope, node.op, positions)
    last_rows = scope.translation.last_rows
    if tensor in last_rows and len(index) == 1:
        if isinstance(index[0], int) and index[0] == -1:
            return last_rows[tensor]
        if isinstance(index[0], slice) and index[0].stop is None and index[0].step is None:
            last_rows[part := tensor[index]] = last_rows[tensor]
            return part
    return tensor[index]


@rule("tensor.IncSubtensor", "tensor.AdvancedIncSubtensor")
def _update(scope: Scope, node: Node, x: Value, y: Value, *positions: Value) -> ct.Tensor:
    base = scope.tensor(x)
    place, values = base.at[_index(scope, node.op, positions)], scope.tensor(y).astype(base.dtype)
    if node.op.set_instead_of_inc:
        return place.set(values)
    if getattr(node.op, "ignore_duplicates", False):
        return place.set(place.get() + values)
    return place.add(values)


_REDUCTIONS: dict[str, Callable[..., ct.Tensor]] = {
    "scalar.Add": ct.sum,
    "scalar.Mul": ct.prod,
    "scalar.Maximum": ct.max,
    "scalar.Minimum": ct.min,
    "scalar.AND": ct.all,
    "scalar.OR": ct.any,
    "tensor.MulWithoutZeros": lambda x, axes: (
        ct.prod(ct.where(x == 0, 1, x), axes) * ct.any(x, axes)
    ),
}
RULES["tensor.MulWithoutZeros"] = lambda scope, node, a, b: ct.where(
    a == 0, b, ct.where(b == 0, a, a * b)
)


@rule("tensor.CAReduce", "tensor.NonZeroDimsCAReduce")
def _reduce(scope: Scope, node: Node, x: Value) -> ct.Tensor:
    name, dtype = name_of(node.op.scalar_op), node.outputs[0].type.dtype
    if name not in _REDUCTIONS or (name in ("scalar.AND", "scalar.OR") and dtype != "bool"):
        raise Unsupported
    tensor = scope.tensor(x)
    axes = node.op.axis if tensor.ndim else None  # PyTensor lets a scalar have an axis 0.
    if getattr(node.op, "initial", False):
        widths = [(0, int(axes is None or axis in axes)) for axis in range(tensor.ndim)]
        tensor = ct.pad(tensor, widths, constant_values=node.op.initial_value(dtype))
    working = np.result_type(tensor.dtype.name, node.op.acc_dtype or dtype)
    return _REDUCTIONS[name](tensor.astype(working), axes)


def _argmax(op: Any, x: ct.Tensor) -> ct.Tensor:
    axes = list(range(x.ndim) if op.axis is None else op.axis)
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    shape = [*(x.shape[axis] for axis in kept), math.prod(x.shape[axis] for axis in axes)]
    return ct.argmax(x.transpose(kept + axes).reshape(shape), axis=-1)


def _fill_diagonal(x: ct.Tensor, value: ct.Tensor, offset: Any) -> ct.Tensor:
    if x.ndim != 2:
        raise Unsupported
    return ct.where(ct.arange(x.shape[1]) - ct.arange(x.shape[0])[:, None] == offset, value, x)


def _permute_rows(op: Any, x: ct.Tensor, order: ct.Tensor) -> ct.Tensor:
    x, order = ct.broadcast_arrays(x, ct.argsort(order) if op.inverse else order)
    return ct.take_along_axis(x, order)


def _unique(op: Any, x: ct.Tensor) -> list[ct.Tensor]:
    # NumPy counts all NaNs as one.
    if op.axis is not None or "float" in x.dtype:
        raise Unsupported
    wanted = True, op.return_index, op.return_inverse, op.return_counts
    return [y for y, is_wanted in zip(ct.unique_all(x.ravel()), wanted, strict=True) if is_wanted]


@rule("tensor.Convolve1d")
def _convolve(scope: Scope, node: Node, a: Value, b: Value, is_full: Value) -> ct.Tensor:
    return ct.convolve(scope.tensor(a), scope.tensor(b), "full" if as_int(is_full) else "valid")


@rule("tensor.RFFTOp")
def _real_fft(scope: Scope, node: Node, x: Value, lengths: Value) -> ct.Tensor:
    spectrum = ct.fft.rfftn(scope.tensor(x), as_sizes(lengths))
    return ct.stack([spectrum.real, spectrum.imag], axis=-1)


@rule("tensor.IRFFTOp")
def _inverse_real_fft(scope: Scope, node: Node, x: Value, lengths: Value) -> ct.Tensor:
    pairs = scope.tensor(x)
    spectrum = ct.complex(pairs[..., 0], pairs[..., 1])
    return ct.fft.irfftn(spectrum, as_sizes(lengths), norm="forward")


@rule("tensor.Join", "tensor.MakeVector")
def _join(scope: Scope, node: Node, *parts: Value) -> ct.Tensor:
    tensors = [scope.tensor(part).astype(node.outputs[0].type.dtype) for part in parts]
    return ct.concat(tensors, node.op.axis) if tensors[0].ndim else ct.stack(tensors)


@rule("tensor.Repeat")
def _repeat(scope: Scope, node: Node, x: Value, counts: Value) -> ct.Tensor:
    return ct.repeat(
        scope.tensor(x), counts if is_known(counts) else scope.tensor(counts), node.op.axis
    )


on_tensors(
    "tensor",
    JoinDims=_join_axes,
    Argmax=_argmax,
    ExtractDiag=lambda op, x: ct.diagonal(x, op.offset, op.axis1, op.axis2),
    FillDiagonal=lambda op, x, value: _fill_diagonal(x, value, 0),
    FillDiagonalOffset=lambda op, x, value, offset: _fill_diagonal(x, value, offset),
    Nonzero=lambda op, x: ct.nonzero(x),
    PermuteRowElements=_permute_rows,
    CumOp=lambda op, x: (ct.cumsum if op.mode == "add" else ct.cumprod)(x, op.axis),
    SearchsortedOp=lambda op, x, values, *sorter: ct.searchsorted(x, values, op.side, *sorter),
    SortOp=lambda op, x: ct.sort(x, op.axis),
    ArgSortOp=lambda op, x: ct.argsort(x, op.axis),
    Unique=_unique,
    Softmax=lambda op, x: ct.softmax(x, op.axis),
    LogSoftmax=lambda op, x: ct.log_softmax(x, op.axis),
    LogSumExp=lambda op, x: ct.logsumexp(x, op.axis),
    LogAddExp=lambda op, *xs: functools.reduce(ct.logaddexp, xs),
)
