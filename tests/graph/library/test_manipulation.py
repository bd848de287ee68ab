"""Functions that reshape, join, split, repeat and pad."""

import numpy as np
import pytest
from tables import DTYPES, INTERPRET, Table, check_refusals, modes_for, sample

import croton as ct

NAMES = {"windows": np.lib.stride_tricks.sliding_window_view}
# x has three axes, and v is as long as its last. These rows hold for any such sizes.
ANY_SIZES = """
    xp.reshape(x, (-1,))
    xp.reshape(x, (x.shape[2], x.shape[1] * x.shape[0]))
    xp.ravel(x)
    xp.expand_dims(v, axis=-1)
    xp.expand_dims(x, axis=(0, -2))
    xp.squeeze(x[None, :, None], axis=(0, 2))
    xp.atleast_1d(v)
    xp.atleast_2d(v)
    xp.atleast_3d(v)
    xp.permute_dims(x, (2, 0, -2))
    xp.transpose(x)
    xp.matrix_transpose(x)
    xp.moveaxis(x, 0, -1)
    xp.moveaxis(x, (0, 2), (1, 0))
    xp.swapaxes(x, -1, 0)
    xp.broadcast_to(v, (2, *x.shape))
    xp.broadcast_arrays(x, v)
    xp.concat([x, x[:, :1], x], axis=-2)
    xp.concatenate([x, v], axis=None)
    xp.stack([v, v[::-1]], axis=-1)
    xp.hstack([v, v])
    xp.hstack([x, x])
    xp.vstack([v, v])
    xp.column_stack([v, v])
    xp.split(x, [1, -1, 9], axis=2)
    xp.flip(x)
    xp.flip(x, axis=(0, -1))
    xp.roll(x, 5)
    xp.roll(x, (1, -7), axis=(0, 2))
    xp.roll(x, 1, axis=(0, 1, 1))
    xp.roll(x, x.shape[0], axis=-1)
    xp.tile(x, (2, 1))
    xp.tile(v, (2, 0))
    xp.tile(v, (x.shape[0], 2))
    xp.repeat(x, 2)
    xp.repeat(x, 0, axis=1)
    xp.repeat(x, x.shape[0], axis=-1)
    xp.pad(x, ((0, 1), (2, 0), (1, 3)))
    xp.pad(v, 2, constant_values=1)
    xp.diagonal(x)
    xp.diagonal(x, offset=1, axis1=-1, axis2=0)
    xp.diagonal(x, offset=-2, axis1=1, axis2=2)
    xp.diff(x)
    xp.diff(x, n=2, axis=1)
    xp.diff(x, n=0)
    xp.diff(x, axis=0, prepend=x, append=x[:1])
"""
# These need x to be [2, 3, 4].
FIXED_SIZES = """
    xp.reshape(x, (4, -1, 2))
    xp.reshape(x, (x.shape[0], -1))
    xp.reshape(v[0], (1, -1))
    xp.squeeze(x[0, 0, None, :, None])
    xp.squeeze(x[:, 2:], axis=1)
    xp.atleast_3d(v[0])
    xp.unstack(xp.reshape(x, (2, 3, 4)), axis=1)
    xp.split(x, 2, axis=-1)
    xp.repeat(x, np.array([2, 0, 3]), axis=1)
    xp.repeat(v, np.array([2]))
    xp.diff(v, prepend=v[2])
    xp.pad(x, ((1, 0), (0, 0), (2, 3)), mode="reflect")
    xp.pad(x, (1, 5), mode="wrap")
    xp.sliding_window_view(v, 4)  ==>  windows(v, 4)
    xp.sliding_window_view(x, (3, 2), axis=(2, 0))  ==>  windows(x, (3, 2), axis=(2, 0))
"""


