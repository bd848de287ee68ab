"""Reading and updating by index."""

import itertools

import numpy as np
import pytest
from helpers import assert_close, check, check_grad
from tables import DTYPES, INTERPRET, Table, check_refusals, modes_for, sample

import croton as ct

# x is [3, 4, 5]; i is [2, 3] and j is [3], with repeats; m is a mask of [3, 4].
BASIC = """
    ()
    1
    -1, -4, 4
    ..., 2
    1:, None, ::-2
    None, ..., -9:9:3, None
    2:1
    x.shape[0] - 1, : x.shape[1] // 2
"""
INTEGER = """
    j
    i, j
    :, i
    i, :, j
    1, :, j
    :, 1, j
    :, j, ..., j
    None, j, None, -1
    1:, i, ::2
    ..., j[0]
    j[:0]
    j[:, None], j, -2
"""
MASKS = """
    m
    m, 1:3
    :, m[0]
    m[:, 0], :, 2
    None, m[:, 1], ..., ::-1
    m[0, 0]
    :, m[1, 1], j[0]
    x > x
    np.array([True, False, True]), :, j[:2]
"""
UFUNCS = {"add": np.add, "multiply": np.multiply, "max": np.maximum, "min": np.minimum}


def updated(x, index, method, values):
    x = x.copy()
    if method == "set":
        x[index] = values
    else:
        UFUNCS[method].at(x, index, values)
    return x


def reads(subscripts):
    return "".join(f"x[{s}]\n" for s in subscripts.strip().splitlines())


def updates(subscripts, methods=("set", *UFUNCS), values=("y[{}]", "y[0, 1, 2]")):
    return "".join(
        f"x.at[{s}].{method}({v.format(s)})  ==>  "
        f"updated(x, np.s_[{s}], '{method}', {v.format(s)})\n"
        for s in map(str.strip, subscripts.strip().splitlines())
        for method in methods
        for v in values
    )


def table(rows, dtype="float64"):
    arrays = {
        "x": sample((3, 4, 5), dtype),
        "y": sample((3, 4, 5), dtype, seed=1),
        "i": np.array([[0, 2, -1], [2, 2, -3]], "int8"),
        "j": np.array([2, 0, 2], "uint32"),
        "m": np.array([[1, 0, 1, 1], [0, 0, 0, 0], [1, 1, 0, 1]], bool),
    }
    return Table(rows, {"updated": updated}, **arrays)


EVERY_INDEX = "\n".join(part.strip() for part in (BASIC, INTEGER, MASKS))
WITHOUT_MASKS = "\n".join(part.strip() for part in (BASIC, INTEGER))
FEW = "1:, None, ::-2\ni, :, j\n:, m[0]"


@pytest.mark.parametrize("dtype", DTYPES)
def test_reading(dtype):
    table(reads(EVERY_INDEX), dtype).check_values(modes_for(dtype, ["float32"]))


def test_updating():
    table(updates(EVERY_INDEX)).check_values(INTERPRET)


@pytest.mark.parametrize("dtype", DTYPES)
def test_updating_every_type(dtype):
    # NumPy rounds float16 after every repeat.
    tolerances = {"atol": 4e-3} if dtype == "float16" else {}
    table(updates(FEW), dtype).check_values(modes_for(dtype, ["float32"]), **tolerances)


def test_the_last_set_wins_and_values_broadcast():
    rows = """
        x.at[j].set(y)  ==>  updated(x, j, "set", y)
        x.at[:, j].set(y[:, :3])  ==>  updated(x, np.s_[:, j], "set", y[:, :3])
        x.at[m].set(y[0, 0])  ==>  updated(x, m, "set", y[0, 0])
        x.at[0].set(y[None, 1, None, 2])  ==>  updated(x, 0, "set", y[1, 2])
        x.at[j].multiply(y)  ==>  updated(x, j, "multiply", y)
        x.at[j].get()  ==>  x[j]
    """
    table(rows).check_values()


def test_every_slice_of_every_length():
    bounds = [None, -(2**63), -5, -2, -1, 0, 1, 2, 5, 2**63 - 1]
    slices = [slice(*s) for s in itertools.product(bounds, bounds, [1, 2, -1, -3, 2**63 - 1])]
    v = ct.vector("v")
    any_length = ct.function([v], [v[s] for s in slices], mode="interpret")
    for length in range(7):
        array = sample(length)
        w = ct.tensor("w", (length,))
        this_length = ct.function([w], [w[s] for s in slices], mode="interpret")
        for s, first, second in zip(slices, any_length(array), this_length(array), strict=True):
            assert first.tolist() == second.tolist() == array[s].tolist(), (length, s)


