#!/usr/bin/env python3
"""Write a linker's version script that exports what the headers in some folders declare.

A namespace such as croton::onnx holds private names too, so each function gets a pattern of its
own. Patterns match mangled names, in which a name follows its length and so has no longer twin.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from hash_sources import escape, walk

NOT_CODE = re.compile(r'//.*|/\*.*?\*/|"(?:\\.|[^"\\])*"|^#.*|\benum class\b', re.MULTILINE)
TOKEN = re.compile(
    r"""\b(?P<kind>namespace|class|struct)\ (?P<scope>[\w:]+)(?:\ final)?(?:\ :[^;{]*|\ )\{
      | (?P<friend>\bfriend\ [^;({]*?)? \b(?P<function>operator\b[^;(]*|\w+)\(
      | [{}]""",
    re.VERBOSE,
)
# Constructors (C1), destructors (D1) and assignments (aS), which the compiler may also declare.
SPECIAL_MEMBER = "[CDa][0-9S]*"
OPERATOR = "[a-z][a-zA-Z]*"


def mangle(name: str) -> str:
    return "".join(f"{len(part)}{part}" for part in name.split("::"))


def patterns(header: str) -> Iterator[str]:
    # For each open brace, its kind and its mangled name. Bodies of functions have no kind.
    scopes: list[tuple[str | None, str]] = [(None, "")]
    for token in TOKEN.finditer(NOT_CODE.sub("", header)):
        kind, prefix = scopes[-1]
        if token[0] == "}":
            scopes.pop()
        elif token[0] == "{":
            scopes.append((None, prefix))
        elif token["scope"]:
            prefix += mangle(token["scope"])
            scopes.append((token["kind"], prefix))
            if token["kind"] != "namespace":
                yield from (f"_ZT[ISV]N{prefix}E", f"_ZN{prefix}{SPECIAL_MEMBER}")
        elif kind is not None:
            if token["friend"]:
                kind, prefix = next(scope for scope in reversed(scopes) if scope[0] == "namespace")
            name = token["function"]
            # A name ends at its parameters, its ABI tag or its template's arguments.
            rest = OPERATOR if re.match(r"operator\b", name) else mangle(name) + "[EBI]*"
            yield f"_ZN{prefix}{rest}"
            if kind != "namespace":
                yield f"_ZNK{prefix}{rest}"


def main(output: str, depfile: str, *folders: str) -> None:
    paths = [path for folder in folders for path in walk(Path(folder))]
    headers = [path.read_text() for path in paths if path.suffix == ".hpp"]
    exported = sorted({pattern for header in headers for pattern in patterns(header)})
    lines = ["{", "global:", *(f"  {pattern};" for pattern in exported), "local: *;", "};", ""]
    Path(output).write_text("\n".join(lines))
    Path(depfile).write_text(f"{escape(output)}: {' '.join(map(escape, paths))}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
