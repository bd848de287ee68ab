"""The defaults of the C++ functions, as in `_defaults.Linear.bias`.

The build writes the module itself: see tools/maintenance/build/write_defaults.py.
"""

from typing import Any

def __getattr__(owner: str) -> Any: ...
