"""Sorting, selecting and compacting long rows, bit for bit against NumPy's stable sort."""

import devices
import emitted
import numpy as np
import pytest
from helpers import check, check_grad, check_vmap, evaluate

import croton as ct

pytestmark = pytest.mark.skipif(devices.is_gpu(), reason="test_gpu_routines.py has the GPU's sizes")

#: Around each size of network, and long enough for sampled pivots and for threads.
LENGTHS = [*range(1, 20), 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257, 700, 9001, 70001]


def awkward_values(dtype):
    if dtype.kind != "f":
        return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1], dtype)
    info = np.finfo(dtype)
    values = np.array([0, np.nan, np.nan, np.inf, info.max, info.smallest_subnormal], dtype)
    values.view(f"u{dtype.itemsize}")[2] += 5  # Another NaN, whose place shows stability.
    return np.concatenate([values, -values])


def hard_rows(rng, dtype, length):
    dtype = np.dtype(dtype)
    bits = rng.integers(0, 256, length * dtype.itemsize, "uint8").view(dtype)
    spread = rng.normal(size=length).astype(dtype) if dtype.kind == "f" else bits
    rising = np.sort(spread)
    awkward = rng.choice(awkward_values(dtype), length)
    # These differ only in their last bits, while a few others stretch the range.
    close = np.ones(length, dtype).view(f"u{dtype.itemsize}") + rng.integers(0, 99, length, "uint8")
    return np.stack(
        [
            spread,
            awkward,
            np.where(rng.random(length) < 0.05, awkward, close.view(dtype)),
            rising,
            rising[::-1],
            np.concatenate([rising[::2], rising[1::2][::-1]]),
            np.resize(spread[:8], length),
            np.full(length, spread[0]),
        ]
    )


def stable_order(rows, descending):
    if not descending:
        return np.argsort(rows, kind="stable")
    return rows.shape[-1] - 1 - np.argsort(rows[..., ::-1], kind="stable")[..., ::-1]


def orderings(x, k):
    tops = [ct.top_k(x, k, largest=largest).indices for largest in (False, True)]
    return [f(x, descending=d) for f in (ct.argsort, ct.sort) for d in (False, True)] + tops


def expected_orderings(rows, k):
    orders = [stable_order(rows, descending) for descending in (False, True)]
    values = [np.take_along_axis(rows, order, -1) for order in orders]
    return orders + values + [order[..., :k] for order in orders]


def assert_same_bits(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        assert result.dtype == wanted.dtype
        unsigned = f"u{wanted.itemsize}"
        np.testing.assert_array_equal(result.view(unsigned), wanted.view(unsigned))


@pytest.mark.parametrize(
    ("dtype", "lanes"),
    [("float32", 8), ("float64", 8), ("float32", 16), ("uint64", 4), ("int8", 8), ("uint32", 1)],
)
def test_every_length_and_pattern(rng, monkeypatch, dtype, lanes):
    monkeypatch.setenv("CROTON_LANES", str(lanes))
    x = ct.matrix("x", dtype)
    f = ct.function([x], orderings(x, 1))
    for length in LENGTHS:
        rows = hard_rows(rng, dtype, length)
        expected = expected_orderings(rows, 1)
        assert_same_bits(f(rows), expected)
        for i in range(3):  # The threads share a row that is alone.
            assert_same_bits(f(rows[i : i + 1]), [each[i : i + 1] for each in expected])


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "uint8", "int64", "uint64"])
@pytest.mark.parametrize(("length", "k"), [(13, 3), (40, 10), (700, 5), (5000, 300)])
def test_interpreted(rng, dtype, length, k):
    rows = hard_rows(rng, dtype, length)
    assert_same_bits(evaluate(lambda x: orderings(x, k), rows), expected_orderings(rows, k))


def test_top_k_of_rows_of_any_length(rng):
    x = ct.matrix("x", "float32")
    f = ct.function([x], [ct.top_k(x, k).indices for k in (7, 16)])
    for length in [n for n in LENGTHS if n >= 16]:
        rows = hard_rows(rng, "float32", length)
        assert_same_bits(f(rows), [stable_order(rows, True)[:, :k] for k in (7, 16)])


@pytest.mark.parametrize("dtype", ["float64", "int32"])
def test_quantiles_select_what_sorting_gives(rng, dtype):
    x, q = ct.matrix("x", dtype), ct.vector("q")
    f = ct.function([x, q], ct.quantile(x, q, axis=1, method="lower"))
    for length, count in [(5, 2), (300, 1), (300, 70), (9001, 5), (70001, 2)]:
        rows, shares = hard_rows(rng, dtype, length), rng.random(count)
        expected = np.quantile(rows, shares, axis=1, method="lower")
        np.testing.assert_array_equal(f(rows, shares), expected)
        np.testing.assert_array_equal(f(rows[:1], shares), expected[:, :1])


