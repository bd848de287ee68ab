"""The settings without which a peer is several times slower than it should be."""

import os
import sys
from pathlib import Path


def fair_environment() -> dict[str, str]:
    """This process's environment, changed so that every system runs at its best."""
    # These two hold OpenBLAS to an older kernel, which would flatter whoever does not use it.
    pinned = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}
    environment = {name: value for name, value in os.environ.items() if name not in pinned}
    # By default malloc gives large arrays back to the system, and the next call pays page faults.
    for threshold in ("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"):
        environment[threshold] = str(1 << 32)
    # With conda-forge's PyTorch, torch.compile silently writes scalar code unless SLEEF is loaded.
    if (sleef := Path(sys.base_prefix, "lib/libsleef.so")).exists():
        environment["LD_PRELOAD"] = str(sleef)
    return environment
