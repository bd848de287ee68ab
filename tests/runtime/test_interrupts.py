"""Ctrl-C, and the progress that a long compilation shows."""

import os
import pty
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import croton as ct


@pytest.fixture
def ctrl_c():
    """Sends SIGINT a little later. Until then, the call under test is the only thing that runs."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timers = []

    def press(delay=0.2):
        timers.append(threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)))
        timers[-1].start()

    yield press
    for timer in timers:
        timer.cancel()
        timer.join()
    signal.signal(signal.SIGINT, previous)


def by_while(w, steps):
    return ct.while_loop(lambda s: s[0] < steps, lambda s: (s[0] + 1, ct.cos(s[1])), (0, w))[1]


def nested(w, steps):
    def repeated(inner):
        return lambda v: ct.scan(lambda c, _: (inner(c), None), v, length=1000)[0]

    return ct.cond(steps > 1, lambda: repeated(repeated(repeated(repeated(ct.cos))))(w), lambda: w)


@pytest.mark.parametrize("size", [2, 500])
@pytest.mark.parametrize("loop", [by_while, nested])
def test_a_loop_stops_and_leaves_shared_values_whole(loop, size, mode, ctrl_c):
    calls, w = ct.shared(np.zeros(size)), ct.shared(np.zeros(size))
    steps = ct.scalar("steps", "int64")
    f = ct.function([steps], updates={calls: calls + 1, w: loop(w, steps)}, mode=mode).compile()
    ctrl_c(0.05)
    with pytest.raises(KeyboardInterrupt):
        f(2**62)
    assert not calls.get_value().any() and not w.get_value().any()
    f(1)
    assert_array_equal(calls.get_value(), np.ones(size))


def test_a_handler_that_does_not_raise_lets_the_call_start_again(ctrl_c):
    steps = ct.shared(2**62)
    f = ct.function([], by_while(ct.constant(0.0), steps)).compile()
    signal.signal(signal.SIGINT, lambda *_: steps.set_value(1))
    ctrl_c(0.05)
    assert f() == 1


def test_other_threads_go_on(ctrl_c):
    steps = ct.scalar("steps", "int64")
    f = ct.function([steps], by_while(ct.constant(0.0), steps)).compile()
    results = []
    thread = threading.Thread(target=lambda: results.append(f(20_000_000)))
    thread.start()
    ctrl_c(0.05)
    with pytest.raises(KeyboardInterrupt):
        f(2**62)
    thread.join()
    assert results == [pytest.approx(0.7390851332)]


def test_the_passes_stop(ctrl_c):
    x = y = ct.vector("x")
    for i in range(10_000):
        y = ct.sin(y) * (i + 0.5)
    f, entries = ct.function([x], y), ct.cache.info().entries
    ctrl_c(0.05)
    with pytest.raises(KeyboardInterrupt):
        f.compile()
    assert ct.cache.info().entries == entries


def compiler_script(folder, commands):
    (folder / "cc").write_text(f"#!/bin/sh\n{commands}\n")
    (folder / "cc").chmod(0o700)
    return str(folder / "cc")


def test_a_spawned_compiler_is_ended_with_its_children(tmp_path, monkeypatch, ctrl_c):
    os.mkfifo(pipe := tmp_path / "pipe")
    script = compiler_script(tmp_path, f"sleep 1000 > {pipe} & sleep 0.2; kill -INT $PPID; wait")
    monkeypatch.setenv("CROTON_CC", script)
    x = ct.scalar("x")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with pytest.raises(KeyboardInterrupt):
        ct.function([x], x + 1)(1.0)
    os.set_blocking(reader, True)
    assert os.read(reader, 1) == b""  # Waits for as long as the sleeper lives.
    os.close(reader)


def on_a_terminal(program, press_at=None, **environment):
    """What a Python program shows there. It gets SIGINT once it has shown `press_at`."""
    ours, theirs = pty.openpty()
    child = subprocess.Popen(
        [sys.executable, "-c", program],
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"} | environment,
    )
    os.close(theirs)
    shown = b""
    try:
        while chunk := os.read(ours, 4096):
            shown += chunk
            if press_at and press_at in shown:
                child.send_signal(signal.SIGINT)
                press_at = None
    except OSError:
        pass  # The child has closed the terminal.
    os.close(ours)
    assert child.wait() == 0, shown
    return shown.decode()


def test_progress_shows_only_on_a_terminal_and_is_erased(tmp_path):
    program = "import croton as ct; x = ct.scalar(); print(ct.function([x], x + 1)(1.0))"
    slow = {"CROTON_CC": compiler_script(tmp_path, 'sleep 1.5; exec cc "$@"')}
    quiet = subprocess.Popen(
        [sys.executable, "-c", program.replace("+ 1", "* 2")],
        env=os.environ | slow,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    shown = on_a_terminal(program, **slow)
    assert "croton: compiling for 1 s: machine code" in shown
    assert shown.endswith("\r\x1b[K2.0\r\n")
    assert quiet.communicate()[0] == b"2.0\n"


def test_machine_code_is_abandoned_and_the_process_goes_on(tmp_path):
    program = """
import signal, croton as ct
signal.signal(signal.SIGINT, signal.default_int_handler)
x = y = ct.vector("x")
try:
    for steps in 2500, 2500, 5000, 10000, 20000:  # Until it takes long enough to show.
        for i in range(steps):
            y = ct.tanh(y) * (i + 0.5) + x
        before = ct.cache.info().entries
        ct.function([x], y).compile()
except KeyboardInterrupt:
    print("entries:", ct.cache.info().entries - before, "then", ct.function([x], x + 1)([1.0]))
"""
    shown = on_a_terminal(program, b"machine code", CROTON_CACHE_DIR=str(tmp_path))
    assert "entries: 0 then [2.]" in shown


@pytest.mark.parametrize("side", [1000, None])
def test_a_long_call_stops_between_kernels(side, ctrl_c):
    calls = ct.shared(np.zeros(1))
    y = x = ct.tensor("x", (side, side))
    for _ in range(300):
        y = y @ x
    f = ct.function([x], y, updates={calls: calls + 1}).compile()
    ctrl_c(0.05)
    with pytest.raises(KeyboardInterrupt):
        f(np.eye(1000))
    assert not calls.get_value().any()
