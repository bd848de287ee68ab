"""Writes croton/_defaults.py, with the C++ defaults that some Python files refer to.

`_defaults.Linear.bias` is the default of `bias` in the one C++ function, constructor or struct
whose name ends in Linear. Where there are several, say more: `_defaults.init_uniform.low`.
"""

import re
import sys
from collections import defaultdict
from pathlib import Path

from read_headers import Headers, Variable

PREFACE = """\
# The build wrote this file from the C++ headers.
from types import SimpleNamespace
from croton import _dtypes

"""


def default_of(owner: str, parameter: str, headers: Headers) -> str:
    functions = [(each.name, each.parameters + each.options) for each in headers.functions]
    found: dict[str, Variable] = {}
    for name, variables in [*functions, *headers.structs.items()]:
        parts = name.split("::")
        endings = ["_".join(parts[start:]) for start in range(len(parts))]
        for variable in variables:
            if owner in endings and variable.name == parameter and variable.default:
                found.setdefault(name, variable)
    if len(found) != 1:
        sys.exit(f"_defaults.{owner}.{parameter} must name one C++ default, not {list(found)}")
    return headers.in_python(*found.values())


def main(output: str, depfile: str, *sources: str) -> None:
    headers = Headers()
    code = "".join(Path(source).read_text() for source in sources if source.endswith(".py"))
    owners = defaultdict(list)
    for owner, parameter in sorted(set(re.findall(r"\b_defaults\.(\w+)\.(\w+)", code))):
        owners[owner].append(f"{parameter}={default_of(owner, parameter, headers)}")
    lines = [f"{owner} = SimpleNamespace({', '.join(each)})\n" for owner, each in owners.items()]
    headers.write(output, depfile, PREFACE + "".join(lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
