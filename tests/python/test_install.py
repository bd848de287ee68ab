"""What `meson install` gives: a command, and a library that outside projects find."""

import json
import shlex
from pathlib import Path

import pytest
from emitted import run

import croton as ct

BUILD = Path(ct.__file__).resolve().parents[3]
PROJECT = Path(__file__).parents[1] / "installed"


def built_prefix():
    settings = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    return next(setting["value"] for setting in settings if setting["name"] == "prefix")


@pytest.fixture(autouse=True)
def system_tools(monkeypatch):
    """A compiler from an environment such as conda's does not see the system's libraries."""
    monkeypatch.setenv("PATH", "/usr/bin", prepend=":")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved away from the prefix that it was built for."""
    if not (BUILD / "tools/cli/croton").exists():
        pytest.skip("needs a Meson build folder with the command in it")
    root = tmp_path_factory.mktemp("installed")
    # Only the Meson that made a build folder can read it.
    rules = (BUILD / "build.ninja").read_text()
    meson = shlex.split(rules[: rules.index(" --internal regenerate")].rpartition("command =")[2])
    options = ["--no-rebuild", "--tags", "runtime,devel", "--destdir", root]
    run([*meson, "install", *options], BUILD)
    return root / built_prefix().lstrip("/")


def check_program(program, prefix, folder):
    value, error = run([program], folder).splitlines()
    assert value == "5"
    assert "cannot read 'missing.croton'" in error
    assert "x: float64[n]" in run([prefix / "bin/croton", "inspect", "slope.croton"], folder)


def test_pkg_config(prefix, tmp_path):
    (file,) = prefix.rglob("croton.pc")
    query = ["pkg-config", f"--define-variable=prefix={prefix}", "--cflags", "--libs", file]
    flags = shlex.split(run(query, tmp_path))
    strict = ["-std=c++20", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    run(["g++", *strict, PROJECT / "main.cpp", *flags], tmp_path)
    check_program("./a.out", prefix, tmp_path)


def test_cmake(prefix, tmp_path):
    version = run([prefix / "bin/croton", "--version"], tmp_path).split()[1]
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DWANTED_VERSION={version}"]
    run(["cmake", "-G", "Ninja", *options, PROJECT], tmp_path)
    run(["cmake", "--build", "."], tmp_path)
    check_program("./outside", prefix, tmp_path)
