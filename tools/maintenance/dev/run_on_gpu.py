#!/usr/bin/env python3
"""Tests and times the wheel beside this file on a GPU. docs/gpu.md describes the stages.

It needs NumPy, SciPy, mpmath and pytest with xdist and timeout, and PyTorch for the benchmark.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

BUNDLE = Path(__file__).resolve().parent
CORES = len(os.sched_getaffinity(0))
PYTEST = [sys.executable, "-m", "pytest", "-q", "-rfEs", "-p", "no:cacheprovider", "--hardware"]
ON_GPU = [*PYTEST, "--device", "cuda"]
OWN_KERNELS = ["tests/codegen/gpu/test_gpu_kernels.py", "tests/codegen/gpu/test_gpu_routines.py"]


class Job(NamedTuple):
    title: str
    command: list[str]


class Outcome(NamedTuple):
    title: str
    verdict: str
    seconds: float
    output: str


def smoke(extra: list[str]) -> Iterator[Job]:
    """One small check of each mechanism, each in its own process."""
    listing = [*ON_GPU, "--collect-only", "tests/runtime/gpu/test_gpu_smoke.py", *extra]
    for line in subprocess.check_output(listing, text=True).splitlines():
        if "::" in line:
            yield Job(line.split("::test_")[1], [*ON_GPU, line])


def tests(extra: list[str]) -> Iterator[Job]:
    """The tests of the GPU's runtime, kernels and libraries, and of every operation."""
    parallel = ["-n", str(CORES), "--dist", "worksteal", "--max-worker-restart", "50"]
    options = [*parallel, "--timeout", "200", "--durations", "10", *shared_cache(), *extra]
    yield Job("tests", [*ON_GPU, *options, *Path("tests.txt").read_text().split()])
    yield Job("emitted CUDA", [*PYTEST, "tests/compiler/test_gpu_ahead.py", "-k", "as_its_header"])


def sanitizer(extra: list[str]) -> Iterator[Job]:
    """A sample under compute-sanitizer: bad addresses, races in shared memory, and barriers."""
    program = shutil.which("compute-sanitizer") or "/usr/local/cuda/bin/compute-sanitizer"
    checked = [program, "--error-exitcode", "9", "--report-api-errors", "no", "--print-limit", "20"]
    # The libraries' kernels are NVIDIA's to check, and take long.
    checked += ["--target-processes", "all", "--kernel-name", "kns=ct_kernel"]
    operations = [name for name in Path("tests.txt").read_text().split() if "_gpu" not in name]
    for title, tool, sample in [
        ("memcheck of kernels", "memcheck", OWN_KERNELS),
        ("memcheck of operations", "memcheck", ["--one-in", "16", *operations]),
        ("racecheck", "racecheck", ["--one-in", "3", *OWN_KERNELS]),
        ("synccheck", "synccheck", ["--one-in", "3", *OWN_KERNELS]),
    ]:
        options = ["-n", str(max(CORES // 4, 1)), *shared_cache(), *sample, *extra]
        yield Job(title, [*checked, "--tool", tool, *ON_GPU, *options])


def benchmark(extra: list[str]) -> Iterator[Job]:
    """Typical programs beside PyTorch and torch.compile."""
    yield Job("benchmark", [sys.executable, "-u", "tools/maintenance/bench/gpu.py", *extra])


STAGES: dict[str, Callable[[list[str]], Iterator[Job]]] = {
    stage.__name__: stage for stage in (smoke, tests, sanitizer, benchmark)
}


def shared_cache() -> list[str]:
    return ["--compiled-in", os.environ["CROTON_CACHE_DIR"]]


def run(job: Job, deadline: float) -> Outcome:
    start = time.monotonic()
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            process = subprocess.Popen(job.command, stdout=log, stderr=log, start_new_session=True)
        except OSError as error:
            return Outcome(job.title, "FAILED", 0, str(error))
        try:
            verdict = "FAILED" if process.wait(deadline - start) else "passed"
        except subprocess.TimeoutExpired:
            verdict = "OUT OF TIME"
            stop(process)
        log.seek(0)
        return Outcome(job.title, verdict, time.monotonic() - start, log.read())


def stop(process: subprocess.Popen[bytes]) -> None:
    """An interrupt first, after which pytest still reports what it has found."""
    process.send_signal(signal.SIGINT)
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)


def install(folder: Path) -> None:
    (wheel,) = BUNDLE.glob("croton-*.whl")
    zipfile.ZipFile(wheel).extractall(folder)
    os.environ["PYTHONPATH"] = str(folder)


def examine_machine() -> str:
    """What `croton doctor` says. Ends the program if there is no GPU."""
    doctor = [sys.executable, "-m", "croton", "doctor"]
    said = subprocess.run(doctor, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if "\ncuda:0: " not in said.stdout:
        sys.exit(f"{said.stdout}\nrun: Croton finds no GPU here, so nothing was tested.")
    return said.stdout


def summary(outcomes: Sequence[Outcome]) -> str:
    return "".join(f"{o.verdict:12}{o.seconds:6.1f} s  {o.title}\n" for o in outcomes)


def main(site: Path) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="What follows -- goes to pytest or to the benchmark."
    )
    parser.add_argument("stage", choices=STAGES)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="for STAGE.txt")
    parser.add_argument("--minutes", type=float, default=8, help="after which the stage stops")
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    options = parser.parse_args(words[:end])
    deadline = time.monotonic() + 60 * options.minutes
    report = options.folder.resolve() / f"{options.stage}.txt"
    report.parent.mkdir(parents=True, exist_ok=True)

    os.chdir(BUNDLE)
    os.environ.setdefault("CROTON_CACHE_DIR", str(BUNDLE / "cache"))
    install(site)
    machine = examine_machine()
    with ThreadPoolExecutor(CORES) as pool:
        jobs = STAGES[options.stage](words[end + 1 :])
        outcomes = list(pool.map(lambda job: run(job, deadline), jobs))
    details = "".join(f"\n==== {o.title}: {o.verdict}\n{o.output}" for o in outcomes)
    report.write_text(f"{machine}\n{summary(outcomes)}{details}")
    print(f"{summary(outcomes)}The report is {report}")
    return 0 if outcomes and all(o.verdict == "passed" for o in outcomes) else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))
