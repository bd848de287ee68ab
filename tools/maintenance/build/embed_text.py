#!/usr/bin/env python3
"""Turn text files into the rows of a C++ table: {"stem", "contents"}, one per file."""

import sys
from pathlib import Path

output, *inputs = map(Path, sys.argv[1:])
with output.open("w", encoding="utf-8") as table:
    for path in inputs:
        text = path.read_text(encoding="utf-8")
        table.write(f'{{"{path.stem}", R"croton_text({text})croton_text"}},\n')
