"""Forked children, whatever the parent's other threads were doing."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from devices import run_python
from threads import meanwhile

import croton as ct

pytestmark = [pytest.mark.threads, pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")]


def in_a_child(work):
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(120)
    status = child.exitcode
    child.kill()
    assert status == 0, "the child hangs" if status is None else f"the child ended with {status}"


def sum_with(offset):
    x = ct.vector("x")
    return ct.function([x], ct.sum(x + offset))(np.zeros(1 << 18)) / (1 << 18)


def test_a_child_calls_and_compiles():
    x = ct.vector("x")
    f, values = ct.function([x], ct.sum(ct.exp(x))), np.zeros(1 << 20)

    def work():
        assert f(values) == values.size
        assert sum_with(3) == 3

    assert f(values) == values.size
    in_a_child(work)


def test_a_child_finds_shared_values_whole_and_free():
    a, b = (ct.shared(np.zeros(1 << 17)) for _ in range(2))
    step = ct.function([], [], updates={a: a + 1, b: b - 1})
    spread = ct.function([], ct.max(ct.abs(a + b)) + ct.max(a) - ct.min(a))
    loader = ct.data.Loader([np.ones((4096, 64))], 1024)

    def work():
        assert spread() == 0
        a.set_value(-b.get_value())
        step()
        assert spread() == 0
        assert np.all(next(iter(loader))[0] == 1)

    work()
    with meanwhile(step, spread, a.get_value, lambda: list(loader)):
        for _ in range(20):
            in_a_child(work)


def test_a_child_compiles_although_the_parent_was_compiling():
    offsets = iter(range(100, 1 << 30))

    def work():
        offset = next(offsets)
        assert sum_with(offset) == offset

    with meanwhile(work, work):
        for _ in range(3):
            in_a_child(work)


def test_a_fork_in_the_midst_of_the_first_compilation(tmp_path):
    """That is when tables are made, and the thread pool and the compiler are started."""
    script = """
        import os, threading
        x = ct.vector("x")
        f = ct.function([x], ct.sum(ct.exp(x) * 1))
        first = threading.Thread(target=f.compile)
        go, children = os.pipe(), []
        first.start()
        while first.is_alive() and len(children) < 6:
            if (child := os.fork()) == 0:
                __import__("signal").alarm(120)
                os.read(go[0], 1)
                os._exit(0 if f(np.zeros(5)) == 5 else 1)
            children.append(child)
        first.join()
        os.write(go[1], bytes(len(children)))
        print(max(os.waitpid(child, 0)[1] for child in children or [os.fork() or os._exit(0)]))
    """
    assert run_python(script, CROTON_CACHE_DIR=tmp_path) == "0"


def test_a_childs_updates_are_its_own():
    count = ct.shared(0)
    step = ct.function([], count, updates={count: count + 1})

    def work():
        assert [step(), step()] == [1, 2]

    step()
    in_a_child(work)
    assert count.get_value() == 1


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_pool_of_processes_is_sent_a_function(method):
    x, w = ct.vector("x"), ct.shared(2.0)
    f = ct.function([x], ct.sum(x * w))
    inputs = [np.full(1 << 16, float(i)) for i in range(4)]
    assert f(inputs[1]) == 2 << 16
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        assert list(pool.map(f, inputs, timeout=120)) == [2 * each.sum() for each in inputs]
