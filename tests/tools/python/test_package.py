"""The package's names, stubs and wrappers agree with the extension and the C++ headers."""

import ast
import inspect
import re
from pathlib import Path

import pytest
from folders import ROOT

import croton as ct
from croton import _core

PACKAGE = Path(ct.__file__).parent
NAMESPACES = [ct, ct.cache, ct.cudnn, ct.data, ct.distributed, ct.linalg, ct.random]
NAMESPACES += [ct.nn, ct.nn.init, ct.onnx, ct.onnx.backend, ct.solvers]


def public(namespace):
    return {name: getattr(namespace, name) for name in dir(namespace) if not name.startswith("_")}


def test_the_stub_lists_just_what_the_extension_has():
    body = ast.parse((PACKAGE / "_core.pyi").read_text()).body
    declared = {node.target.id for node in body if isinstance(node, ast.AnnAssign)}
    declared |= {node.name for node in body if isinstance(node, ast.ClassDef)}
    assert declared | set(_core.rows) == public(_core).keys()
    assert (PACKAGE / "py.typed").exists()


@pytest.mark.parametrize("namespace", NAMESPACES)
def test_public_names_are_crotons_and_documented(namespace):
    for name, value in public(namespace).items():
        if inspect.ismodule(value):
            assert value.__name__ == f"{namespace.__name__}.{name}"
        elif callable(value):
            assert value.__module__.startswith("croton") and value.__doc__, name
        else:
            assert value is None or isinstance(value, float | ct.DType), name


def test_every_tensor_function_in_cpp_is_in_python():
    found = 0
    for header in ROOT.glob("graph/*/include/croton/**/*.hpp"):
        inner = re.search(r"^namespace croton::(\w+) \{", header.read_text(), re.MULTILINE)
        namespace = getattr(ct, inner[1]) if inner else ct
        pattern = r"^(?:inline )?(?:Tensors?|\w+Result) (\w+)\("
        text = re.sub(r"namespace detail \{.*?\n\}", "", header.read_text(), flags=re.DOTALL)
        for name in re.findall(pattern, text, re.MULTILINE):
            assert hasattr(namespace, name), f"{name}, from {header.name}"
            found += 1
    assert found > 250


def test_every_keyword_that_a_wrapper_passes_is_known():
    known = set(re.findall(r"\((\w+)\)", (ROOT / "tools/python/binding/keywords.inc").read_text()))
    passed = {
        keyword.arg
        for source in PACKAGE.rglob("*.py")
        for call in ast.walk(ast.parse(source.read_text()))
        if isinstance(call, ast.Call) and re.fullmatch(r"_core\.\w+", ast.unparse(call.func))
        for keyword in call.keywords
    }
    assert passed - {None} == known
