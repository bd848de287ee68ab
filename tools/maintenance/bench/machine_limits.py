"""The least time in which this machine could do a program's arithmetic, or move its data."""

import subprocess
from pathlib import Path


class MachineLimits:
    def __init__(self, folder: Path) -> None:
        self._probe = folder / "limits"
        source = Path(__file__).with_name("limits.c")
        flags = ["-O3", "-march=native", "-fopenmp"]
        subprocess.run(["cc", *flags, source, "-o", self._probe], check=True)

    def flops(self) -> float:
        """Per second, in float32."""
        return float(subprocess.check_output([self._probe]))

    def bandwidth(self, size: int) -> float:
        """Bytes per second, over `size` bytes."""
        return float(subprocess.check_output([self._probe, str(size)]))

    def least_seconds(self, flops: float, itemsize: int, moved: int) -> tuple[float, str]:
        """With the name of the limit that decides it."""
        arithmetic = flops * itemsize / 4 / self.flops()
        return max((arithmetic, "FMA"), (moved / self.bandwidth(moved), "memory"))
