"""The manual's snippets run, and what it names exists. manual.py says how to write a snippet."""

import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import devices
import manual
import pytest
from emitted import run
from folders import BUILD, PUBLIC_HEADERS
from manual import ROOT

import croton as ct

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@pytest.fixture(scope="module")
def run_page(tmp_path_factory, pytestconfig):
    """Runs a page in a process that finds the build as if it were installed."""
    library = BUILD / "tools/maintenance/install"
    built = (BUILD / "tools/cli/croton").exists() and (library / "libcroton.so").exists()
    if not built or not shutil.which(manual.CPP[0]):
        pytest.skip("needs Clang 19, and a Meson build folder with the command and the library")
    folder = tmp_path_factory.mktemp("manual")
    includes = [f"-I{path}" for path in PUBLIC_HEADERS if not path.parent.name.startswith(".")]
    linking = [f"-L{library}", f"-Wl,-rpath,{library}", "-lcroton"]
    if pytestconfig.getoption("sanitizer"):
        linking.append("-Wl,--no-warnings")  # They are about the sanitizer's runtime.
    (folder / "croton.pc").write_text(
        f"Name: croton\nDescription: The build\nVersion: {ct.__version__}\n"
        f"Cflags: {shlex.join(includes)}\n"
        f"Libs: {shlex.join(linking)}\n"
    )
    (folder / "preface.hpp").write_text(manual.CPP_PREFACE)
    precompile = ["-fpch-instantiate-templates", "preface.hpp", "-o", "preface.pch"]
    run([*manual.CPP, *includes, *precompile], folder)
    # A compiler from an environment such as conda's does not see the system's libraries.
    programs = [BUILD / "tools/cli", Path(sys.executable).parent, "/usr/bin", os.environ["PATH"]]
    variables = devices.environment(
        PATH=os.pathsep.join(map(str, programs)),
        PYTHONPATH=BUILD / "tools/python",
        PKG_CONFIG_PATH=folder,
        LD_LIBRARY_PATH=devices.library_path(),
        CROTON_CACHE_DIR=folder / "cache",
        REPOSITORY=ROOT,
        OMPI_ALLOW_RUN_AS_ROOT=1,
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1,
        OMPI_MCA_rmaps_base_oversubscribe=1,
    )
    return lambda page: subprocess.run(
        [sys.executable, "-u", manual.__file__, page, folder / "preface.pch"],
        cwd=tmp_path_factory.mktemp(page.stem),
        env=variables,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("page", [*filter(manual.blocks_of, PAGES)], ids=lambda page: page.stem)
def test_snippets(page, run_page, pytestconfig):
    if pytestconfig.getoption("sanitizer") and "import casadi" in page.read_text():
        pytest.skip("sanitizers refuse RTLD_DEEPBIND, with which CasADi loads libraries")
    if not devices.STAND_INS and any('"cuda"' in block.text for block in manual.blocks_of(page)):
        pytest.skip("the stand-ins for a GPU are not built")
    done = run_page(page)
    if done.returncode != 0:
        pytest.fail(done.stdout + done.stderr, pytrace=False)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```rust\n```", "needs a mark"),
        ("```python\nprint(1)\n```\n```text\n2\n```", "printed:\n1"),
        ("```sh\nfalse\ntrue\n```", "non-zero exit status"),
        ("<!-- fails -->\n```python\nct.vector()\n```", "AssertionError"),
    ],
)
def test_a_wrong_page_fails(text, complaint, run_page, tmp_path):
    (tmp_path / "wrong.md").write_text(text)
    done = run_page(tmp_path / "wrong.md")
    assert done.returncode == 1 and complaint in done.stderr and "wrong.md:" in done.stderr


def prose_of(page):
    return manual.FENCE.sub("", page.read_text())


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings]


def links_of(page):
    """The file and the anchor of each relative link."""
    targets = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub("`.*?`", "", prose_of(page)))
    return [((page.parent / (name or page)).resolve(), anchor) for name, anchor in targets]


@each_page
def test_no_code_escapes_the_snippets(page):
    assert not re.findall(r"\n\n {4}.*|.*(?:```|~~~).*", prose_of(page))


@each_page
def test_links_resolve(page):
    for file, anchor in links_of(page):
        assert file.exists(), file
        assert not anchor or anchor in anchors_of(file), f"{file.name}#{anchor}"


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links_of(PAGES[0])}


@each_page
def test_what_a_page_names_exists(page):
    text = page.read_text()
    folders = "codegen|compiler|cudnn-defs|examples|graph|opt-passes|runtime|tests|tools"
    for path in re.findall(rf"(?<![\w/.-])(?:{folders})/[\w/.*-]*[\w*]", text):
        assert any(ROOT.glob(path)), path
    for header in re.findall(r"\bcroton/[\w/]+\.hpp", text):
        assert any(any(folder.glob(header)) for folder in PUBLIC_HEADERS), header
    usage = run([ROOT / "tools/dev", "--help"], ROOT)
    for command in re.findall(r"tools/dev ([a-z-]+)", text):
        assert f"\n  {command} " in usage, command
    for name in re.findall(r"\bct\.([\w.]*\w)", prose_of(page)):
        functools.reduce(getattr, name.split("."), ct)


def test_the_readme_installs_only_packages_that_the_build_uses():
    (command,) = re.findall(r"apt install (.*)", PAGES[0].read_text().replace("\\\n", ""))
    assert set(command.split()) <= set(re.split(r"[\s()]", (ROOT / "tools/dev").read_text()))


def test_the_reference_is_current():
    run([sys.executable, "tools/maintenance/docs/write_reference.py", "--check"], ROOT)
