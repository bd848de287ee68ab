"""Where things lie in the checkout."""

from pathlib import Path

import croton

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
PYTHON_SOURCE = ROOT / "tools/python/croton"
BUILD = Path(croton.__file__).absolute().parents[3]
PUBLIC_HEADERS = [
    folder for part in ("[!.]*", "graph/*", "tools/*") for folder in ROOT.glob(f"{part}/include")
] + [BUILD / "graph/core/include"]
