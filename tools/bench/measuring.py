"""Timing a call, and reading a process's memory."""

import re
import statistics
import time
from pathlib import Path


def median_seconds(call, seconds, wait=lambda: None):
    """Of batches of calls that each end with one wait for the device."""

    def batch(count):
        start = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        return (time.perf_counter() - start) / count

    batch(2)
    count = max(1, int(seconds / 7 / batch(1)))
    return statistics.median(batch(count) for _ in range(7))


def memory_watch():
    """A callable that gives the most bytes by which resident memory has grown since now."""

    def status(field):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
    start = status("VmRSS")
    return lambda: status("VmHWM") - start
