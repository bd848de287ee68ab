"""Functions among Python's threads and reference counts."""

import gc
import itertools
import pickle
import sys
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from devices import run_python
from numpy.testing import assert_array_equal
from threads import meanwhile

import croton as ct

pytestmark = pytest.mark.threads


def lets_other_threads_run(action):
    """Whether a waiting thread runs during `action`, while Python itself switches no threads."""
    started, ran = threading.Event(), []
    thread = threading.Thread(target=lambda: ran.append(started.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread.start()
        started.set()
        action()
        return bool(ran)
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_the_gil_is_released_to_compile_and_to_run():
    x = ct.scalar("x")
    f = ct.function([x], ct.scan(lambda c, _: (ct.cos(c) + 0.123, None), x, length=5_000_000)[0])
    assert not lets_other_threads_run(lambda: sum(range(1_000_000)))
    assert lets_other_threads_run(f.compile)
    assert lets_other_threads_run(lambda: f(1.0))


def test_a_loop_releases_the_gil_however_small_its_data():
    n = ct.scalar("n", "int64")
    loop = ct.while_loop(lambda s: s[0] < n, lambda s: (s[0] + 1, ct.cos(s[1])), (0, 0.5))
    f = ct.function([n], loop[1])
    f(1)
    assert lets_other_threads_run(lambda: f(5_000_000))


def test_threads_share_functions_and_shared_values(mode):
    total, x = ct.shared(np.zeros(8)), ct.vector("x")
    # A small call keeps the GIL while it waits for the value that a large one holds without it.
    large = ct.function([x], ct.sum(ct.cos(x)), updates={total: total + 1}, mode=mode)
    small = ct.function([], [], updates={total: total + 1}, mode=mode)
    size = 200_000 if mode == "compile" else 200

    def work(worker):
        for _ in range(25):
            assert large(np.zeros(size + worker)) == size + worker
            small()
            assert np.ptp(total.get_value()) == 0

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert_array_equal(total.get_value(), 200)


def compiling_and_dropping():
    """An action that makes a new function, and one that another thread may hold or have dropped."""
    numbers = itertools.count(2)

    def action():
        x, number = ct.vector("x"), next(numbers)
        for factor in (number, number % 2 - 5):
            slope = ct.function([x], ct.grad(ct.sum(x * x) * factor, x))
            assert_array_equal(slope(np.ones(3)), 2 * factor)

    return action


def on_threads(work, count=6):
    start = threading.Barrier(count)
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda worker: (start.wait(), work(worker))[1], range(count)))


def test_threads_race_to_compile_and_call_while_others_compile(rng):
    x, weights = ct.matrix("x"), rng.integers(-3, 4, (64, 64)).astype("float64")
    f = ct.function([x], [x @ weights, ct.sum(x), x[x > 2]])
    inputs = [rng.integers(-3, 4, (rows, 64)).astype("float64") for rows in (1, 9, 200, 1500)]
    expected = [[each @ weights, each.sum(), each[each > 2]] for each in inputs]

    def work(worker):
        for turn in range(worker, worker + 40):
            for got, want in zip(f(inputs[turn % 4]), expected[turn % 4], strict=True):
                assert_array_equal(got, want)

    action = compiling_and_dropping()
    with meanwhile(action, action, f.explain):
        on_threads(work)


def test_no_update_is_lost_or_repeated():
    count, table, index = ct.shared(0), ct.shared(np.zeros(1 << 16)), ct.scalar("index", "int64")
    step = ct.function([index], [count, table[index]], updates={count: count + 1, table: table + 1})

    def work(_):
        with pytest.raises(ct.IndexError):
            step(1 << 16)
        return [tuple(map(int, step(i))) for i in range(100)]

    with meanwhile(compiling_and_dropping(), lambda: pickle.dumps(step)):
        seen = sorted(itertools.chain(*on_threads(work)))
    assert seen == [(i, i) for i in range(600)]
    assert_array_equal(table.get_value(), 600)


@pytest.mark.parametrize("writer", ["set_value", "update"])
def test_prepared_weights_are_never_stale_or_mixed(writer):
    x, w = ct.tensor("x", [None, 128]), ct.shared(np.zeros((128, 128)))
    f, ones = ct.function([x], x @ (w.T * 2) / 256), np.ones((16, 128))
    step = ct.function([], [], updates={w: w + 1})
    assert "croton_prepared_bytes[] = {-1" not in f.source()
    written = 0

    def read():
        least = written
        found = f(ones)
        assert least <= found.min() == found.max() <= written + 1

    with meanwhile(*[read] * 4, lambda: f.profile(ones), compiling_and_dropping()):
        for version in range(1, 200):
            step() if writer == "update" else w.set_value(np.full((128, 128), float(version)))
            written = version
            assert_array_equal(f(ones), version)


def test_threads_never_draw_the_same_numbers():
    f = ct.function([], ct.random.uniform([2], dtype="float64"))
    draws = on_threads(lambda _: [f() for _ in range(50)])
    assert len(np.unique(draws)) == 6 * 50 * 2


def test_python_exits_while_daemon_threads_call_and_compile():
    script = """
        import itertools, threading
        x, w = ct.vector("x"), ct.shared(0.0)
        f = ct.function([x], ct.sum(ct.cos(x)), updates={w: w + 1})
        actions = [
            lambda i: f(np.ones(1000)),
            lambda i: w.get_value(),
            lambda i: ct.function([x], ct.exp(x) * i).compile(),
        ]
        started = threading.Barrier(len(actions) + 1)

        def repeat(action):
            action(2)
            started.wait()
            for i in itertools.count(3):
                action(i)

        for action in actions:
            threading.Thread(target=repeat, args=[action], daemon=True).start()
        started.wait()
        print(f(np.zeros(1 << 20)))
    """
    assert float(run_python(script)) == 1 << 20


def test_nothing_leaks():
    x, w = ct.vector("x"), ct.shared(np.ones(3))
    f = ct.function([x], [x + 1, x.astype("bfloat16")])
    g = ct.function([x], x * 2)
    small, large, out = np.ones(3), np.ones(10_000), np.ones(6)[::2]

    def exercise():
        f(small), f(large), f(large[::2]), f(x=[1, 2]), f(x), g(small, out=out)
        w.set_value(w.get_value())
        ct.function([x], ct.scan(lambda c, row: (c + row, c), 0.0, x[1:] * x.shape[0])[1])
        for wrong in ([[small]], [None], [small, small]):
            with pytest.raises(ct.Error):
                f(*wrong)

    def measure(rounds):
        for _ in range(rounds):
            exercise()
        gc.collect()
        sys._clear_type_cache()  # It keeps the names of recent lookups alive.
        counts = [sys.getrefcount(each) for each in (small, large, out, x, f, small.dtype)]
        return tracemalloc.get_traced_memory()[0], counts

    tracemalloc.start()
    try:
        (before, counts_before), (after, counts_after) = measure(50), measure(500)
    finally:
        tracemalloc.stop()
    assert counts_after == counts_before
    assert after - before < 500 * 16


def test_graphs_keep_no_python_objects():
    def step(carry, row):
        return carry + row * values, None

    values = np.ones(2)
    result = ct.scan(step, ct.zeros(2), ct.vector("x"))[0]
    references = weakref.ref(step), weakref.ref(values)
    step = values = None
    assert [reference() for reference in references] == [None, None]
    assert result.shape == (2,)
