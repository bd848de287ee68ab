"""Times each workload beside the peers: one call, and cold and warm starts.

docs/benchmarks.md explains the method and the columns.
"""

import argparse
import pickle
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from chart import bars
from comparison_tables import Row, print_calls, print_failures, print_starts_and_resources
from machine_limits import MachineLimits
from processes import Launcher
from racing import Call, Entrant, race
from systems import CROTON, CROTON_ON_ONE_THREAD, PEERS
from workloads import WORKLOADS, Arrays

SYSTEMS = {"croton": CROTON, "one-thread": CROTON_ON_ONE_THREAD} | PEERS


def set_up(system: str, name: str, scale: int) -> Callable[[], Call]:
    if start := SYSTEMS[system].start:
        start()
    return partial(SYSTEMS[system].build, WORKLOADS[name], WORKLOADS[name].arrays(scale))


def count_work(name: str, scale: int) -> Iterator[tuple[float, int, int]]:
    """FLOPs, the bytes of one number, and the bytes of the inputs and outputs."""
    arrays = WORKLOADS[name].arrays(scale)
    function = WORKLOADS[name].function(arrays)
    moved = sum(x.nbytes for x in (*arrays, *function(*arrays)))
    flops = sum(kernel.flops for kernel in function.profile(*arrays).kernels)
    yield flops, np.dtype(WORKLOADS[name].dtype).itemsize, moved


def agree(results: Arrays, others: Arrays) -> bool:
    return len(results) == len(others) and all(
        a.shape == b.shape and np.linalg.norm(a - b) <= 2e-3 * np.linalg.norm(b)
        for a, b in zip(results, others, strict=True)
    )


def measure(
    name: str, launchers: dict[str, Launcher], limits: MachineLimits, options: argparse.Namespace
) -> Row:
    # This comes first, so that no cold start includes reading Croton's compiler from the disk.
    work = launchers["croton"].run(partial(count_work, name, options.scale))
    entrants = {}
    for system, launcher in launchers.items():
        if not SYSTEMS[system].keeps_cache:
            shutil.rmtree(options.folder / system, ignore_errors=True)
        job = partial(set_up, system, name, options.scale)
        entrants[system] = Entrant(launcher, job, SYSTEMS[system].compiles)
    figures, results, failures = race(entrants, options.seconds, options.timeout)
    for system in failures.keys() - PEERS.keys():
        sys.exit(f"{name}: {SYSTEMS[system].title} failed: {failures[system]}")
    for system, theirs in results.items():
        if not agree(results["croton"], theirs):
            sys.exit(f"{name}: {SYSTEMS[system].title} and Croton give different results")
    ours, alone = figures.pop("croton"), figures.pop("one-thread")
    return Row(ours, figures, failures, alone.call, *limits.least_seconds(*work))


def measure_all(options: argparse.Namespace, limits: MachineLimits) -> dict[str, Row]:
    """Rows that the folder already has from the same options are not measured again."""
    settings = "-".join([str(options.scale), str(options.seconds), *sorted(options.peers)])
    files = {name: options.folder / f"{name}-{settings}.pickle" for name in options.only}
    if missing := [name for name, file in files.items() if not file.exists()]:
        with ExitStack() as stack:
            launchers = {
                system: stack.enter_context(
                    Launcher(partial(SYSTEMS[system].load, options.folder / system))
                )
                for system in ("croton", "one-thread", *options.peers)
            }
            for name in missing:
                print(f"Measuring {name}", file=sys.stderr, flush=True)
                files[name].write_bytes(pickle.dumps(measure(name, launchers, limits, options)))
    return {name: pickle.loads(file.read_bytes()) for name, file in files.items()}


def main(scratch: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--scale", type=int, default=1, help="multiplies the amount of data")
    parser.add_argument("--seconds", type=float, default=0.4, help="of calls, for each system")
    parser.add_argument("--timeout", type=float, default=90, help="seconds for a first result")
    parser.add_argument("--folder", type=Path, default=scratch, help="keeps rows, to resume a run")
    parser.add_argument("--chart", type=Path, help="an SVG file for the ratios of one call")
    options = parser.parse_args()
    options.folder = options.folder.resolve()
    options.folder.mkdir(parents=True, exist_ok=True)

    limits = MachineLimits(scratch)
    rows = measure_all(options, limits)
    flops, bandwidth = limits.flops(), limits.bandwidth(1 << 28)
    print(
        f"The machine does {flops / 1e9:.0f} GFLOP/s, and {bandwidth / 1e9:.0f} GB/s from memory."
    )
    print_calls(rows)
    print_starts_and_resources(rows)
    print_failures(rows)
    ratios = {name: ratio for name, row in rows.items() if (ratio := row.best_ratio("call"))}
    if options.chart and ratios:
        options.chart.write_text(bars(ratios, "One call: the best peer's time over Croton's"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
