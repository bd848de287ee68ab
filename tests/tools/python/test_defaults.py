"""A default is written once, in a C++ header, and Python's signatures show it."""

import ast
import inspect

import pytest
from folders import PYTHON_SOURCE
from read_headers import Headers
from write_defaults import default_of
from write_wrappers import module_from

import croton as ct

# The headers give no default for these. ONNX's backend interface has a `device` of its own.
ONLY_IN_PYTHON = {
    "astype.copy", "linspace.num", "tensor.name", "Tensor.__round__.ndigits",
    "is_compatible.device", "prepare.device", "run_model.device", "run_node.device",
    "leaves_like.spread", "Operation.__init__.c", "Operation.__init__.c_header",
}  # fmt: skip

#: They have no C++ side.
DOORS = {"pymc.py", "pytensor", "torch"}


def defaults_in(scope, prefix=""):
    """Parameters and fields, with their defaults. Private helpers are left out."""
    for node in scope.body:
        name = getattr(node, "name", "")
        if isinstance(node, ast.ClassDef):
            yield from defaults_in(node, f"{name}.")
        elif isinstance(node, ast.AnnAssign) and prefix and "ClassVar" not in ast.unparse(node):
            yield f"{prefix}{node.target.id}", node.value
        elif isinstance(node, ast.FunctionDef) and (name[0] != "_" or name.endswith("__")):
            given = node.args
            last_first = zip(
                (given.posonlyargs + given.args)[::-1], given.defaults[::-1], strict=False
            )
            for parameter, value in [
                *last_first,
                *zip(given.kwonlyargs, given.kw_defaults, strict=True),
            ]:
                yield f"{prefix}{name}.{parameter.arg}", value


def test_python_repeats_no_default():
    files = [file for file in PYTHON_SOURCE.rglob("*.py*") if file.suffix in (".py", ".pyi")]
    written = {
        name
        for file in files
        if file.relative_to(PYTHON_SOURCE).parts[0] not in DOORS
        for name, value in defaults_in(ast.parse(file.read_text()))
        if value and not ast.unparse(value).startswith(("None", "()", "...", "_defaults."))
    }
    assert written == ONLY_IN_PYTHON


@pytest.mark.parametrize(
    ("function", "parameter", "default"),
    [
        (ct.leaky_relu, "negative_slope", 0.01),
        (ct.conv, "padding", 0),
        (ct.sum, "axis", None),
        (ct.zeros, "dtype", ct.float64),
        (ct.linalg.matrix_norm, "ord", "fro"),
        (ct.function, "mode", "compile"),
        (ct.distributed.all_reduce, "bucket_bytes", 4 << 20),
        (ct.solvers.Adam, "betas", (0.9, 0.999)),
        (ct.solvers.SGD, "learning_rate", 1e-3),
        (ct.nn.init.kaiming_normal, "gain", 2**0.5),
    ],
)
def test_signatures_show_the_values(function, parameter, default):
    assert inspect.signature(function).parameters[parameter].default == default


def written_from(declaration, headers=None):
    stub = f'"""A stub."""\ndef {declaration} -> Tensor:\n    """A function."""'
    return module_from(stub, "croton", headers or Headers())


def test_python_follows_a_change_in_a_header():
    headers = Headers()
    headers.structs["EluOptions"][0].default = "2.5"
    assert "def elu(x, alpha=2.5)" in written_from("elu(x, alpha=...)", headers)
    assert default_of("elu", "alpha", headers) == "2.5"


@pytest.mark.parametrize(
    ("declaration", "complaint"),
    [
        ("elu(x, alpha=1.0)", "has the default for alpha"),
        ("elu(x=..., alpha=...)", "has no default for x"),
        ("elu(x)", "must match those in activations.hpp: x, alpha"),
        ("elu(x, alpha=..., beta=...)", "must match"),
        ("selu(x)", "no public header declares selu"),
    ],
)
def test_the_build_refuses_a_stub_that_differs_from_its_header(declaration, complaint):
    with pytest.raises(SystemExit, match=complaint):
        written_from(declaration)


@pytest.mark.parametrize(("owner", "parameter"), [("uniform", "low"), ("elu", "beta")])
def test_the_build_refuses_an_ambiguous_or_unknown_default(owner, parameter):
    with pytest.raises(SystemExit, match="must name one"):
        default_of(owner, parameter, Headers())
