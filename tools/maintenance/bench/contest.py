"""Races Croton, from an empty cache, against the best of some peers, and checks its results."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from markdown_table import figure, ratio
from processes import Launcher
from racing import Entrant, Figures, Race, SetUp, race
from systems import load_croton
from workloads import Arrays

TOLERANCE = 1e-4
#: For results in bfloat16 or int8, against those in float32.
NARROW_TOLERANCE = 2e-2
#: The entrant that runs a second program of Croton's, and is no peer.
VARIANT = "Croton's variant"
#: The titles of `Outcome.cells`.
COLUMNS = ["Call ms", "Ratio", "MB", "Peer MB"]


class Outcome(NamedTuple):
    croton: Figures
    peers: dict[str, Figures]
    results: Arrays
    #: The results of the first peer.
    expected: Arrays
    race: Race

    def variant_over_croton(self) -> float:
        return self.race.figures[VARIANT].call / self.croton.call

    def fastest_peer(self) -> str:
        return min(self.peers, key=lambda name: self.peers[name].call)

    def call_ratio(self) -> float:
        return self.peers[self.fastest_peer()].call / self.croton.call

    def cells(self) -> list[str]:
        sizes = self.croton.memory, min(peer.memory for peer in self.peers.values())
        megabytes = (f"{size / 1e6:,.0f}" for size in sizes)
        return [figure(self.croton.call * 1e3), ratio(self.call_ratio()), *megabytes]


def outcome_of(title: str, finished: Race, reference: str) -> Outcome:
    """Only Croton and the peer that gives the expected results have to finish."""
    figures, results, failures = finished
    for system, reason in failures.items():
        print(f"{title}: {system} failed: {reason}", file=sys.stderr)
    if failures.keys() & {"Croton", VARIANT, reference}:
        sys.exit(1)
    peers = {name: theirs for name, theirs in figures.items() if name not in ("Croton", VARIANT)}
    return Outcome(figures["Croton"], peers, results["Croton"], results[reference], finished)


def checked_error(
    title: str, results: Arrays, expected: Arrays, tolerance: float = TOLERANCE
) -> float:
    """The largest norm of a result's difference, over that of the expected result."""
    errors = []
    for ours, theirs in zip(results, expected, strict=True):
        if ours.shape != theirs.shape:
            sys.exit(f"{title}: a result has the shape {ours.shape}, and not {theirs.shape}")
        difference = np.linalg.norm(np.subtract(ours, theirs, dtype=float))
        errors.append(float(difference / (np.linalg.norm(theirs.astype(float)) or 1)))
    if not all(error <= tolerance for error in errors):
        sys.exit(f"{title}: the results differ from the peer's by {errors}")
    return max(errors)


class Contest(Protocol):
    def __call__(
        self, title: str, croton: SetUp, peers: Mapping[str, SetUp], variant: SetUp | None = None
    ) -> Outcome: ...


@contextmanager
def contest_with(
    loaders: Mapping[str, Callable[[], object]], seconds: float, threads: int | None = None
) -> Iterator[Contest]:
    """A loader imports its peer, once for all rows. These peers have no cache."""
    with ExitStack() as stack:
        cache = Path(stack.enter_context(tempfile.TemporaryDirectory()), "cache")
        for_croton = stack.enter_context(Launcher(partial(load_croton, cache, threads)))
        launchers = {name: stack.enter_context(Launcher(load)) for name, load in loaders.items()}

        def contest(
            title: str, croton: SetUp, peers: Mapping[str, SetUp], variant: SetUp | None = None
        ) -> Outcome:
            shutil.rmtree(cache, ignore_errors=True)
            entrants = {"Croton": Entrant(for_croton, croton)}
            if variant:
                entrants[VARIANT] = Entrant(for_croton, variant, has_cache=False)
            for name, set_up in peers.items():
                entrants[name] = Entrant(launchers[name], set_up, has_cache=False)
            return outcome_of(title, race(entrants, seconds), reference=next(iter(peers)))

        yield contest
