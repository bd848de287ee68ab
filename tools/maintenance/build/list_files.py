#!/usr/bin/env python3
"""Print the files that match some patterns, in the folder that Meson is reading."""

import os
import sys
from pathlib import Path

folder = Path(os.environ["MESON_SOURCE_ROOT"], os.environ["MESON_SUBDIR"])
for pattern in sys.argv[1:]:
    for path in sorted(folder.glob(pattern)):
        print(path.relative_to(folder))