def whole_table(dtype="float64"):
    return Table(ANY_SIZES + FIXED_SIZES, NAMES, x=sample((2, 3, 4), dtype), v=sample(4, dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_values(dtype):
    whole_table(dtype).check_values(modes_for(dtype, ["float32"]))


@pytest.mark.parametrize("shape", [(0, 2, 3), (2, 0, 3), (3, 2, 0), (1, 1, 1)])
def test_empty_and_single_axes(shape):
    Table(ANY_SIZES, x=sample(shape), v=sample(shape[2])).check_values(INTERPRET)


def test_derivatives():
    whole_table().check_derivatives()


def test_batches():
    whole_table().check_batches()


@pytest.mark.parametrize("length", [1, 2, 3, 5])
def test_pads_of_every_width(length):
    rows = "".join(
        f"xp.pad(v, ({before}, {after}), mode='{mode}')\n"
        for mode in ("constant", "edge", "reflect", "symmetric", "wrap")
        for before in range(12)
        for after in (0, 1, 4, 11)
    )
    Table(rows, v=sample(length)).check_values(INTERPRET)


def test_joining_promotes():
    rows = """
        xp.concat([i, u])
        xp.stack([i, f])  ==>  np.stack([i, f], dtype="float32")
        xp.stack([f[0], 2.5])  ==>  np.array([f[0], 2.5], "float32")
        xp.hstack([f, 1])  ==>  np.hstack([f, 1], dtype="float32")
    """
    arrays = {"i": sample(3, "int8"), "u": sample(3, "uint8"), "f": sample(3, "float32")}
    Table(rows, **arrays).check_values(INTERPRET)


def test_repeat_with_counts_from_data():
    rows = """
        xp.repeat(x, counts, axis=1, size=6)  ==>  np.repeat(x, counts, axis=1)
        xp.repeat(x, counts, axis=1, size=3)  ==>  np.repeat(x, counts, axis=1)[:, :3]
        xp.repeat(x, counts, axis=1, size=8)  ==>  np.repeat(x, counts + [0, 0, 0, 2], axis=1)
    """
    table = Table(rows, x=sample((2, 4)), counts=[0, 4, 2, 0])
    table.check_values()
    table.check_batches()


def test_inferred_sizes_stay_plain():
    x = ct.tensor("x", ("batch", 28, "width"))
    batch, _, width = x.shape
    assert ct.reshape(x, (batch, -1)).shape == (batch, 28 * width)
    assert ct.reshape(x, (-1, 7, width)).shape == (4 * batch, 7, width)
    assert ct.reshape(ct.ravel(x), (batch, width, -1)).shape == (batch, width, 28)
    assert ct.roll(x, 3, axis=0).shape == x.shape


def test_refusals():
    rows = """
        xp.reshape(x, (4, 2))  ==>  ShapeError reshape: float64[2, 3] to [4, 2]
        xp.reshape(x, (4, -1))  ==>  ShapeError reshape: float64[2, 3] to [4, -1]
        xp.reshape(x, (-1, -1))  ==>  ShapeError reshape: only one
        xp.reshape(x, (-2, -3))  ==>  ShapeError reshape: negative
        xp.reshape(x[:0], (0, -1))  ==>  ShapeError reshape: any size
        xp.expand_dims(x, axis=3)  ==>  ShapeError expand_dims: axis 3
        xp.squeeze(x, axis=0)  ==>  ShapeError squeeze: axis 0 of float64[2, 3]
        xp.permute_dims(x, (0,))  ==>  ShapeError permute_dims: needs 2 axes
        xp.permute_dims(x, (0, -2))  ==>  ShapeError permute_dims: repeated
        xp.matrix_transpose(x[0])  ==>  ShapeError matrix_transpose: float64[3]
        xp.moveaxis(x, (0, 1), 0)  ==>  ShapeError moveaxis: 2 axes to 1
        xp.broadcast_to(x, (3, 3))  ==>  ShapeError broadcast_to: [2, 3] to [3, 3]
        xp.concat([])  ==>  ShapeError concat: at least one
        xp.concat([x, x[0]])  ==>  ShapeError concat: float64[2, 3] with float64[3]
        xp.concat([x, x[:, 1:]])  ==>  ShapeError concat: float64[2, 3] with float64[2, 2]
        xp.stack([x, x[1:]])  ==>  ShapeError stack: float64[2, 3] with float64[1, 3]
        xp.unstack(xp.vector("w"))  ==>  ShapeError unstack: static
        xp.split(x, 2, axis=1)  ==>  ShapeError split: 2 equal parts
        xp.split(x, 0)  ==>  ShapeError split: 0 equal parts
        xp.roll(x, (1, 2, 3), axis=(0, 1))  ==>  ShapeError roll: 3 shifts for 2 axes
        xp.tile(x, (-1, 1))  ==>  ShapeError tile: negative
        xp.repeat(x, -1)  ==>  ShapeError repeat: negative
        xp.repeat(x, 1.5)  ==>  DTypeError repeat: integer
        xp.repeat(x, xp.vector("n"))  ==>  DTypeError repeat: integer
        xp.pad(x, -1)  ==>  ShapeError pad: negative
        xp.pad(x, ((1, 1),) * 3)  ==>  ShapeError pad: 3 pairs
        xp.pad(x, 1, mode="mean")  ==>  Error pad: 'mean'
        xp.pad(x[:0], 1, mode="edge")  ==>  ShapeError pad: empty axis 0
        xp.diagonal(x, axis1=1, axis2=-1)  ==>  ShapeError diagonal: repeated
        xp.diff(x, n=-1)  ==>  Error diff: -1
        xp.sliding_window_view(x, 4, axis=1)  ==>  ShapeError sliding_window_view: [4]
    """
    check_refusals(rows, x=sample((2, 3)))


def test_refusals_at_run_time():
    rows = """
        xp.reshape(x, (4, -1))  ==>  ShapeError reshape: numbers of elements
        xp.concat([x, xp.transpose(x)])  ==>  ShapeError concat: cannot join
        xp.repeat(x, counts, axis=0, size=3)  ==>  Error repeat: negative
    """
    check_refusals(rows, at_run_time=True, x=sample((2, 3)), counts=np.array([4, -1]))
