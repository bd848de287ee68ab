"""Where things lie in the checkout."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
PYTHON_SOURCE = ROOT / "tools/python/croton"
PUBLIC_HEADERS = [
    folder for part in ("[!.]*", "graph/*", "tools/*") for folder in ROOT.glob(f"{part}/include")
]
