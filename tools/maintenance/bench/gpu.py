"""Times programs on a GPU beside PyTorch, after comparing the results.

Each row has a process. All compile at once, and then each has the machine to itself.
docs/gpu.md explains the columns.
"""

import argparse
import multiprocessing
import os
import statistics
import traceback
from collections import Counter
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import systems
import torch
from measuring import median_seconds
from networks import NETWORKS, SMALL_NETWORKS
from workloads import WORKLOADS

import croton as ct

Call = Callable[[], list[Any]]
Times = dict[str, float]

TRAININGS = NETWORKS | SMALL_NETWORKS
#: torch.compile unrolls loops, and takes many minutes over hundreds of steps.
LONG_LOOPS = {"trajectory", "volatility"}
PEERS = ["eager", "compile", "graph"]


def croton_call(name: str, scale: int) -> Call:
    if name in TRAININGS:
        arrays, f = TRAININGS[name].arrays(), TRAININGS[name].function(device="cuda")
    else:
        arrays = WORKLOADS[name].arrays(scale)
        f = WORKLOADS[name].function(arrays, device="cuda")
    f.compile()
    resident = [ct.Array(array, device="cuda") for array in arrays]
    return lambda: f(*resident)


def torch_call(name: str, scale: int, device: str, compiled: bool) -> Call:
    if name in TRAININGS:
        return TRAININGS[name].torch_step(device, compiled)
    workload = WORKLOADS[name]
    return systems.torch(workload, workload.arrays(scale), device=device, compiled=compiled)


def replayed(call: Call) -> Callable[[], None]:
    """The call as one CUDA graph, which takes all of Python and of PyTorch's dispatch out."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        call()
    return graph.replay


def require_agreement(ours: list[Any], theirs: list[Any]) -> None:
    # Not per element: rounding may put an input of relu or max_pool on the other side of a tie.
    for got, want in zip(ours, theirs, strict=True):
        error = np.linalg.norm(np.asarray(got) - want) / np.linalg.norm(want)
        assert error < 1e-2, f"the results differ from PyTorch's by {error:.1%}"


def kernel_times(call: Callable[[], object]) -> str:
    """The device's time in each kernel of one call, the longest first."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        call()
        torch.cuda.synchronize()
    counts: Counter[str] = Counter()
    times: Counter[str] = Counter()
    for event in profile.events():
        if event.device_type == torch.profiler.DeviceType.CUDA:
            counts[event.name] += 1
            times[event.name] += event.device_time
    lines = [f"{time:12.1f} µs {counts[name]:5} {name[:110]}" for name, time in times.most_common()]
    return "\n".join([f"{times.total():12.1f} µs {counts.total():5} in all", *lines[:150]])


def measure(name: str, scale: int, options: argparse.Namespace, parent: Connection) -> None:
    """Reports that it has compiled, waits for its turn, and sends the times and any details."""
    has_cuda = options.peer_device != "cpu"
    torch.backends.cudnn.allow_tf32 = False  # As in Croton.
    torch.backends.cudnn.benchmark = True
    if has_cuda:
        torch.cuda.set_stream(torch.cuda.Stream())  # The default one cannot be captured.
    ours = croton_call(name, scale)
    calls: dict[str, Any] = {"croton": ours}
    if not options.alone:
        calls["eager"] = torch_call(name, scale, options.peer_device, False)
        wanted = [result.detach().float().cpu().numpy() for result in calls["eager"]()]
        if name not in LONG_LOOPS:
            calls["compile"] = torch_call(name, scale, options.peer_device, True)
            calls["compile"]()
        torch.cuda.empty_cache()
    parent.send(None)
    parent.recv()

    def wait() -> None:
        ct.Array(0, device="cuda") if not has_cuda else torch.cuda.synchronize()

    if not options.alone:
        require_agreement(ours(), wanted)
    times = {"croton": median_seconds(ours, options.seconds, wait)}
    details = f"\n{name} at {scale}, Croton\n{kernel_times(ours)}\n" if options.kernels else ""
    del ours, calls["croton"]
    ct.function([], ct.zeros(1), device="cuda")()  # Loading a function frees idle memory.
    for peer, call in calls.items():
        times[peer] = median_seconds(call, options.seconds, wait)
    if calls and has_cuda:
        torch.cuda.empty_cache()
        fastest = calls.get("compile", calls["eager"])
        times["graph"] = median_seconds(replayed(fastest), options.seconds, wait)
        torch.cuda.empty_cache()
        if options.kernels and "compile" in calls:
            details += f"\n{name} at {scale}, torch.compile\n{kernel_times(fastest)}\n"
    parent.send((times, details))


def worker(name: str, scale: int, options: argparse.Namespace, parent: Connection) -> None:
    try:
        measure(name, scale, options, parent)
    except Exception:
        parent.send(traceback.format_exc())


def answer(child: Connection) -> Any:
    try:
        return child.recv()
    except EOFError:
        return "its process ended"


def ratio(times: Times, peers: list[str]) -> float | None:
    best = min((times[peer] for peer in peers if peer in times), default=None)
    return best / times["croton"] if best else None


def print_row(title: str, cells: list[str]) -> None:
    print(f"| {title:22}|" + "|".join(f"{cell:>11} " for cell in cells) + "|", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    everything = [*WORKLOADS, *NETWORKS]
    parser.add_argument("--only", nargs="+", choices=[*WORKLOADS, *TRAININGS], default=everything)
    parser.add_argument("--scale", type=int, default=16, help="of the workloads' data")
    parser.add_argument("--seconds", type=float, default=0.2, help="per measurement")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    parser.add_argument("--kernels", action="store_true", help="also time each kernel")
    parser.add_argument("--peer-device", default="cuda", help="cpu, for a rehearsal")
    options = parser.parse_args()

    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "4"
    children = {}
    for name in options.only:
        children[name], theirs = multiprocessing.Pipe()
        scale = 1 if name in {*LONG_LOOPS, *TRAININGS, "tiny"} else options.scale
        multiprocessing.get_context("fork").Process(
            target=worker, args=(name, scale, options, theirs)
        ).start()
        theirs.close()
    failures = {name: answer(child) for name, child in children.items()}

    print_row("µs", ["Croton", *PEERS, "to compile", "to best"])
    print("|-" * 7 + "|")
    ratios: dict[str, list[float]] = {"torch.compile": [], "the best": []}
    details = ""
    for name, child in children.items():
        if not failures[name]:
            child.send(None)
            outcome = answer(child)
            failures[name] = outcome if isinstance(outcome, str) else None
            answer(child)  # Until its memory is free.
        if failures[name]:
            print_row(name, ["failed"])
            details += f"\n{name} failed: {failures[name]}\n"
            continue
        times, more = outcome
        details += more
        cells = [f"{times[key] * 1e6:,.1f}" if key in times else "" for key in ("croton", *PEERS)]
        for values, peers in zip(ratios.values(), (["compile"], PEERS), strict=True):
            value = ratio(times, peers)
            cells.append(f"{value:.2f}" if value else "")
            values += [value] if value else []
        print_row(name, cells)
    for title, values in ratios.items():
        if values:
            print(f"\nGeometric mean against {title}: {statistics.geometric_mean(values):.2f}")
    print(details)
    return int(any(failures.values()))


if __name__ == "__main__":
    raise SystemExit(main())
