"""Times several systems on one program. They take turns, so that the machine's drift cancels."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from measuring import memory_watch, turn_seconds, wait_until_idle
from numpy.typing import NDArray
from processes import Launcher, WorkerError

Call = Callable[[], Any]
#: Makes the inputs, which is not timed, and gives what builds the call, which is.
SetUp = Callable[[], Callable[[], Call]]

TURNS = 5


class Entrant(NamedTuple):
    launcher: Launcher
    set_up: SetUp
    #: Whether a second process starts sooner than the first.
    has_cache: bool = True


class Figures(NamedTuple):
    #: Seconds from the graph to the first result, in the first process and in the second.
    cold: float
    warm: float
    #: Seconds.
    call: float
    #: Bytes of growth in the second process.
    memory: int


class Race(NamedTuple):
    figures: dict[str, Figures]
    results: dict[str, list[NDArray[Any]]]
    #: Why each of the other entrants has no figures.
    failures: dict[str, str]


def compete(set_up: SetUp, seconds: float) -> Iterator[Any]:
    """Yields the time to the first result, then that of each turn, then memory and the results."""
    build = set_up()
    grown, start = memory_watch(), time.perf_counter()
    call = build()
    call()
    elapsed = time.perf_counter() - start
    for _ in range(TURNS):
        wait_until_idle()
        yield elapsed
        elapsed = turn_seconds(call, seconds / TURNS)
    wait_until_idle()
    yield elapsed
    yield grown(), [np.asarray(result) for result in call()]


def race(entrants: dict[str, Entrant], seconds: float, timeout: float | None = None) -> Race:
    """Each entrant is called for about `seconds`, and has `timeout` to give its first result."""
    outcome = Race({}, {}, {})
    with ExitStack() as workers:
        starts, askers = {}, {}
        for name, (launcher, set_up, has_cache) in entrants.items():
            job = partial(compete, set_up, seconds)
            try:
                with ExitStack() as attempt:
                    cold = launcher.run(job, timeout) if has_cache else None
                    ask = attempt.enter_context(launcher.worker(job, timeout))
                    warm = ask()
                    workers.push(attempt.pop_all())
            except WorkerError as error:
                outcome.failures[name] = str(error)
            else:
                starts[name], askers[name] = (cold or warm, warm), ask
        turns = [{name: ask() for name, ask in askers.items()} for _ in range(TURNS)]
        for name, ask in askers.items():
            memory, outcome.results[name] = ask()
            call = statistics.median(turn[name] for turn in turns)
            outcome.figures[name] = Figures(*starts[name], call, memory)
    return outcome
