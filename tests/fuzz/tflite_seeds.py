"""The models of TFLite's operator tests, which between them use every operator."""

import sys
from collections.abc import Iterator
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))

import tflite_models


def models() -> Iterator[bytes]:
    yield from tflite_models.plain_models().values()
    for dtype in ("int8", "uint8"):
        yield from tflite_models.quantised_models(dtype, side=4).values()
