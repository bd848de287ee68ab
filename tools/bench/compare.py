"""Times each workload beside the peers that are installed, and prints a table per size.

Every measurement has a process of its own, forked from one that has only imported the packages.
docs/benchmarks.md explains the columns.
"""

import argparse
import importlib
import multiprocessing
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from chart import bars
from measuring import median_seconds, memory_watch
from systems import SYSTEMS, installed_peers
from workloads import WORKLOADS

COLUMNS = [
    "workload",
    "call µs",
    "best peer",
    "ratio",
    "limit",
    "share",
    "threads",
    "MB",
    "peer MB",
]


def isolated(job, *arguments, threads=None):
    """The job's result, or the exception that it raised."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def run():
        if threads:
            os.environ["CROTON_THREADS"] = str(threads)
        try:
            sender.send(job(*arguments))
        except Exception as error:  # A peer may lack an operation.
            sender.send(RuntimeError(f"{type(error).__name__}: {error}"))

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    sender.close()
    result = receiver.recv()
    child.join()
    return result


def measure(system, workload, arrays, seconds):
    """The time of a call, the growth of memory, and the results."""
    grown = memory_watch()
    call = SYSTEMS[system][0](workload, arrays)
    return median_seconds(call, seconds), grown(), [np.asarray(x) for x in call()]


def count_work(workload, arrays):
    """FLOPs, and the bytes of the inputs and outputs. This also fills Croton's cache."""
    function = workload.function(arrays)
    moved = sum(x.nbytes for x in (*arrays, *function(*arrays)))
    return sum(kernel.flops for kernel in function.profile(*arrays).kernels), moved


def agree(results, others):
    pairs = zip(results, others, strict=True)
    return all(np.linalg.norm(a - b) <= 2e-3 * np.linalg.norm(b) for a, b in pairs)


def row_for(name, scale, options, limit):
    """The table's cells, and the best peer's time over Croton's, if any peer ran."""
    workload = WORKLOADS[name]
    arrays = workload.arrays(scale)
    flops, moved = isolated(count_work, workload, arrays)
    job = workload, arrays, options.seconds
    time, memory, results = isolated(measure, "croton", *job)
    alone = isolated(measure, "croton", *job, threads=1)[0]
    peers = {}
    for peer in options.peers:
        outcome = isolated(measure, peer, *job)
        if isinstance(outcome, Exception):
            print(f"<!-- {peer} cannot run {name}: {str(outcome).splitlines()[0][:80]} -->")
        elif not agree(results, outcome[2]):
            raise SystemExit(f"{name}: {peer} and Croton give different results")
        else:
            peers[peer] = outcome
    per_flop = np.dtype(workload.dtype).itemsize / 4 / limit()
    least, bound = max((flops * per_flop, "FMA"), (moved / limit(moved), "memory"))
    best = min(peers, key=lambda peer: peers[peer][0], default=None)
    ratio = peers[best][0] / time if best else None
    return [
        name,
        f"{time * 1e6:,.1f}",
        *((best, f"{ratio:.2f}") if best else ("", "")),
        bound,
        f"{least / time:.0%}",
        f"{alone / time:.2f}",
        f"{memory / 1e6:.0f}",
        f"{min(outcome[1] for outcome in peers.values()) / 1e6:.0f}" if best else "",
    ], ratio


def print_row(cells):
    print(f"| {cells[0]:18}|" + "|".join(f"{cell:>10} " for cell in cells[1:]) + "|", flush=True)


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--peers", nargs="*", choices=installed_peers(), default=installed_peers())
    parser.add_argument("--scales", nargs="+", type=int, default=[1, 10], help="of the data")
    parser.add_argument("--seconds", type=float, default=0.4, help="per measurement")
    parser.add_argument("--chart", type=Path, help="an SVG file for the first scale's ratios")
    options = parser.parse_args()

    os.environ["CROTON_CACHE_DIR"] = f"{folder}/cache"
    for peer in options.peers:
        importlib.import_module(SYSTEMS[peer][1])
    source, probe = Path(__file__).with_name("limits.c"), f"{folder}/limits"
    subprocess.run(["cc", "-O3", "-march=native", "-fopenmp", source, "-o", probe], check=True)

    def limit(*size):
        return float(subprocess.check_output([probe, *map(str, size)]))

    print(f"{limit() / 1e9:.0f} GFLOP/s, and {limit(1 << 28) / 1e9:.0f} GB/s over 256 MB")
    for scale in options.scales:
        print(f"\nAt {scale} times the size:\n")
        print_row(COLUMNS)
        print("|-" * len(COLUMNS) + "|")
        ratios = {}
        for name in options.only:
            cells, ratio = row_for(name, scale, options, limit)
            print_row(cells)
            ratios |= {name: ratio} if ratio else {}
        if ratios:
            print(
                f"\nGeometric mean of the ratios: {statistics.geometric_mean(ratios.values()):.2f}"
            )
        if ratios and options.chart and scale == options.scales[0]:
            options.chart.write_text(bars(ratios, "The best peer's time over Croton's"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