def test_slices_with_run_time_bounds():
    def slices(v, w):
        n, k = v.shape[0], w.shape[0]
        bounds = [None, k, -k, k - 2, n - 1, n - 3, n // 2, 1]
        return [v[a:b:step] for a, b, step in itertools.product(bounds, bounds, [1, -2])]

    v, w = ct.vector("v"), ct.vector("w")
    f = ct.function([v, w], slices(v, w), mode="interpret")
    for lengths in itertools.product(range(6), range(7)):
        arrays = [sample(length) for length in lengths]
        assert [a.tolist() for a in f(*arrays)] == [a.tolist() for a in slices(*arrays)], lengths


def random_index(rng, shape):
    """Any mix of subscripts. Every tensor among them picks two places, so that they broadcast."""
    index, axis = [], 0
    while axis < len(shape) and rng.random() < 0.9:
        n, covered = shape[axis], shape[axis : axis + rng.integers(1, 3)]
        count = np.prod(covered)
        choices = [
            (None, 0),
            (int(rng.integers(-n, n)), 1),
            (slice(*rng.choice([None, -3, -1, 0, 1, 4], 2), rng.choice([1, 2, -1])), 1),
            (rng.integers(-n, n, [(), (2,), (3, 1)][rng.integers(3)]), 1),
            (rng.permutation(count).reshape(covered) < 2, len(covered)),
        ]
        if not any(subscript is ... for subscript in index):
            choices.append((..., None))
        subscript, taken = choices[rng.integers(len(choices))]
        index.append(subscript)
        axis += int(rng.integers(len(shape) - axis + 1)) if taken is None else taken
    return (*index, *[slice(None)] * (len(shape) - axis))


def test_random_indices(rng):
    x = sample((3, 2, 4, 3))
    indices = [random_index(rng, x.shape) for _ in range(400)]
    values = [rng.normal(size=x[index].shape) for index in indices]
    rows = "".join(
        f"x[k[{n}]]\n" + updates(f"k[{n}]", [method], [f"v[{n}]"])
        for n, method in zip(range(len(indices)), itertools.cycle(["set", *UFUNCS]))
    )
    Table(rows, {"updated": updated, "k": indices, "v": values}, x=x).check_values(INTERPRET)


def test_shifted_slices_have_the_same_size():
    v = ct.vector("v")
    assert v[1:].shape == v[:-1].shape == v[-2::-1].shape
    assert v[2:].shape == v[1:-1].shape == v[1:][:-1].shape
    assert v[::-1].shape == v.shape


def test_a_constant_mask_gives_a_static_size():
    v = ct.vector("v")
    assert v[[True, False, True]].shape == (2,)
    assert v[True].shape == (1, *v.shape)


def test_derivatives():
    table(reads(EVERY_INDEX) + updates(FEW)).check_derivatives()


def test_multiplying_by_zero_has_a_gradient():
    check_grad(
        lambda x, v: x.at[[0, 0, 0, 1]].multiply(v), [[2.0, 0.0], [3.0, 0.0, 5.0, 7.0]], order=2
    )


def test_batches():
    masked = updates("m\n:, m[0]", values=["y[0, 0]"])
    table(reads(WITHOUT_MASKS) + updates(WITHOUT_MASKS, values=["y[{}]"]) + masked).check_batches()


NAMED = """
    xp.take(x, i)
    xp.take(x, i, axis=-2)
    xp.take(x, -1, axis=0)
    xp.take_along_axis(x[0], i[None, 0], axis=1)
    xp.take_along_axis(x[:, 0, 0, None], i, axis=0)
    xp.take_along_axis(x[:2, 0], i)  ==>  np.take_along_axis(x[:2, 0], i, -1)
    xp.put_along_axis(x[0, :2], i, y[0, 0, :3], axis=1)
        ==>  updated(x[0, :2], (rows, i), "set", y[0, 0, :3])
    xp.scatter_add(x[0, :2], i, y[0, :2, :3], axis=1)
        ==>  updated(x[0, :2], (rows, i), "add", y[0, :2, :3])
    xp.gather_nd(x, xp.stack([i, i[::-1]], axis=-1))  ==>  x[i, i[::-1]]
    xp.gather_nd(x[:2], i[..., None], batch_dims=1)  ==>  x[rows, i]
    xp.dynamic_slice(x, (j[1], j[0], 0), (2, 2, x.shape[2]))  ==>  x[:2, 2:]
    xp.dynamic_slice(x, (j[0], i[0, 2], i[1, 2]), (2, 3, 1))  ==>  x[1:, 1:, 2:3]
    xp.dynamic_update_slice(x[0], y[0, :2, :2], (j[0], 9))
        ==>  updated(x[0], np.s_[2:, 3:], "set", y[0, :2, :2])
    xp.bincount(j, size=4)  ==>  np.bincount(j, minlength=4)
    xp.bincount(j, size=3, weights=x[:, 0, 0])  ==>  np.bincount(j, x[:, 0, 0])
    xp.bincount(j[:0], size=2)  ==>  np.zeros(2, "int64")
"""


def named_table():
    named = table(NAMED)
    named.names["rows"] = np.arange(2)[:, None]
    return named


def test_named_functions():
    named_table().check_values()


def test_derivatives_of_named_functions():
    named_table().check_derivatives()


def test_batches_of_named_functions():
    named_table().check_batches()


def test_nonzero(mode):
    x = ct.matrix("x")
    f = ct.function([x], list(ct.nonzero(x)), mode=mode)
    for array in (
        [[0, np.nan, -0.0], [2, 0, 1]],
        np.zeros((2, 2)),
        np.ones((3, 1)),
        np.ones((2, 0)),
    ):
        for got, want in zip(f(np.asarray(array)), np.nonzero(array), strict=True):
            assert_close(got, want)


def test_masked_elements_feed_other_functions():
    def fn(xp, x):
        chosen = x[x > 0]
        return [xp.mean(chosen), chosen[1:] * chosen[:-1], chosen[-1], chosen + (2 * x)[x > 0]]

    check(lambda x: fn(ct, x), [sample(9)], fn(np, sample(9)), static=(False,))


def test_refusals():
    rows = """
        x[2]  ==>  IndexError index: index 2 is out of range for axis 0 of float64[2, 3]
        x[0, -4]  ==>  IndexError index: index -4 is out of range for axis 1
        x[0, 0, 0]  ==>  IndexError index: too many
        x[..., 0, ...]  ==>  IndexError index: one ellipsis
        x[::0]  ==>  IndexError index: step
        x[x]  ==>  DTypeError index: float64[2, 3]
        x[x[0] > 0]  ==>  IndexError index: a mask of [3]
        x[i, i[:2]]  ==>  ShapeError index: [3] with [2]
        x.at[5].set(1)  ==>  IndexError at.set: index 5
        x.at[0].add(x)  ==>  ShapeError at.add: [2, 3] to [3]
        i.at[0].set(0.5)  ==>  DTypeError at.set: astype
        xp.take(x, x > 0)  ==>  DTypeError take: bool[2, 3]
        xp.take_along_axis(x, i)  ==>  ShapeError take_along_axis: float64[2, 3] with int64[3]
        xp.scatter_add(x, i[:, None], 1, axis=1)  ==>  ShapeError scatter_add: axis 0
        xp.gather_nd(x, i)  ==>  ShapeError gather_nd: from 1 to 2
        xp.dynamic_slice(x, (0, 0), (3, 1))  ==>  ShapeError dynamic_slice: [3, 1] does not fit
        xp.nonzero(x[0, 0])  ==>  ShapeError nonzero: float64[]
        xp.bincount(x[0], size=2)  ==>  DTypeError bincount: float64[3]
    """
    check_refusals(rows, x=sample((2, 3)), i=np.array([0, 1, 0]))


def test_refusals_at_run_time():
    rows = """
        x[2]  ==>  IndexError index: 2
        x[i]  ==>  IndexError index: 2
        x.at[:, -4].set(0)  ==>  IndexError at.set: -4
        x[i > 0]  ==>  ShapeError index: mask
        x[[False] * 3]  ==>  ShapeError index: mask
        xp.bincount(i - 1, size=3)  ==>  Error bincount: negative
    """
    check_refusals(rows, at_run_time=True, x=sample((2, 3)), i=np.array([0, 2, 0]))
