"""Weights that a function only reads: their preparation, and that each is held once."""

import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import devices
import numpy as np
import pytest
from emitted import driver_results, write_driver
from helpers import assert_close, compiled_and_checked, with_gradients

import croton as ct


@pytest.mark.parametrize(
    ("dtype", "columns"), [("float32", 96), ("float32", 1000), ("float64", 272)]
)
def test_read_only_weights_are_prepared_until_they_change(rng, dtype, columns):
    w = ct.shared(rng.normal(size=(columns, 350)).astype(dtype))
    x = ct.tensor("x", shape=("rows", 350), dtype=dtype)
    f, double = ct.function([x], x @ ct.tanh(w).T), ct.function([], [], updates={w: 2 * w})
    assert f.explain().count("\nonce, ") == 1
    assert "ct_tanh" not in f.source()
    for rows, change in (1, double), (13, lambda: w.set_value(-w.get_value())), (40, double):
        values = rng.normal(size=(rows, 350)).astype(dtype)
        for _ in range(2):
            wanted = values @ np.tanh(w.get_value()).T
            assert_close(f(values), wanted, rtol=0, atol=2000 * np.finfo(dtype).eps)
            change()


def prepared_copies(f):
    return len(set(re.findall(r"prepared\d+", f.explain())))


def test_products_with_one_matrix_share_its_panels(rng):
    def layers(h, w):
        for _ in range(5):
            h = ct.tanh(h @ w)
        return h @ w.T

    x, w = rng.normal(size=(3, 8, 64)), rng.normal(size=(64, 64)) / 8
    f = compiled_and_checked(lambda x: [layers(x, ct.shared(w))], x)
    assert prepared_copies(f) == 2
    f = compiled_and_checked(lambda x, w: ct.scan(lambda h, y: (layers(h, w), y), x[0], x), x, w)
    assert f.report.workspace_bytes() < 4 * w.nbytes


def test_a_broadcast_matrix_is_not_copied(rng):
    w = ct.broadcast_to(ct.shared(rng.normal(size=(64, 64))), (50, 64, 64))
    f = compiled_and_checked(lambda x: [x @ w], rng.normal(size=(50, 4, 64)))
    assert prepared_copies(f) == 0


def test_a_memory_limit_rules_out_prepared_weights(rng):
    w, x = ct.shared(rng.normal(size=(512, 512))), ct.tensor("x", shape=("rows", 512))
    plain, limited = (ct.function([x], x @ ct.tanh(w), memory_limit=n) for n in (None, 2**24))
    assert plain.report.workspace_bytes(rows=4) < 2**21 <= limited.report.workspace_bytes(rows=4)


def test_a_loop_reads_no_matrix_before_its_index_is_checked():
    w, xs = ct.tensor("w", shape=("count", 64, 64)), ct.tensor("xs", shape=("steps", 8, 64))
    f = ct.function([w, xs], ct.scan(lambda h, x: (h @ w[10**7] + x, x), ct.ones((8, 64)), xs)[0])
    with pytest.raises(ct.IndexError):
        f(np.ones((1, 64, 64)), np.ones((2, 8, 64)))


def test_a_loop_packs_its_matrix_once(rng):
    def cost(w, xs):
        states = ct.scan(lambda h, x: (ct.tanh(h @ w + x),) * 2, xs[0], xs)[1]
        return ct.sum(states * states)

    arrays = rng.normal(size=(48, 48)) / 7, rng.normal(size=(5, 7, 48))
    steps = compiled_and_checked(with_gradients(cost), *arrays).explain()
    assert steps.count("\n  kernel over [6, 48, 8]: ") == 2  # For w, and for its transpose.


