#!/usr/bin/env python3
"""Prints the elementwise functions that take only tensors.

`cpp TABLES...` gives a function for each scalar row that has a description. The rows are read as
text, because their derivatives call those functions. `python HEADERS...` gives one for each such
C++ function that has a comment, and the other names of those.
"""

import re
import sys
from pathlib import Path

ROW = re.compile(r'\.name = "(\w+)",\s+\.description =((?:\s+".*?")+),(?:\s+\.arity = (\d))?')
DOCUMENTED = re.compile(r"/// (.*)\n(?:inline )?Tensor (\w+)\(((?:const Operand& \w+(?:, )?)+)\)")
OTHER_NAME = re.compile(r"inline Tensor (\w+)\(.*\) \{ return (\w+)\([\w, ]+\); \}")
# In Python these also take sizes, so _elementwise.py defines them.
ALSO_FOR_SIZES = {"maximum", "minimum"}


def print_cpp(tables: str) -> None:
    print('#pragma once\n\n#include "croton/operators.hpp"\n\nnamespace croton {\n')
    for name, literals, arity in sorted(ROW.findall(tables)):
        if arity not in ("", "1", "2"):
            sys.exit(f"{name}: a row with a description must take one or two operands")
        operands = ["a", "b"] if arity == "2" else ["x"]
        parameters = ", ".join(f"const Operand& {operand}" for operand in operands)
        print("///", "".join(re.findall(r'"(.*?)"', literals)))
        print(f"inline Tensor {name}({parameters}) {{")
        print(f'  return detail::row("{name}", {", ".join(operands)});\n}}')
    print("\n}  // namespace croton")


def print_python(headers: str) -> None:
    print("from __future__ import annotations\nfrom typing import TYPE_CHECKING")
    print("from croton import _core")
    print("if TYPE_CHECKING:\n    from croton._typing import Tensor, TensorLike")
    functions = [each for each in DOCUMENTED.findall(headers) if each[1] not in ALSO_FOR_SIZES]
    for description, name, declared in functions:
        operands = re.findall(r"& (\w+)", declared)
        parameters = ", ".join(f"{operand}: TensorLike" for operand in operands)
        print(f'\ndef {name}({parameters}, /) -> Tensor:\n    """{description}"""')
        print(f"    return _core.{name}({', '.join(operands)})")
    aliases = dict(OTHER_NAME.findall(headers))
    for alias, name in aliases.items():
        print(f"{alias} = {name}")
    print(f"__all__ = {sorted([*aliases, *(name for _, name, _ in functions)])}")


if __name__ == "__main__":
    language, *paths = sys.argv[1:]
    printer = {"cpp": print_cpp, "python": print_python}[language]
    printer("".join(Path(path).read_text() for path in paths))
