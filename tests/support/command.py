"""Running the `croton` command as a user would, alone or as a job of two ranks."""

import os
import subprocess
import sys
from pathlib import Path

import croton as ct

PACKAGE_ROOT = Path(ct.__file__).resolve().parents[1]
MODULE = [sys.executable, "-m", "croton"]
# Meson's program lies beside the package in a build folder, and starts much faster.
BUILT = PACKAGE_ROOT.parent / "cli/croton"
PROGRAM = [BUILT] if BUILT.exists() else MODULE


def croton(*words, status=0, program=PROGRAM, **environment):
    """Standard output after a success, else both streams."""
    environment = {**os.environ, "PYTHONPATH": str(PACKAGE_ROOT), **environment}
    done = subprocess.run([*program, *words], capture_output=True, text=True, env=environment)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout if status == 0 else done.stderr + done.stdout


MPIRUN = [
    "mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2", "--mca", "pml", "ob1",
    "--mca", "btl", "self,vader", "--mca", "btl_vader_single_copy_mechanism", "none",
    "--mca", "oob_tcp_if_include", "lo", "--mca", "odls_base_sigkill_timeout", "0",
]  # fmt: skip
