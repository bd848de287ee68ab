"""Loops on vectors of bytes, and loops that gather or scatter, at lengths that leave tails."""

import numpy as np
import pytest
from helpers import check

import croton as ct


def narrow_results(xp, a, b, flag):
    return {
        "sum": a + b,
        "choice": xp.where((a < b) | flag, a, b),
        "by a constant": a // 7 + a % 5,
        "quotient": a // b,
        "remainders": xp.fmod(a, b) - a % b,
        "power": a ** (b & 7),
        "columns": xp.max(a, axis=0),
        "rows": xp.min(b, axis=1),
        "any column": xp.any(a > 120, axis=0),
    }


@pytest.mark.parametrize("dtype", ["int8", "uint16"])
def test_narrow_integers(rng, dtype):
    limits = np.iinfo(dtype)
    a, b = rng.integers(limits.min, limits.max, (2, 19, 147), dtype, endpoint=True)
    arrays = [a, b, np.array(False)]
    with np.errstate(all="ignore"):
        expected = narrow_results(np, *arrays)
    check(lambda *xs: narrow_results(ct, *xs), arrays, expected, modes=["compile"])


def test_gathers_and_scatters(rng):
    table = rng.normal(size=(41, 3)).astype("float32")
    index = rng.integers(-41, 41, 75)
    weights = rng.normal(size=75).astype("float32")
    sums = np.zeros(41)
    np.add.at(sums, index, np.tanh(weights))

    def results(table, index, weights):
        return [
            table[index, 1],
            ct.exp(table[:, 2][index]) * weights,
            ct.where((table[:, 0] > 0)[index], weights, 0),
            ct.zeros(41, "float32").at[index].add(ct.tanh(weights)),
        ]

    expected = [
        table[index, 1],
        np.exp(table[index, 2]) * weights,
        np.where(table[index, 0] > 0, weights, 0),
        sums.astype("float32"),
    ]
    check(results, [table, index, weights], expected, atol=1e-5, modes=["compile"])


def test_a_slice_from_a_run_time_start_moves_whole_vectors(rng):
    x, start = ct.tensor("x", (50, 90)), ct.scalar("start", "int64")
    block = ct.dynamic_slice(x, [start, start + 3], (20, 45))
    f = ct.function([x, start], [block, ct.dynamic_update_slice(x, -block, [start + 1, start])])
    assert "ct_gather" not in f.source() and "lane]" not in f.source()
    values = rng.normal(size=(50, 90))
    updated = values.copy()
    updated[8:28, 7:52] = -values[7:27, 10:55]
    for got, wanted in zip(f(values, 7), [values[7:27, 10:55], updated], strict=True):
        np.testing.assert_array_equal(got, wanted)
