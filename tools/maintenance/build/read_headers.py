"""Reads the functions, the structs and their defaults from Croton's public headers.

The build must work with any compiler, so this reads the text. It understands the plain style of
those headers, and stops at a default that it cannot turn into Python.
"""

import math
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hash_sources import escape, walk

ROOT = Path(__file__).resolve().parents[3]
PARTS = ["graph/core", "graph/library", "compiler", "tools/data", "tools/onnx", "tools/tflite"]
FOLDERS = [ROOT / part / "include" for part in PARTS]
NOT_CODE = re.compile(r'("[^"\n]*")|//.*|^#.*|\b(?:public|protected|private):', re.MULTILINE)
SCOPE = re.compile(r"(?P<kind>namespace|class|struct) (?P<name>[\w:]+)[^{]*\{(?P<inside>.*)\}")
FUNCTION = re.compile(r"(?P<before>[\w:<>,& ]*?)(?P<name>\w+)\((?P<rest>.*)")
VARIABLE = re.compile(r"(?:const )?(?P<type>[^={]+?)&? (?P<name>\w+)(?: = |(?=\{)|$)(?P<value>.*)")
# What a field without an initialiser holds. For any other type, Python says None.
EMPTY = {"Padding": "0", "std::string": '""'}
# How Python spells the parts of a default.
SPELLINGS = {
    r"^(\{\}|std::nullopt|nullptr)$": "None",
    r"^true$": "True",
    r"^false$": "False",
    r"^(b?float\d+|u?int\d+)$": r"_dtypes.\1",
    r"^[A-Z]\w+::(\w+)$": r'"\1"',
    r"^std::numbers::sqrt2$": repr(math.sqrt(2)),
    r"^std::int64_t\{(\d+)\}": r"\1",
    r"^\{(.+)\}$": r"(\1)",
}
PYTHON_VALUE = re.compile(r'None|True|False|_dtypes\.\w+|"[^"]*"|[-\d.e(), <]+')


@dataclass
class Variable:
    """A parameter or a field. The default is C++, and empty for a parameter that has none."""

    type: str
    name: str
    default: str


@dataclass
class Function:
    """A constructor has the name of its class. `options` are the fields of its options struct."""

    name: str
    header: Path
    result: str
    parameters: list[Variable]
    options: list[Variable]


def statements(code: str) -> Iterator[str]:
    """The declarations in a scope. Each ends with a semicolon, or with the brace of its body."""
    depth = start = 0
    for token in re.finditer(r'"[^"]*"|[(){};]', code):
        depth += (token[0] in "({") - (token[0] in ")}")
        ends_body = token[0] == "}" and not code.startswith((";", " <<"), token.end())
        if depth == 0 and (token[0] == ";" or ends_body):
            yield code[start : token.end()].strip().removesuffix(";")
            start = token.end()


def parameters_in(code: str) -> Iterator[str]:
    """Takes what follows a function's opening parenthesis."""
    depth = start = 0
    for token in re.finditer(r'"[^"]*"|[(){}<>,]', code):
        if depth == 0 and token[0] in ",)":
            yield code[start : token.start()].strip()
            start = token.end()
            if token[0] == ")":
                return
        depth += (token[0] in "({<") - (token[0] in ")}>")


class Headers:
    """What the headers declare, under names such as "linalg::qr"."""

    def __init__(self) -> None:
        self.functions: list[Function] = []
        self.structs: dict[str, list[Variable]] = {}
        self.constants: dict[str, str] = {}
        self.paths = [path for folder in FOLDERS for path in walk(folder)]
        for header in (path for path in self.paths if path.suffix == ".hpp"):
            code = NOT_CODE.sub(lambda found: found[1] or "", header.read_text())
            self.read_scope(" ".join(code.split()), "", header)
        for function in self.functions:
            if function.parameters and function.parameters[-1].name in ("options", "given"):
                function.options = self.fields_of(function.parameters.pop().type, function.name)

    def read_scope(self, code: str, scope: str, header: Path) -> None:
        for statement in statements(code):
            if statement.startswith(("using ", "enum ", "friend ", "template ")):
                continue
            if inner := SCOPE.fullmatch(statement):
                name = f"{scope}{inner['name']}::".removeprefix("croton::")
                if inner["kind"] == "struct":
                    self.structs[name.removesuffix("::")] = []
                self.read_scope(inner["inside"], name, header)
            elif function := FUNCTION.fullmatch(statement):
                self.read_function(function, scope, header)
            elif variable := VARIABLE.fullmatch(statement):
                kind, name, value = variable.groups()
                if "constexpr" in kind:
                    self.constants[name] = value
                elif (fields := self.structs.get(scope.removesuffix("::"))) is not None:
                    fields.append(Variable(kind, name, value or EMPTY.get(kind, "{}")))

    def read_function(self, found: re.Match[str], scope: str, header: Path) -> None:
        is_constructor = found["before"] in ("", "explicit ")
        name = scope.removesuffix("::") if is_constructor else scope + found["name"]
        variables = map(VARIABLE.fullmatch, parameters_in(found["rest"]))
        parameters = [Variable(*each.groups()) for each in variables if each]
        parameters = [each for each in parameters if each.type != "Site"]
        self.functions.append(Function(name, header, found["before"].strip(), parameters, []))

    def fields_of(self, struct: str, user: str) -> list[Variable]:
        """Looks in the scope of `user`, and then further out."""
        scopes = user.split("::")[:-1]
        names = ("::".join([*scopes[:depth], struct]) for depth in range(len(scopes), -1, -1))
        return next((self.structs[name] for name in names if name in self.structs), [])

    def in_python(self, variable: Variable) -> str:
        """The default, as Python source."""
        value = self.constants.get(variable.default.removeprefix("detail::"), variable.default)
        for pattern, spelling in SPELLINGS.items():
            value = re.sub(pattern, spelling, value)
        if not PYTHON_VALUE.fullmatch(value):
            sys.exit(f"{variable.name} = {variable.default}: add its spelling to {__file__}")
        return value

    def write(self, output: str, depfile: str, text: str) -> None:
        """Leaves a file alone that would not change, so that nothing is compiled again."""
        if not Path(output).exists() or Path(output).read_text() != text:
            Path(output).write_text(text)
        sources = " ".join(map(escape, [*self.paths, __file__]))
        Path(depfile).write_text(f"{escape(output)}: {sources}\n")
