"""Writes the C++ and the Python function of each scalar row that has a description.

It reads the rows as text, because a row's derivative may call a function that is not yet written.
With --check, it only compares.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[3]
# The C++ header and the Python module that get the rows of some tables.
DESTINATIONS = [
    ("elementwise.hpp", "_elementary.py", ["basic.cpp", "elementary.cpp"]),
    ("special.hpp", "_special.py", ["special.cpp"]),
]
# In Python these also take sizes, so _elementwise.py defines them.
ALSO_FOR_SIZES = {"maximum", "minimum"}
ROW = re.compile(r'\.name = "(\w+)",\s+\.description =((?:\s+".*?")+),(?:\s+\.arity = (\d))?')
WRITTEN_PART = re.compile(r"(?<=from the scalar rows\.\n).*(?=^\S+ End of the rows\.)", re.S | re.M)
LINE_WIDTH = 100


class Row(NamedTuple):
    name: str
    description: str
    parameters: list[str]


def rows_in(table: str) -> Iterator[Row]:
    for name, literals, arity in ROW.findall((ROOT / "graph/core/scalar" / table).read_text()):
        if arity not in ("", "1", "2"):
            sys.exit(f"{name}: a row with a description must take one or two operands")
        description = "".join(re.findall(r'"(.*?)"', literals))
        yield Row(name, description, ["a", "b"] if arity == "2" else ["x"])


def in_cpp(row: Row) -> str:
    parameters = ", ".join(f"const Operand& {name}" for name in row.parameters)
    head = f"inline Tensor {row.name}({parameters})"
    body = f'return detail::row("{row.name}", {", ".join(row.parameters)});'
    line = f"{head} {{ {body} }}"
    definition = line if len(line) <= LINE_WIDTH else f"{head} {{\n  {body}\n}}"
    return f"/// {row.description}\n{definition}\n"


def in_python(row: Row) -> str:
    head = f"{row.name} = {'_unary' if len(row.parameters) == 1 else '_binary'}"
    arguments = f'"{row.name}", "{row.description}"'
    line = f"{head}({arguments})"
    return f"{line}\n" if len(line) <= LINE_WIDTH else f"{head}(\n    {arguments}\n)\n"


def update(path: Path, functions: list[str]) -> None:
    present = path.read_text()
    before, after = WRITTEN_PART.split(present)
    current = "".join([before, *functions, after])
    if current == present:
        return
    if sys.argv[1:] == ["--check"]:
        sys.exit(f"{path.name} is out of date. Run `tools/dev names`.")
    path.write_text(current)


if __name__ == "__main__":
    for header, module, tables in DESTINATIONS:
        rows = sorted(row for table in tables for row in rows_in(table))
        update(ROOT / "graph/core/include/croton" / header, [in_cpp(row) for row in rows])
        plain = [in_python(row) for row in rows if row.name not in ALSO_FOR_SIZES]
        update(ROOT / "tools/python/croton" / module, plain)
