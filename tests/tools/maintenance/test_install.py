"""What `meson install` gives: a command, and a library that outside projects find."""

import json
import re
import shlex

import pytest
from emitted import WARNINGS, run
from folders import BUILD, ROOT

PROJECT = ROOT / "tests/tools/maintenance/installed"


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
    if not all(
        (BUILD / "tools" / part).exists()
        for part in ("cli/croton", "maintenance/install/libcroton.so")
    ):
        pytest.skip("needs a Meson build folder with the command and the library in it")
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
    run(["g++", "-std=c++20", *WARNINGS, PROJECT / "main.cpp", *flags], tmp_path)
    check_program("./a.out", prefix, tmp_path)


def test_cmake(prefix, tmp_path):
    version = run([prefix / "bin/croton", "--version"], tmp_path).split()[1]
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DWANTED_VERSION={version}"]
    run(["cmake", "-G", "Ninja", *options, PROJECT], tmp_path)
    run(["cmake", "--build", "."], tmp_path)
    check_program("./outside", prefix, tmp_path)


def test_a_moved_command_finds_the_plugin(prefix, tmp_path):
    (library,) = prefix.rglob("libcroton.so")
    plugin = library.parent / "croton/libcroton_llvm.so"
    if not (built := BUILD / "compiler/toolchain/llvm" / plugin.name).exists():
        pytest.skip("needs the plug-in")
    # A build with the Python package installs it there instead.
    if not plugin.exists():
        plugin.symlink_to(built)
    assert f"in use: {plugin}" in run([prefix / "bin/croton", "doctor"], tmp_path)


def test_every_header_compiles_alone(prefix, tmp_path):
    headers = sorted((prefix / "include").rglob("*.hpp"))
    assert len(headers) > 40
    # Reading the standard headers again for each would take most of a minute.
    standard = {x for file in headers for x in re.findall(r"#include <.*>\n", file.read_text())}
    assert not [line for line in standard if "." in line], "needs another library's header"
    (tmp_path / "standard.hpp").write_text("".join(sorted(standard)))
    clang = ["clang++-19", "-std=c++20", f"-I{prefix}/include", *WARNINGS]
    run([*clang, "-fpch-instantiate-templates", "standard.hpp", "-o", "standard.pch"], tmp_path)
    # The build has already shown it for a header that some source includes first.
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    sources = [BUILD / entry["file"] for entry in commands if entry["file"].startswith("../")]
    first = {
        name for file in sources for name in re.findall(r'#include "(.*)"', file.read_text())[:1]
    }
    rest = [file for file in headers if str(file.relative_to(prefix / "include")) not in first]
    run([*clang, "-fsyntax-only", "-include-pch", "standard.pch", *rest], tmp_path)


def test_the_library_exports_just_what_the_headers_declare(prefix, tmp_path):
    dump = ["-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=croton"]
    header = prefix / "include/croton/croton.hpp"
    tree = run(["clang++-19", "-std=c++20", f"-I{prefix}/include", *dump, header], tmp_path)

    def unified(names):
        """Clang names only one variant of each constructor and destructor."""
        return {re.sub(r"([CD])[012](?=[EI])", r"\g<1>1", name) for name in names}

    declared = unified(re.findall(r'"mangledName": "(\w+)"', tree))
    (library,) = prefix.rglob("libcroton.so")

    def symbols(*options, kinds):
        listed = run(["nm", *options, library], tmp_path)
        return unified(re.findall(rf"^\w+ [{kinds}] (\S+)$", listed, re.MULTILINE))

    exported = symbols("--dynamic", kinds="A-Z")
    # Instances of templates and implicit members are weak, and are not in the tree.
    functions = symbols("--dynamic", kinds="T")
    assert len(functions) > 400
    assert functions - declared == set()
    assert (declared & symbols(kinds="Tt")) - exported == set()
    assert [name for name in exported if not re.match(r"_Z(T[ISV])?NK?6croton", name)] == []
    assert "_ZTIN6croton10ShapeErrorE" in exported, "errors are caught by their type"


def test_one_message_names_every_missing_package(tmp_path, monkeypatch):
    monkeypatch.setenv("PKG_CONFIG_LIBDIR", str(tmp_path))
    monkeypatch.setenv("PKG_CONFIG_PATH", "")
    monkeypatch.setenv("CMAKE", "false")
    said = run(["meson", "setup", "-Dllvm=enabled", ROOT, tmp_path], tmp_path, status=1)
    needed, for_onnx, for_tflite = map(str.split, re.findall(r"apt install (.*)", said))
    assert {"libfmt-dev", "libzip-dev", "libcli11-dev", "doctest-dev", "libzstd-dev"} <= {*needed}
    assert "g++" not in needed
    assert "libprotobuf-dev" in for_onnx
    assert "libflatbuffers-dev" in for_tflite
