"""A size that overflows, or memory that runs out, is an error that changes no shared value."""

import contextlib
import functools
import multiprocessing
import os
import pickle
import resource
from pathlib import Path

import numpy as np
import pytest
from devices import run_python
from numpy.testing import assert_array_equal

import croton as ct

MB = 1 << 20
REFUSED = 3
# Sizes for which a matrix is too large for: any machine, a count of bytes, a count of elements.
HUGE = [1 << 24, 1 << 29, 1 << 31, 1 << 32, 3_037_000_500, 1 << 40]
TOO_LARGE = (ct.ShapeError, MemoryError)


def outer(n):
    return ct.arange(n, dtype="float64")[:, None] * ct.arange(n, dtype="float64")


SQUARES = {
    "output": outer,
    "workspace": lambda n: ct.sum(ct.sort(outer(n))[0]),
    "product": lambda n: ct.sum(outer(n) @ outer(n)),
    "stacked by a loop": lambda n: ct.scan(lambda c, _: (c + 1, c), ct.zeros(n), length=n)[1],
    "padding": lambda n: ct.pad(ct.ones((1, 1)), n),
    "measured": lambda n: ct.nonzero(outer(n))[0],
}


@pytest.mark.parametrize("make", SQUARES.values(), ids=SQUARES)
def test_run_time_sizes_that_overflow(make, mode):
    x, count = ct.matrix("x"), ct.shared(0)
    f = ct.function([x], make(x.shape[0]), updates={count: count + 1}, mode=mode)
    # The interpreter fills a range before it meets the matrix.
    for n in HUGE if mode == "compile" else [1 << 20, 1 << 58]:
        with pytest.raises(TOO_LARGE, match=r"test_exhaustion.py:\d+: "):
            f(np.empty((n, 0)))
    assert count.get_value() == 0
    f(np.empty((2, 0)))
    assert count.get_value() == 1


@pytest.mark.parametrize("n", [1 << 24, 1 << 29, 1 << 32, 1 << 62])
@pytest.mark.parametrize("make", SQUARES.values(), ids=SQUARES)
def test_static_sizes_that_overflow(make, n):
    with pytest.raises(TOO_LARGE):
        ct.function([], make(n))()


def test_views_too_large_to_copy():
    view, x = np.broadcast_to(1.0, (1 << 29, 1 << 29)), ct.matrix("x")
    for action in (ct.shared, ct.constant, ct.function([x], x[0, 0], mode="interpret")):
        with pytest.raises(MemoryError, match="allocate"):
            action(view)


@contextlib.contextmanager
def room_for(room):
    """Lets the address space grow by so many bytes."""
    with pytest.raises(ct.MemoryError):  # This makes Croton give up the blocks that it keeps.
        ct.function([], ct.zeros(1 << 55), mode="interpret")()
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def in_a_new_process(test):
    @functools.wraps(test)
    def launch(**arguments):
        call = f"{test.__name__}.__wrapped__(**{arguments!r})"
        run_python(f"import test_exhaustion; test_exhaustion.{call}", CROTON_THREADS=4)

    return pytest.mark.unsanitized("sanitizers need terabytes of address space")(launch)


@in_a_new_process
def test_a_call_with_no_room():
    x, w = ct.vector("x"), ct.shared(np.zeros(4))
    values = np.ones(8 * MB)
    needs = {"output": x + w[0], "workspace": ct.median(x), "measured": x[x > 0]}
    for mode in ("compile", "interpret", "check"):
        for output in needs.values():
            f = ct.function([x], output, updates={w: w + 1}, mode=mode)
            f(values[:3])
            before = w.get_value()
            with room_for(16 * MB), pytest.raises(MemoryError):
                f(values)
            assert_array_equal(w.get_value(), before)
            f(values[:3])
            assert_array_equal(w.get_value(), before + 1)


@in_a_new_process
def test_room_for_a_call_but_not_for_its_measured_output():
    x, count = ct.vector("x"), ct.shared(0)
    f, values = ct.function([x], x[x > 0], updates={count: count + 1}), np.ones(8 * MB)
    f(values[:3])
    for room in range(32 * MB, 1024 * MB, 32 * MB):
        with contextlib.suppress(ct.MemoryError), room_for(room):
            f(values)
            break
        assert count.get_value() == 1, room
    assert count.get_value() == 2


@in_a_new_process
def test_no_room_for_weights():
    values, x = np.ones((2048, 4096)), ct.matrix("x")
    w, count, ones = ct.shared(values), ct.shared(0), np.ones((8, 2048))
    prepared = ct.function([x], x @ (w * 2), updates={count: count + 1})
    prepared.compile()
    actions = [
        lambda: prepared(ones),
        lambda: ct.shared(values),
        lambda: x + values,
        lambda: w.set_value(np.broadcast_to(np.float32(3), values.shape)),
        w.get_value,
        lambda: pickle.dumps(prepared),
    ]
    for action in actions:
        with room_for(16 * MB), pytest.raises(MemoryError):
            action()
    assert count.get_value() == 0
    assert_array_equal(prepared(ones), 4096)


@in_a_new_process
def test_no_room_for_a_graph():
    x = ct.vector("x")
    with room_for(8 * MB), pytest.raises(MemoryError):
        for _ in range(10_000_000):
            x = ct.sin(x) + x
    del x


@in_a_new_process
def test_threads_that_cannot_start():
    x = ct.vector("x")
    f, values = ct.function([x], ct.sum(x + 1)), np.ones(MB)
    loader = ct.data.Loader([np.arange(4)], 2, shuffle=False)
    f.compile()
    threads = len(os.listdir("/proc/self/task"))
    with room_for(MB):
        assert f(values) == 2 * MB
        assert [batch.tolist() for (batch,) in loader] == [[0, 1], [2, 3]]
    # One may have found the stack that the linker's thread left.
    assert len(os.listdir("/proc/self/task")) <= threads + 1


def attempt_to_compile(room):
    """Ends with 0 if it did compile, and with REFUSED after an error that it recovered from."""
    x = ct.matrix("x")
    f = ct.function([x], [ct.sum(ct.tanh(x) + room), ct.softmax(x)])
    try:
        with room_for(room):
            f.compile()
        status = 0
    except MemoryError:
        status = REFUSED
    assert f(np.zeros((1, 1)))[0] == room
    os._exit(status)


@in_a_new_process
def test_no_room_to_compile():
    ct.function([], ct.shared(1.0) + os.getpid())()  # The compiler is loaded and has its threads.
    outcomes = []
    for room in (0, 1, 4, 16, 64, 72, 80, 256):
        context = multiprocessing.get_context("fork")
        child = context.Process(target=attempt_to_compile, args=[room * MB], daemon=True)
        child.start()
        child.join(120)
        outcomes.append(child.exitcode)
    assert set(outcomes) == {0, REFUSED}, outcomes