VIEWS = {
    "plain": ((70, 45), lambda w: w),
    "transposed": ((45, 70), lambda w: w.T),
    "batched": ((2, 70, 45), lambda w: w),
    "merged": ((45, 7, 10), lambda w: w.reshape((45, 70)).T),
    "merged after a permutation": ((10, 45, 7), lambda w: w.mT.reshape((70, 45))),
    "sliced": ((70, 90), lambda w: w[:, 20:65]),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("view", VIEWS)
def test_a_packed_weight_serves_every_other_use(rng, view, dtype):
    shape, seen = VIEWS[view]
    values, data = rng.normal(size=shape).astype(dtype), rng.normal(size=(2, 9, 70)).astype(dtype)
    w, x = ct.shared(values), ct.tensor("x", (2, "rows", 70), dtype)
    f = ct.function([x], x @ seen(w))
    assert prepared_copies(f) == 1

    def assert_holds(wanted):
        for function in f, f, pickle.loads(pickle.dumps(f)):
            assert_close(function(data), data @ seen(wanted), atol=1e-4)
            np.testing.assert_array_equal(w.get_value(), wanted)

    assert_holds(values)
    assert f.profile(data).kernels
    np.testing.assert_array_equal(ct.function([], w + 0)(), values)
    assert_holds(values)
    ct.function([], [], updates={w: 2 * w})()
    assert_holds(2 * values)


def test_a_packed_weight_can_be_set_or_updated_at_once(rng):
    values, data = rng.normal(size=(64, 64)), rng.normal(size=(3, 64))
    for change in (
        lambda w: w.set_value(-values),
        lambda w: ct.function([], [], updates={w: -w})(),
    ):
        w, x = ct.shared(values), ct.tensor("x", data.shape)
        f = ct.function([x], x @ w)
        assert_close(f(data), data @ values, atol=1e-12)
        change(w)
        assert_close(f(data), -data @ values, atol=1e-12)


def test_a_packed_weight_outlives_its_function(rng):
    values = rng.normal(size=(64, 300))
    w, x = ct.shared(values), ct.tensor("x", (3, 64))
    ct.function([x], x @ w)(np.ones(x.shape))
    np.testing.assert_array_equal(w.get_value(), values)


def test_threads_pack_and_read_one_weight_together(rng):
    values, data = rng.normal(size=(200, 200)), rng.normal(size=(5, 200))
    x = ct.tensor("x", data.shape)
    for _ in range(10):
        w = ct.shared(values)
        pairs = [(x @ w, data @ values), (x @ w.T, data @ values.T), (x + w[:5], data + values[:5])]
        calls = [(ct.function([x], y), wanted) for y, wanted in pairs]
        with ThreadPoolExecutor(6) as pool:
            for got, wanted in pool.map(lambda call: (call[0](data), call[1]), 4 * calls):
                assert_close(got, wanted, atol=1e-11)


def tied_embeddings(table):
    w, tokens = ct.shared(table, name="w"), ct.tensor("tokens", ("length",), "int64")
    return ct.function([tokens], ct.tanh(w[tokens]) @ w.T)


def test_tied_embeddings_are_gathered_from_their_panels(rng):
    table, tokens = rng.normal(size=(203, 40)).astype("float32"), np.array([0, 202, -1, 17, 16])
    f = tied_embeddings(table)
    assert_close(f(tokens), np.tanh(table[tokens]) @ table.T, atol=1e-4)
    assert not re.search(r"\bw\b", f.explain().split("kernels:")[1])
    with pytest.raises(ct.IndexError):
        f([203])


HELD = """
import numpy as np, croton as ct
def megabytes():
    line = next(line for line in open("/proc/self/status") if "RssAnon" in line)
    return int(line.split()[1]) / 1024
x = ct.tensor("x", ("rows", 1024), "float32")
weights = [ct.shared(np.full((1024, 1024), 1 / 1024, "float32")) for _ in range(24)]
functions = [ct.function([x], sum(change(x) @ w for w in weights)) for change in (ct.tanh, ct.sin)]
for f in functions:
    f.compile()
before = megabytes()
for f in functions:
    f(np.ones((2, 1024), "float32"))
print(megabytes() - before)
"""


def test_two_functions_hold_their_weights_once():
    assert float(devices.run_python(HELD)) < 96 / 4


def test_emitted_code_holds_only_prepared_weights(rng, tmp_path):
    table, tokens = rng.normal(size=(203, 64)).astype("float32"), np.array([5, 202, 0])
    f = tied_embeddings(table)
    expected = [np.tanh(table[tokens]) @ table.T]
    write_driver(tmp_path, f, [tokens], expected)
    assert_close(driver_results(tmp_path, "sanitized", 2 * expected)[0], expected[0], atol=1e-4)
    f.emit(tmp_path / "apart", name="model", separate_weights=True)
    assert (tmp_path / "apart/model.weights").stat().st_size < 1.1 * table.nbytes


@pytest.mark.parametrize("columns", [100, 9000])
def test_emitted_code_does_not_repeat_work_on_weights(rng, tmp_path, columns):
    values, x = rng.normal(size=(64, columns)), ct.tensor("x", (3, 64))
    ct.function([x], x @ ct.tanh(ct.shared(values))).emit(tmp_path, name="m", separate_weights=True)
    assert "tanh" not in (tmp_path / "m.c").read_text()
    stored = np.fromfile(tmp_path / "m.weights")[8:]
    assert_close(np.sort(stored[stored != 0]), np.sort(np.tanh(values).ravel()))
