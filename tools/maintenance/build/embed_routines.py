#!/usr/bin/env python3
"""Write a header with an ir::SourceFile for each file of routines' code.

c/lu.inc becomes c_files::lu, and cuda/team.inc becomes cuda_files::team. The includes at the top of
a file become its dependencies. One further down is replaced by that file's own text.
"""

import argparse
import re
from graphlib import TopologicalSorter
from pathlib import Path

INCLUDE = re.compile(r'#include "(\w+)\.inc"\n')
HEAD = re.compile(rf"(#pragma once\n|{INCLUDE.pattern}|\n)*")


def split(path: Path) -> tuple[list[str], str]:
    """The names that the file includes at its top, and the rest of it."""
    text = path.read_text(encoding="utf-8")
    head = HEAD.match(text)
    end = head.end() if head else 0
    return INCLUDE.findall(text[:end]), text[end:]


def definitions(paths: list[Path], kind: str) -> str:
    files = {path.stem: split(path) for path in paths if path.parent.name == kind}
    bodies = {path.stem: split(path)[1] for path in paths if path.parent.name == "c"}
    lines = [f"namespace croton::{kind}_files {{"]
    for name in TopologicalSorter({name: files[name][0] for name in files}).static_order():
        if name not in files:
            continue  # An earlier header has it.
        includes, text = files[name]
        while INCLUDE.search(text):
            text = INCLUDE.sub(lambda found: bodies[found[1]], text)
        pointers = ", ".join(f"&{included}" for included in includes)
        value = f'"{name}", R"croton_text({text})croton_text", {{{pointers}}}'
        lines.append(f"inline constexpr ir::SourceFile {name}{{{value}}};")
    return "\n".join([*lines, "}", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("header", help="what the output includes")
    parser.add_argument("files", nargs="+", type=Path)
    given = parser.parse_args()
    parts = [definitions(given.files, kind) for kind in ("c", "cuda")]
    text = "".join([f'#pragma once\n#include "{given.header}"\n', *parts])
    given.output.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