def test_quantiles_are_batched_by_their_shares(rng):
    check_vmap(
        lambda x, q: ct.quantile(x, q, axis=1),
        [rng.normal(size=(3, 9)), rng.random((4, 2))],
        in_axes=(None, 0),
        modes=("interpret",),
    )
    check_grad(lambda x: ct.median(x) ** 2, [rng.normal(size=200)], modes=("interpret",))


def test_searching_many_values(rng):
    table, values = np.sort(hard_rows(rng, "float32", 333)[2]), hard_rows(rng, "float32", 1001)
    sides = ("left", "right")
    expected = [np.searchsorted(table, values, side) for side in sides]
    check(lambda t, v: [ct.searchsorted(t, v, side) for side in sides], [table, values], expected)


def test_nonzero_at_every_density(rng, mode):
    x = ct.vector("x", "bool")
    f = ct.function([x], ct.flatnonzero(x), mode=mode)
    for length in (0, 63, 64, 65, 128, 9001):
        for density in (0, 0.003, 0.05, 0.5, 0.97, 1):
            mask = rng.random(length) < density
            np.testing.assert_array_equal(f(mask), np.flatnonzero(mask))


@pytest.mark.parametrize("dtypes", [("int64", "int64"), ("uint64", "uint64"), ("int16", "uint8")])
def test_isin_by_table_and_by_search(rng, dtypes):
    inputs = [ct.vector(name, dtype) for name, dtype in zip("xc", dtypes, strict=True)]
    f = ct.function(inputs, ct.isin(*inputs))
    near = rng.integers(-50, 50, 300)
    x = np.concatenate([near.astype(dtypes[0]), awkward_values(np.dtype(dtypes[0]))])
    extremes = awkward_values(np.dtype(dtypes[1]))
    for candidates in (near[:0], near[:9], abs(near[:9]), extremes, extremes[:1], extremes[1:2]):
        given = candidates.astype(dtypes[1])
        np.testing.assert_array_equal(
            f(x, given), [value in given.tolist() for value in x.tolist()]
        )


#: The two instructions of AVX-512 that partitioning needs, as Intel's manual defines them.
AVX512_MODEL = """
typedef int parts __attribute__((vector_size(64)));
static unsigned differing(parts a, parts b) {
  unsigned mask = 0;
  for (int i = 0; i < 16; ++i) mask |= (unsigned)(a[i] != b[i]) << i;
  return mask;
}
static parts compressed(parts from, parts to, unsigned mask) {
  for (int i = 0, count = 0; i < 16; ++i) if (mask >> i & 1) to[count++] = from[i];
  return to;
}
#define __builtin_ia32_cmpd512_mask(a, b, relation, mask) differing(a, b)
#define __builtin_ia32_compresssi512_mask compressed
"""
#: The compiler, its flags, and an edit of the emitted text.
BUILDS = {
    "portable": ("tcc", [], ("", "")),
    "vectors": ("gcc", ["-O1", *emitted.SANITIZERS], ("", "")),
    # No input is at hand that defeats the samples, so this one does without them.
    "halving": ("tcc", [], ("whole.patience += 2", "whole.patience = 0")),
    "AVX-512": (
        "clang",
        ["-O0", "-DCT_LANES=16", "-w", "-include", "avx512.h"],
        ("CT_LANES == 16 && defined(__AVX512F__)\n#define ARRANGES", "1\n#define ARRANGES"),
    ),
}


@pytest.mark.parametrize("build", BUILDS)
def test_emitted(rng, tmp_path, build):
    compiler, flags, (old, new) = BUILDS[build]
    rows = hard_rows(rng, "float32", 9001)
    x = ct.tensor("x", rows.shape, "float32")
    expected = [*expected_orderings(rows, 20), np.flatnonzero(rows > 1)]
    f = ct.function([x], [*orderings(x, 20), ct.flatnonzero(x > 1)], mode="interpret")
    emitted.write_driver(tmp_path, f, [rows], expected)
    text = (tmp_path / "model.c").read_text()
    assert old in text
    (tmp_path / "model.c").write_text(text.replace(old, new))
    (tmp_path / "avx512.h").write_text(AVX512_MODEL)
    assert_same_bits(emitted.driver_results(tmp_path, compiler, expected * 2, *flags), expected * 2)
