"""On a machine that lacks something, what can work does, and the rest says what to install."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import croton as ct

PLUGIN = "libcroton_llvm.so"
PRELUDE = """
import numpy as np
import croton as ct
x = ct.vector("x")
w = ct.shared(np.array(2.0))
def slope(**options):
    return ct.function([x], ct.grad(ct.sum(w * x * x), x), **options)
def works(f):
    assert f([1, 2.5]).tolist() == [4, 10]
"""


@pytest.fixture
def package(tmp_path):
    """A copy of the package, which has no plug-in beside it."""
    return shutil.copytree(Path(ct.__file__).parent, tmp_path / "site/croton")


@pytest.fixture
def python(package, tmp_path):
    """Runs Python on the copy, with nothing on PATH unless told otherwise."""

    def run(*words, status=0, **settings):
        environment = os.environ | {"PYTHONPATH": str(package.parent), "PATH": str(tmp_path)}
        environment |= {"CROTON_CACHE_DIR": str(tmp_path / "cache"), "CROTON_CC": ""} | settings
        done = subprocess.run(
            [sys.executable, *words], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def script(text):
    return "-c", PRELUDE + textwrap.dedent(text)


DOCTOR = "-m", "croton", "doctor"
CALL = script("works(slope())")
WITH_CC = {"PATH": os.defpath}


def test_all_but_compiling_needs_no_compiler(python, tmp_path):
    said = python(
        *script("""
            works(slope(mode="interpret"))
            f = slope()
            assert f.source() and f.explain() and ct.draw(f).dot()
            f.emit(".", name="slope")
            f.save("slope.croton")
            works(ct.load("slope.croton", mode="interpret"))
        """)
    )
    assert said == ""
    assert "int slope(" in (tmp_path / "slope.h").read_text()


def test_compiling_says_what_to_install(python):
    said = python(*CALL, status=1).splitlines()[-1]
    assert "CompileError" in said and "apt install gcc" in said and '"interpret"' in said
    said = python(*DOCTOR, status=1)
    assert "compiling: PROBLEM: no C compiler" in said and "apt install graphviz" in said


def test_cc_serves_without_the_plugin_and_its_cache_without_cc(python):
    assert python(*CALL, **WITH_CC) == ""
    assert python(*CALL) == ""
    assert "LLVM plug-in: not found" in python(*DOCTOR, **WITH_CC)


@pytest.mark.parametrize("kept_bytes", [0, 1 << 20])
def test_a_truncated_plugin_gives_way(python, package, kept_bytes):
    built = Path(ct.__file__).resolve().parents[3] / "compiler/toolchain/llvm" / PLUGIN
    if not built.exists():
        pytest.skip("needs a Meson build folder with the plug-in in it")
    with built.open("rb") as whole:
        (package / PLUGIN).write_bytes(whole.read(kept_bytes))
    said = python(*CALL, status=1)
    assert "plug-in does not load" in said and "apt install gcc" in said
    assert python(*CALL, **WITH_CC).count("plug-in does not load") == 1


@pytest.mark.parametrize("home", ["", "/proc"])
def test_a_home_that_is_unset_or_read_only_gives_one_warning(python, home):
    settings = {"HOME": home, "CROTON_CACHE_DIR": "", "XDG_CACHE_HOME": "", **WITH_CC}
    assert python(*CALL, **settings).count("will not be kept") == 1


def test_several_ranks_say_that_they_need_mpi(python, tmp_path):
    (tmp_path / "libmpi.so.40").touch()
    without = {"LD_LIBRARY_PATH": str(tmp_path), **WITH_CC}
    assert python(*script("ct.distributed.barrier()"), **without) == ""
    said = python(
        *script("ct.distributed.barrier()"), status=1, OMPI_COMM_WORLD_SIZE="2", **without
    )
    assert "openmpi-bin" in said
    assert "openmpi-bin" in python(*DOCTOR, **without)
