"""Products with random operands, epilogues, layouts and sizes, on each matrix unit."""

import devices
import numpy as np
import pytest
from emitted import driver_results, write_driver
from random_products import assert_near, random_case

import croton as ct

# Vectors of any width run on any machine, so each row of the table of units can be tried here.
UNITS = {
    "AVX-512": ["-DCT_LANES=16"],
    "AVX2": ["-DCT_LANES=8"],
    "NEON": ["-DCT_LANES=4", "-DCT_TILE_ROWS=6", "-DCT_TILE_VECTORS=4"],
    "SSE2": ["-DCT_LANES=4"],
    "Portable C": ["-DCT_LANES=1"],
}


def interpreted(case):
    return case.function(mode="interpret")(*case.arguments)


@pytest.mark.parametrize("seed", range(80))
def test_compiled_products_equal_the_interpreter(seed):
    case = random_case(seed)
    assert_near(case.function()(*case.arguments), interpreted(case), case.dtype)


@pytest.mark.parametrize("lanes", [1, 4, 16])
@pytest.mark.parametrize("seed", range(100, 108))
def test_other_widths_equal_it_too(seed, lanes, monkeypatch):
    monkeypatch.setenv("CROTON_LANES", str(lanes))
    case = random_case(seed + 10 * lanes)
    assert_near(case.function()(*case.arguments), interpreted(case), case.dtype)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("compiler", ["gcc", "sanitized"])
def test_emitted_products_on_each_unit(unit, compiler, tmp_path):
    case = random_case(1000 + 2 * list(UNITS).index(unit) + (compiler == "gcc"))
    expected = interpreted(case)
    write_driver(tmp_path, case.function(), case.arguments, expected)
    results = driver_results(tmp_path, compiler, 2 * expected, *UNITS[unit])
    assert_near(results, 2 * expected, case.dtype)


def test_the_table_has_no_other_units():
    x = ct.tensor("x", (32, 32), "float32")
    source = ct.function([x], x @ x).source()
    assert source.count("#define CT_TILE_ROWS") == len(UNITS)
    assert all(f"/* {unit} */" in source for unit in UNITS)


BITS = """
import hashlib, numpy as np, croton as ct
rng = np.random.default_rng(0)
arrays = [rng.normal(size=(3, 600, 450)).astype("float32") for _ in range(2)]
a, b = (ct.tensor(name, (3, None, 450), "float32") for name in "ab")
y = ct.nn.scaled_dot_product_attention(a[..., :16], b[..., :16], b[..., 16:32], is_causal=True)
f = ct.function([a, b], [ct.tanh(a @ b.mT), a[0].T @ a[1], y, *ct.grad(ct.sum(y * y), [a, b])])
print(hashlib.sha256(b"".join(result.tobytes() for result in f(*arrays))).hexdigest())
"""


def test_the_bits_do_not_depend_on_the_threads():
    assert len({devices.run_python(BITS, CROTON_THREADS=str(n)) for n in (1, 2, 7)}) == 1


@pytest.mark.parametrize("lanes", [4, 8, 16])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_row_has_the_same_bits_alone_and_among_others(rng, lanes, dtype, monkeypatch):
    monkeypatch.setenv("CROTON_LANES", str(lanes))
    rows, weights = (rng.normal(size=shape).astype(dtype) for shape in [(17, 500), (500, 333)])
    x = ct.tensor("x", ("rows", 500), dtype)
    f = ct.function([x], x @ ct.shared(weights))
    assert_near([f(rows)], [rows @ weights], dtype)
    for count in range(1, 17):
        np.testing.assert_array_equal(f(rows[:count]), f(rows)[:count])


def test_repeated_rows_and_columns_are_multiplied_once(rng):
    a, b = ct.tensor("a", (40, 30)), ct.tensor("b", (30, 50))
    columns, rows = ct.broadcast_to(b[:, :1], (30, 50)), ct.broadcast_to(a[0], (40, 30))
    f = ct.function([a, b], [a @ columns, rows @ b, a @ ct.ones((30, 50))])
    assert "contract" not in f.explain()
    x, y = rng.normal(size=a.shape), rng.normal(size=b.shape)
    expected = [x @ y[:, [0] * 50], x[[0] * 40] @ y, x @ np.ones((30, 50))]
    assert_near(f(x, y), expected, "float64")


@pytest.mark.parametrize("columns", [3, 16, 21])
def test_a_wide_operand_times_repeated_columns(rng, columns):
    a, b = ct.tensor("a", ("rows", 500)), ct.tensor("b", (500, 1))
    repeated = ct.broadcast_to(b, (500, columns))
    f = ct.function([a, b], [a @ repeated, repeated.T @ a.T, a @ ct.ones((500, columns))])
    x, y = rng.normal(size=(40, 500)), rng.normal(size=(500, 1))
    sums = (x @ y).repeat(columns, 1)
    assert_near(f(x, y), [sums, sums.T, x @ np.ones((500, columns))], "float64")


def test_rows_that_lie_whole_pages_apart(rng):
    a, b = ct.tensor("a", (150, 512)), ct.tensor("b", (512, 270))
    arguments = [rng.normal(size=x.shape) for x in (a, b)]
    assert_near([ct.function([a, b], a @ b)(*arguments)], [np.matmul(*arguments)], "float64")


@pytest.mark.parametrize("empty", ["rows", "depth", "columns"])
def test_empty_products(empty):
    a = ct.tensor("a", ("rows", "depth"), "float32")
    b = ct.tensor("b", ("columns", "depth"), "float32")
    outputs = [a @ b.T, (a * 2) @ (b * 3).T + 1, ct.softmax(a[None] @ b.T[None]) @ b[None]]
    sizes = {"rows": 20, "depth": 30, "columns": 40, empty: 0}
    arguments = [np.ones((sizes[side], sizes["depth"]), "float32") for side in ("rows", "columns")]
    expected = ct.function([a, b], outputs, mode="interpret")(*arguments)
    assert_near(ct.function([a, b], outputs)(*arguments), expected, "float32")


@pytest.mark.parametrize("columns", [5, 40])
def test_a_masked_zero_beats_infinity_in_every_tile(rng, columns):
    values = rng.normal(size=(500, 21))
    values[::7] = np.inf
    x, w = ct.tensor("x", values.shape), ct.tensor("w", (21, columns))
    cost = ct.sum(ct.where(ct.isfinite(x[:, :1]), x @ w, 0))
    slope = ct.function([x, w], ct.grad(cost, w))(values, np.ones((21, columns)))
    expected = values[np.isfinite(values[:, 0])].sum(0)
    np.testing.assert_allclose(slope, np.tile(expected[:, None], columns), rtol=1e-12)
