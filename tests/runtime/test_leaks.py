"""What a process holds stays flat, however many calls and functions come and go.

Each workload runs in a new process. --full makes it long, and -s prints the growth.
"""

import ctypes
import gc
import json
import os
from pathlib import Path

import numpy as np
import pytest
from devices import run_python

import croton as ct

pytestmark = pytest.mark.unsanitized(
    "sanitizers have allocators of their own, which keep what is freed"
)


class HeapFigures(ctypes.Structure):
    """The C library's `struct mallinfo2`."""

    _fields_ = [
        (name, ctypes.c_size_t)
        for name in ["a", "b", "c", "d", "mapped", "e", "f", "in_use", "g", "h"]
    ]


def holdings():
    gc.collect()
    read_heap = ctypes.CDLL(None).mallinfo2
    read_heap.restype = HeapFigures
    heap, process = read_heap(), Path("/proc/self")
    return {
        "resident": int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE"),
        "allocated": heap.in_use + heap.mapped,
        "mappings": len((process / "maps").read_text().splitlines()),
        "descriptors": len(os.listdir(process / "fd")),
        "threads": len(os.listdir(process / "task")),
    }


def calls():
    """Ten calls a step, one of each kind."""
    x, index = ct.vector("x"), ct.scalar("index", "int64")
    count, weights = ct.shared(0.0), ct.shared(np.eye(64))
    f = ct.function([x], [x + 1, ct.sum(x)], updates={count: count + 1})
    prepared = ct.function([x], ct.tanh(x.reshape(-1, 64) @ (weights * 2)))
    measured = ct.function([x], x[x > 0])
    interpreted = ct.function([x], x * 2, mode="interpret")
    failing = ct.function([x, index], x[index])
    values, eye, out = np.ones(1 << 15), np.eye(64), np.empty((4, 64))

    def step(i):
        f(values[:3]), f(values[: i % 5000]), f(values), f(values[:20:2]), f(x=[1, 2])
        if i % 16 == 0:
            weights.set_value(eye)
        prepared(values[:256]), prepared(values[:256], out=out)
        measured(values[: i % 7]), interpreted(values[:3])
        with pytest.raises(ct.IndexError):
            failing(values, -100_000 - i)

    return step


def functions(distinct):
    """A function a step, with a shared value and a constant of its own."""

    def step(i):
        x, w = ct.vector("x"), ct.shared(np.ones(1000))
        cost = ct.sum(w * x * np.full(1000, 2.0)) * (i % distinct + 2)
        f = ct.function([x], cost, updates={w: w - ct.grad(cost, w)})
        assert f(np.ones(1000)) == 2000 * (i % distinct + 2)

    return step


WORKLOADS = {
    "calls": calls,
    "compiled functions": lambda: functions(distinct=1 << 30),
    "cached functions": lambda: functions(distinct=3),
}


def print_growth(workload, warming, steps):
    step = WORKLOADS[workload]()
    for i in range(warming):
        step(i)
    before = holdings()
    for i in range(warming, warming + steps):
        step(i)
    print(json.dumps({name: value - before[name] for name, value in holdings().items()}))


@pytest.mark.parametrize(
    ("workload", "warming", "quick", "full"),
    [
        ("calls", 5000, 10_000, 100_000),
        ("compiled functions", 10, 30, 3000),
        ("cached functions", 100, 1000, 20_000),
    ],
)
def test_nothing_grows(pytestconfig, tmp_path, workload, warming, quick, full):
    steps = full if pytestconfig.getoption("full") else quick
    script = f"import test_leaks; test_leaks.print_growth({workload!r}, {warming}, {steps})"
    growth = json.loads(run_python(script, CROTON_CACHE_DIR=tmp_path))
    print(f"\n{steps} steps of {workload}: {growth}")
    # The same bounds hold for any number of steps.
    assert growth["descriptors"] == growth["threads"] == 0
    assert growth["mappings"] <= 16
    assert growth["allocated"] < 64 << 10
    assert growth["resident"] < 8 << 20
