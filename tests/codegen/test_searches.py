"""Reductions that stop early or count on masks, with the deciding element in all kinds of place."""

import numpy as np
import pytest
from emitted import driver_results, write_driver
from helpers import inputs_like

import croton as ct

# Enough for many tasks, with a part of a vector left over.
LONG = 300_007
PLACES = [0, 1, 31, 32, 127, 128, 1023, 1024, 65_536, 150_001, LONG - 1025, LONG - 2, LONG - 1]


def searches(xp, x, axis):
    return [
        xp.any(x, axis=axis),
        xp.any(x > 0, axis=axis),
        xp.all(x == 0, axis=axis),
        xp.count_nonzero(x, axis=axis),
        xp.argmax(x, axis=axis),
        xp.argmin(x == 0, axis=axis),
        xp.max(x, axis=axis),
    ]


def compiled_apart(x, axis, static):
    """Apart, since one loop over several results stops only once all are settled."""
    [given] = inputs_like([x], static)
    functions = [ct.function([given], result) for result in searches(ct, given, axis)]
    together = ct.function([given], searches(ct, given, axis)[:3])
    return lambda x: [f(x) for f in functions] + together(x)


def assert_finds(f, x, axis):
    expected = searches(np, x, axis)
    for i, (got, wanted) in enumerate(zip(f(x), expected + expected[:3], strict=True)):
        np.testing.assert_array_equal(got, wanted, err_msg=f"result {i}", strict=True)


@pytest.mark.threads
@pytest.mark.parametrize(("dtype", "static"), [("bool", True), ("int16", False), ("float32", True)])
def test_one_long_axis(rng, dtype, static):
    x = np.zeros(LONG, dtype)
    f = compiled_apart(x, None, static)
    assert_finds(f, x, None)
    for place in PLACES:
        x[:] = 0
        x[place] = 1
        assert_finds(f, x, None)
        # Later tasks find theirs first, and every lane's tally fills up.
        x[place:] = 1
        assert_finds(f, x, None)
        if dtype == "float32":
            x[rng.integers(place, LONG, 3)] = np.nan
            assert_finds(f, x, None)


@pytest.mark.parametrize(("dtype", "static"), [("int8", False), ("float64", True)])
def test_rows(dtype, static):
    # The first match is on the diagonal. Every other row has more, and the last has none.
    rows, columns = np.indices((302, 301))
    x = ((columns == rows) | ((columns > rows) & (rows % 2 == 0))).astype(dtype)
    f = compiled_apart(x, 1, static)
    assert_finds(f, x, 1)
    for width in [] if static else [1, 31, 32, 33, 128]:
        assert_finds(f, x[:, :width].copy(), 1)


def test_loops_that_cannot_be_merged_all_stop():
    a, b = ct.vector("a", "int32"), ct.vector("b", "int32")
    pairs = a[:, None] == b
    f, count = ct.function([a, b], ct.any(pairs)), ct.function([a, b], ct.count_nonzero(pairs))
    evens = np.arange(0, 2000, 2, dtype="int32")
    for shared in [-1, 0, 998, 1998]:
        odds = np.append(evens[:300] + 1, np.int32(shared))
        assert f(evens, odds) == count(evens, odds) == (shared >= 0)
    assert not f(evens[:0], evens) and not f(evens, evens[:0])


def test_a_fallback_below_some_indices_is_no_search():
    x = ct.tensor("x", (500,), "bool")
    f = ct.function([x], ct.min(ct.where(x, ct.arange(500), 7)))
    for mask in [np.arange(500) == 3, np.arange(500) == 300, np.arange(500) < 0]:
        assert f(mask) == np.where(mask, np.arange(500), 7).min()


def test_what_is_stored_beside_a_search_is_complete(rng):
    x = rng.normal(size=5000)
    [given] = inputs_like([x])
    doubled, found = ct.function([given], [given * 2, ct.any(given * 2 > 0)])(x)
    np.testing.assert_array_equal(doubled, x * 2)
    assert found


@pytest.mark.parametrize("compiler", ["gcc", "tcc"])
def test_emitted(compiler, tmp_path):
    x = (np.arange(LONG) > 200_000).astype("int8")
    [given] = inputs_like([x], static=False)
    expected = [np.asarray(result) for result in searches(np, x, None)]
    write_driver(tmp_path, ct.function([given], searches(ct, given, None)), [x], expected)
    for got, wanted in zip(
        driver_results(tmp_path, compiler, expected * 2), expected * 2, strict=True
    ):
        np.testing.assert_array_equal(got, wanted)
