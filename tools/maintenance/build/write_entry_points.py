"""Writes the entry points of pyproject.toml where Python looks for those of installed packages.

Other libraries then find the package in the build folder too. Usage: PYPROJECT FOLDER
"""

import sys
import tomllib
from pathlib import Path

project, folder = map(Path, sys.argv[1:])
lines = []
for group, entries in tomllib.loads(project.read_text())["project"]["entry-points"].items():
    lines += [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
folder.mkdir(exist_ok=True)
# Under another name, so that pip does not take Croton to be installed.
(folder / "METADATA").write_text("Metadata-Version: 2.1\nName: croton-build\nVersion: 0\n")
(folder / "entry_points.txt").write_text("\n".join(lines) + "\n")
folder.touch()
