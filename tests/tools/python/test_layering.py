"""Each module imports only from those before it in the package's meson.build."""

import ast
import re

import pytest
from folders import PYTHON_SOURCE

LISTING = re.search(r"modules = \[(.*?)\n\]", (PYTHON_SOURCE / "meson.build").read_text(), re.S)
FILES = re.findall(r"'(.*?)'", re.sub("#.*", "", LISTING[1]))


def module_name(file):
    return re.sub(r"(/__init__)?\.pyi?$", "", f"croton/{file}").replace("/", ".")


MODULES = [module_name(file) for file in FILES]


def imports_in(source):
    """The package's modules that are imported anywhere, also in functions or for type checkers."""
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "name the module in full"
            paths = [f"{node.module}.{alias.name}" for alias in node.names]
            names |= {path if path in MODULES else node.module for path in paths}
    return {name for name in names if name.split(".")[0] == "croton"}


def test_every_module_is_listed_once():
    found = [*PYTHON_SOURCE.rglob("*.py"), *PYTHON_SOURCE.rglob("*.pyi")]
    assert sorted(FILES) == sorted(str(file.relative_to(PYTHON_SOURCE)) for file in found)


@pytest.mark.parametrize("file", FILES)
def test_imports_point_down(file):
    earlier = MODULES[: FILES.index(file)]
    assert imports_in((PYTHON_SOURCE / file).read_text()) <= set(earlier)


@pytest.mark.parametrize(
    ("source", "module"),
    [
        ("def f():\n    from croton import _function", "croton._function"),
        ("if TYPE_CHECKING:\n    from croton._tensor import Tensor", "croton._tensor"),
        ("import croton.nn", "croton.nn"),
        ("from croton import Tensor", "croton"),
    ],
)
def test_no_kind_of_import_goes_unseen(source, module):
    assert imports_in(source) == {module}
