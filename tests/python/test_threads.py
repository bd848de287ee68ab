"""Functions among Python's threads, forks and reference counts."""

import gc
import multiprocessing
import sys
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import croton as ct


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


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_calls_and_compiles():
    x = ct.vector("x")
    f, values = ct.function([x], ct.sum(ct.exp(x))), np.zeros(1 << 20)

    def work():
        assert f(values) == values.size
        assert ct.function([x], ct.sum(x + 3))(values) == 3 * values.size

    assert f(values) == values.size
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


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
