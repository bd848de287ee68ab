#!/usr/bin/env python3
"""Turn text files into the rows of a C++ table: {"stem", "contents"}, one per file."""

import sys
from pathlib import Path


def row(path: Path) -> str:
    return f'{{"{path.stem}", R"croton_text({path.read_text(encoding="utf-8")})croton_text"}},\n'


def main(output: str, *inputs: str) -> None:
    Path(output).write_text("".join(row(Path(name)) for name in inputs), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
