#!/usr/bin/env python3
"""Write a C++ file that holds a hash of source files and folders, and a depfile that lists them."""

import hashlib
import sys
from collections.abc import Iterator
from pathlib import Path


def walk(path: Path) -> Iterator[Path]:
    """Folders are listed too, so that a new file in one renews the hash."""
    if path.exists() and not path.name.startswith(".") and not path.name.endswith("~"):
        yield path
        if path.is_dir():
            for child in sorted(path.iterdir()):
                yield from walk(child)


def escape(path: object) -> str:
    return str(path).replace(" ", "\\ ").replace("#", "\\#").replace("$", "$$")


def main(output: str, depfile: str, root: str, *names: str) -> None:
    paths = [path for name in names for path in walk(Path(root, name))]
    digest = hashlib.blake2b(digest_size=16)
    for path in filter(Path.is_file, paths):
        contents = path.read_bytes()
        digest.update(f"{path.relative_to(root)}\0{len(contents)}\0".encode() + contents)
    Path(output).write_text(
        "namespace croton::compiler {\n"
        f'extern const char* const kSourceHash = "{digest.hexdigest()}";\n'
        "}\n"
    )
    Path(depfile).write_text(f"{escape(output)}: {' '.join(map(escape, paths))}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
