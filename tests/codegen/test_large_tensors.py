"""Tensors of more than 2^31 and 2^32 elements.

An input is zeros but for a few marks, so it takes no memory and its results are known. The tests
whose results are large as well need --full, and up to 9 GB.
"""

import numpy as np
import pytest
from helpers import evaluate
from numpy.testing import assert_array_equal

import croton as ct

COLUMNS = 65_539
ROWS = {"past 2^31": 32_771, "past 2^32": 65_541}


class Marked:
    """A matrix whose marks lie at its ends and on both sides of each power of two."""

    def __init__(self, rows, static, dtype="int8"):
        self.static, self.matrix = static, np.zeros((rows, COLUMNS), dtype)
        self.flat = self.matrix.reshape(-1)
        places = [0, 77, 2**31 - 1, 2**31, 2**31 + 9, 2**32 - 1, 2**32, 2**32 + 5]
        self.places = np.array([*(p for p in places if p < self.flat.size), self.flat.size - 2])
        self.values = np.arange(1, len(self.places) + 1, dtype=dtype)
        self.rows, self.columns = np.divmod(self.places, COLUMNS)
        self.flat[self.places] = self.values

    def run(self, fn, *arrays):
        return evaluate(fn, *arrays, mode="compile", static=self.static)

    def sums(self, axis, weights=1):
        kept = self.columns if axis == 0 else self.rows
        return np.bincount(kept, self.values * weights, self.matrix.shape[1 - axis])


@pytest.fixture(params=[True, False], ids=["static", "run-time"])
def static(request):
    return request.param


@pytest.fixture(params=[pytest.param("past 2^31", marks=pytest.mark.full), "past 2^32"])
def big(request, static):
    return Marked(ROWS[request.param], static)


def assert_holds(array, places, values, elsewhere=0):
    flat = array.reshape(-1)
    assert_array_equal(flat[places], values)
    flat[places] = elsewhere
    assert flat.min() == flat.max() == elsewhere


def test_slices_and_gathers(big):
    def picks(x, m, places, rows, columns):
        return {
            "tail": x[-5:],
            "stride": x[2**31 - 1 :: 2**31],
            "backwards": x[:: -(2**30 + 1)],
            "take": x[places],
            "from the end": x[places - x.shape[0]],
            "rows": m[rows],
            "pairs": m[rows, columns],
            "column": m[:, -2],
            "transposed": m.T[columns, rows],
            "reshaped": m.reshape(-1)[places],
            "narrow indices": m[rows.astype("int32"), columns.astype("int32")],
        }

    arrays = big.flat, big.matrix, big.places, big.rows, big.columns
    expected = picks(*arrays)
    for name, got in big.run(picks, *arrays).items():
        assert_array_equal(got, expected[name], name)


def test_an_index_is_checked_in_all_its_bits(big):
    x, index = (
        ct.tensor("x", [big.flat.size if big.static else None], "int8"),
        ct.scalar("i", "int64"),
    )
    f = ct.function([x, index], x[index])
    assert f(big.flat, big.flat.size - 2) == big.values[-1]
    for wrong in (big.flat.size, 2**33, -big.flat.size - 1):
        with pytest.raises(ct.IndexError, match=str(wrong)):
            f(big.flat, wrong)


def test_a_sum_and_the_place_of_the_maximum(big):
    total, place = big.run(lambda x: [ct.sum(x, dtype="int8"), ct.argmax(x)], big.flat)
    assert (total, place) == (big.values.sum(), big.places[-1])


@pytest.mark.full
def test_reductions_along_axes(big):
    def reductions(m):
        return [ct.sum(m, 0), ct.sum(m, 1), ct.argmax(m, 0), ct.argmin(-m, 1), ct.sum(m == 0)]

    down, across, row, column, zeros = big.run(reductions, big.matrix)
    assert_array_equal(down, big.sums(0))
    assert_array_equal(across, big.sums(1))
    assert_array_equal(row[big.columns], big.matrix[:, big.columns].argmax(0))
    assert_array_equal(column[big.rows], big.matrix[big.rows].argmax(1))
    assert zeros == big.flat.size - len(big.places)


@pytest.mark.full
def test_broadcasts_and_ranges_that_are_never_stored(big):
    rows, columns = (np.arange(n) for n in big.matrix.shape)
    count = big.flat.size

    def totals(x, rows, columns):
        table = rows[:, None] * COLUMNS + columns
        steps = ct.arange(x.shape[0])
        return [ct.max(table), ct.sum(table & 1), ct.sum(steps * x), ct.max(steps)]

    got = big.run(totals, big.flat, rows, columns)
    assert got == [count - 1, count // 2, big.places @ big.values, count - 1]


@pytest.mark.full
def test_maps(big):
    assert_holds(big.run(lambda x: x * 3 + 1, big.flat), big.places, big.values * 3 + 1, 1)
    assert_holds(big.run(ct.flip, big.flat), big.flat.size - 1 - big.places, big.values)
    joined = big.run(lambda x: ct.concat([x[:3], x, x[-3:]]), big.flat)
    assert_holds(joined, [0, *(big.places + 3), -2], [1, *big.values, big.values[-1]])


@pytest.mark.full
def test_scatters(big):
    moved = big.run(lambda x, i, v: x.at[i].add(v), big.flat, big.places, big.values)
    assert_holds(moved, big.places, 2 * big.values)
    del moved
    arrays = big.matrix, big.rows, big.columns, -big.values
    assert_holds(big.run(lambda m, i, j, v: m.at[i, j].set(v), *arrays), big.places, -big.values)


@pytest.mark.full
def test_a_transpose(big):
    places = big.columns * len(big.matrix) + big.rows
    assert_holds(big.run(lambda m: m.T, big.matrix), places, big.values)


@pytest.mark.full
def test_cumulative_sums(big):
    sums = big.run(lambda x: ct.cumsum(x, dtype="int8"), big.flat)
    for run, total in zip(np.split(sums, big.places[1:]), np.cumsum(big.values), strict=True):
        assert run.min() == run.max() == total
    del sums, run
    down = big.run(lambda m: ct.cumsum(m, 0, dtype="int8"), big.matrix)
    assert_array_equal(down[:, big.columns], np.cumsum(big.matrix[:, big.columns], 0))
    down[:, big.columns] = 0
    assert not down.any()


@pytest.mark.full
@pytest.mark.parametrize(("size", "dtype"), [("past 2^31", "float32"), ("past 2^32", "int8")])
def test_products_of_a_large_matrix(static, size, dtype):
    big = Marked(ROWS[size], static, dtype)
    left, right = ((np.arange(n * 5).reshape(n, 5) % 3).astype(dtype) for n in big.matrix.shape)
    got = big.run(lambda m, a, b: [m @ b[:, 0], m @ b, a.T @ m], big.matrix, left, right)
    assert_array_equal(got[0], got[1][:, 0])
    assert_array_equal(got[1].T, [big.sums(1, weights) for weights in right[big.columns].T])
    assert_array_equal(got[2], [big.sums(0, weights) for weights in left[big.rows].T])


@pytest.mark.full
@pytest.mark.parametrize(("size", "dtype"), [("past 2^31", "float32"), ("past 2^32", "int8")])
def test_a_large_product(static, size, dtype):
    big = Marked(ROWS[size], static, dtype)
    marks = np.arange(len(big.places))
    left, right = (np.zeros((n, len(marks)), dtype) for n in big.matrix.shape)
    left[big.rows, marks], right[big.columns, marks] = big.values, 1
    assert_holds(big.run(lambda a, b: a @ b.T, left, right), big.places, big.values)
