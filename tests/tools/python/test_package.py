"""The package's names, stubs and wrappers agree with the extension and the C++ headers."""

import ast
import inspect
import re
import sys
from pathlib import Path

import pytest
import write_bindings
from folders import ROOT
from read_headers import Headers

import croton as ct
from croton import _core

PACKAGE = Path(ct.__file__).parent
NAMESPACES = [ct, ct.cache, ct.cudnn, ct.data, ct.distributed, ct.linalg, ct.random]
NAMESPACES += [ct.nn, ct.nn.init, ct.onnx, ct.onnx.backend, ct.solvers, ct.tflite]


def public(namespace):
    return {name: getattr(namespace, name) for name in dir(namespace) if not name.startswith("_")}


def nodes_in_package():
    return [
        node for file in PACKAGE.rglob("*.py") for node in ast.walk(ast.parse(file.read_text()))
    ]


def test_the_package_uses_just_what_the_extension_has():
    nodes = nodes_in_package()
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    used = {node.attr for node in attributes if ast.unparse(node.value) == "_core"}
    assert used <= public(_core).keys()
    # The elementwise functions and the operators are looked up by name.
    texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
    used |= texts | {f"Size_{text}" for text in texts} | _core.rows.keys()
    only_for_tests = {"Function_assembler_log", "onnx_operator_table", "rows"}
    only_for_tests.add("tflite_operator_names")
    assert public(_core).keys() - used <= only_for_tests
    assert (PACKAGE / "py.typed").exists()


def test_the_methods_declared_for_type_checkers_are_those_attached():
    tree = ast.parse(inspect.getsource(sys.modules["croton._tensor"]))
    (tensor,) = (node for node in tree.body if getattr(node, "name", "") == "Tensor")
    (block,) = (node for node in tensor.body if isinstance(node, ast.If))
    declared = {}
    exec("from __future__ import annotations\n" + ast.unparse(block.body), {}, declared)
    del declared["annotations"]

    def outline(method):
        signature = inspect.signature(method)
        _, *rest = signature.parameters.values()
        parameters = [
            (each.name, each.kind, each.annotation, each.default is each.empty) for each in rest
        ]
        return parameters, signature.return_annotation

    attached = {
        name: value for name, value in public(ct.Tensor).items() if value is getattr(ct, name, None)
    }
    assert {name: outline(method) for name, method in declared.items()} == {
        name: outline(method) for name, method in attached.items()
    }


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
    known = set(re.findall(r"\((\w+)\)", write_bindings.keywords(Headers())))
    passed = {
        keyword.arg
        for call in nodes_in_package()
        if isinstance(call, ast.Call) and re.fullmatch(r"_core\.\w+", ast.unparse(call.func))
        for keyword in call.keywords
    }
    assert len(passed) > 140 and passed - {None} <= known
