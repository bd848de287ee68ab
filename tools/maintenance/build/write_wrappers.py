"""Writes a Python module from a stub, with the defaults of the C++ functions in a namespace.

    def qr(x: TensorLike, /, mode: str = ...) -> QRResult:

becomes

    def qr(x: TensorLike, /, mode: str = "reduced") -> QRResult:
        return QRResult(*_core.linalg_qr(x, mode=mode))

A parameter that is named like a field of the options struct goes by keyword. The others stand for
the C++ function's parameters, in order.
"""

import ast
import sys
from pathlib import Path

from read_headers import Function, Headers, Variable

# The Array API asks for these. A tensor is immutable and has no device, so C++ lacks them.
ONLY_IN_PYTHON = {"copy", "device"}
PREFACE = """\
from __future__ import annotations
from typing import TYPE_CHECKING
from croton import _core, _dtypes
from croton._inspection import check_device
"""


def parameter_names(stub: ast.FunctionDef) -> list[str]:
    given = stub.args
    every = [*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs]
    return [each.arg for each in every if each]


def counterparts(stub: ast.FunctionDef, cpp: Function) -> dict[str, Variable]:
    """The C++ parameter or field of each Python parameter, in the order of the call."""
    names = [name for name in parameter_names(stub) if name not in ONLY_IN_PYTHON]
    options = {field.name: field for field in cpp.options}
    positional = [name for name in names if name not in options]
    if len(positional) != len(cpp.parameters) or options.keys() - names:
        wanted = ", ".join(each.name for each in cpp.parameters + cpp.options)
        sys.exit(f"{stub.name}: the parameters must match those in {cpp.header.name}: {wanted}")
    return dict(zip(positional, cpp.parameters, strict=True)) | options


def fill_defaults(stub: ast.FunctionDef, variables: dict[str, Variable], headers: Headers) -> None:
    def filled(parameter: ast.arg, written: ast.expr) -> ast.expr:
        variable = variables.get(parameter.arg)
        if variable is None or not variable.default:
            if ast.unparse(written) == "...":
                sys.exit(f"{stub.name}: C++ has no default for {parameter.arg}")
            return written
        if ast.unparse(written) != "...":
            sys.exit(f"{stub.name}: C++ has the default for {parameter.arg}, so write `= ...`")
        return ast.parse(headers.in_python(variable), mode="eval").body

    given = stub.args
    positional = given.posonlyargs + given.args
    optional = positional[len(positional) - len(given.defaults) :]
    given.defaults = list(map(filled, optional, given.defaults))
    keywords = zip(given.kwonlyargs, given.kw_defaults, strict=True)
    given.kw_defaults = [written and filled(parameter, written) for parameter, written in keywords]


def body(stub: ast.FunctionDef, cpp: Function, variables: dict[str, Variable]) -> list[ast.stmt]:
    arguments = [f"{name}={name}" if it in cpp.options else name for name, it in variables.items()]
    call = f"_core.{cpp.name.replace('::', '_')}({', '.join(arguments)})"
    result = ast.unparse(stub.returns) if stub.returns else ""
    if result.startswith("tuple["):
        call = f"tuple({call})"
    elif result.endswith("Result"):
        call = f"{result}(*{call})"
    check = f"check_device({stub.name!r}, device)" if "device" in parameter_names(stub) else ""
    return ast.parse(f"{check}\nreturn {call}").body


def implement(stub: ast.FunctionDef, namespace: str, headers: Headers) -> None:
    """Of several overloads, the first counts."""
    name = f"{namespace}::{stub.name}".removeprefix("croton::")
    cpp = next((function for function in headers.functions if function.name == name), None)
    if cpp is None:
        sys.exit(f"no public header declares {name}")
    variables = counterparts(stub, cpp)
    fill_defaults(stub, variables, headers)
    stub.body += body(stub, cpp, variables)


def module_from(stub: str, namespace: str, headers: Headers) -> str:
    docstring, *statements = ast.parse(stub).body
    parts = [f'"""{ast.literal_eval(ast.unparse(docstring))}"""\n{PREFACE}']
    public = []
    for statement in statements:
        if isinstance(statement, ast.FunctionDef):
            implement(statement, namespace, headers)
            public.append(statement.name)
        elif isinstance(statement, ast.Assign):
            public += map(ast.unparse, statement.targets)
        text = ast.unparse(statement)
        parts.append(f"if TYPE_CHECKING:\n    {text}" if text.startswith("from croton") else text)
    return "\n\n".join([*parts, f"__all__ = {sorted(public)}\n"])


def main(output: str, depfile: str, stub: str, namespace: str) -> None:
    headers = Headers()
    notice = f"# The build wrote this file from {Path(stub).name} and the C++ headers.\n"
    headers.write(output, depfile, notice + module_from(Path(stub).read_text(), namespace, headers))


if __name__ == "__main__":
    main(*sys.argv[1:])
