"""Running tests on a GPU, or on the stand-ins for NVIDIA's libraries that tests/gpu builds."""

import ctypes
import functools
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

import croton as ct

BUILT = (Path(ct.__file__).absolute().parent / "../../../tests/gpu").resolve()
STAND_INS = sorted(BUILT.glob("*/lib*.so.*[0-9]"))
# As it was before any stand-in was loaded.
PLAIN_LIBRARY_PATH = os.environ.get("LD_LIBRARY_PATH", "")

# The package's own, which `run_everything_on` leaves here.
function = ct.function


def library_path(libraries=STAND_INS):
    """A value of LD_LIBRARY_PATH under which a process finds these."""
    folders = dict.fromkeys(str(library.parent) for library in libraries)
    return os.pathsep.join(filter(None, [*folders, PLAIN_LIBRARY_PATH]))


@functools.cache
def load_stand_ins():
    """Makes this process and its children use them. Gives each by its soname."""
    os.environ["LD_LIBRARY_PATH"] = library_path()
    return {library.name: ctypes.CDLL(str(library)) for library in STAND_INS}


def is_gpu():
    """Whether `ct.function` compiles for a GPU by default."""
    return ct.function is not function


def environment(**changes):
    return {**os.environ, **{name: str(value) for name, value in changes.items()}}


def run_python(script, *arguments, **variables):
    """What a new process prints. It has imported the usual modules, and sees the tests' own and the
    benchmark's."""
    preface = "import ctypes, sys, numpy as np, croton as ct\n"
    preface += f"sys.path += {list(map(os.path.abspath, sys.path))!r}\n"
    done = subprocess.run(
        [sys.executable, "-c", preface + textwrap.dedent(script), *map(str, arguments)],
        env=environment(**variables),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def on_host(result):
    """What a function on the CPU would have given."""
    if isinstance(result, list):
        return [on_host(item) for item in result]
    if not isinstance(result, ct.Array):
        return result
    return result.to("cpu") if result.dtype == ct.bfloat16 else np.asarray(result)


class WithHostResults(ct.Function):
    def __call__(self, *arguments, **keywords):
        results = super().__call__(*arguments, **keywords)
        return results if keywords.get("out") is not None else on_host(results)


def run_everything_on(device):
    """Makes `ct.function` compile for `device`, unless it is told otherwise, and download."""

    @functools.wraps(function)
    def moved(*arguments, **options):
        if "device" in options or options.get("mode") == "interpret":
            return function(*arguments, **options)
        made = function(*arguments, **options, device=device)
        made.__class__ = WithHostResults
        return made

    ct.function = moved
