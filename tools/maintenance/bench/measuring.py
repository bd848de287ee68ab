"""Timing a call, and reading a process's memory."""

import ctypes
import statistics
import time
from collections.abc import Callable
from pathlib import Path


def batch_seconds(
    call: Callable[[], object], count: int, wait: Callable[[], object] = lambda: None
) -> float:
    """The time per call of a batch that ends with one wait for the device."""
    start = time.perf_counter()
    for _ in range(count):
        call()
    wait()
    return (time.perf_counter() - start) / count


def median_seconds(
    call: Callable[[], object], seconds: float, wait: Callable[[], object] = lambda: None
) -> float:
    """Of seven batches that take about `seconds` together."""
    batch_seconds(call, 2, wait)
    count = max(1, int(seconds / 7 / batch_seconds(call, 1, wait)))
    return statistics.median(batch_seconds(call, count, wait) for _ in range(7))


def turn_seconds(call: Callable[[], object], seconds: float) -> float:
    """The median of the batches that fit in `seconds`, after calls that wake the threads."""
    count, awake = 0, time.perf_counter() + seconds / 5
    while not count or time.perf_counter() < awake:
        call()
        count += 1
    times: list[float] = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        times.append(batch_seconds(call, max(1, count // 2)))
    return statistics.median(times)


def wait_until_idle() -> None:
    """Threads spin for a while after their work, and would take cores from the next system."""
    pause = 0.01
    for _ in range(100):
        start = time.process_time()
        time.sleep(pause)
        if time.process_time() - start < pause / 10:
            return


def memory_watch() -> Callable[[], int]:
    """A callable that gives the most bytes by which resident memory has grown since now."""

    def status(field: str) -> int:
        text = Path("/proc/self/status").read_text()
        return 1024 * int(text.partition(f"{field}:")[2].split()[0])

    ctypes.CDLL(None).malloc_trim(0)  # Reuse of what malloc has kept would not show as growth.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
    start = status("VmRSS")
    return lambda: status("VmHWM") - start
