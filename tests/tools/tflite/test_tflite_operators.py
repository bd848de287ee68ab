"""Each operator against LiteRT's reference kernels, as it is loaded and as it is saved again."""

import io
import re
from pathlib import Path

import numpy as np
import pytest
import tflite_models
from tflite_helpers import (
    Slot,
    assert_same,
    operators_in,
    random_arguments,
    run_in_litert,
    stored,
    unpacked,
)

import croton as ct

PLAIN = tflite_models.plain_models()
QUANTISED = {
    f"{title} {dtype}": model
    for dtype in ("int8", "uint8")
    for title, model in tflite_models.quantised_models(dtype).items()
}
MODELS = PLAIN | QUANTISED


def steps_allowed(title):
    """This kernel computes in floats, so a half may go either way."""
    return 1 if re.match("RESIZE_BILINEAR.*uint8", title) else 0


@pytest.mark.parametrize("title", MODELS)
def test_an_operator_there_and_back(title):
    model, rng = MODELS[title], np.random.default_rng(0)
    f = ct.tflite.load(model, dynamic=True, mode="interpret")
    ct.tflite.save(f, again := io.BytesIO())
    for _ in range(3):
        arguments = random_arguments(model, rng)
        # This one reference kernel leaves out the last channel of each window.
        expected = run_in_litert(model, arguments, title != "LOCAL_RESPONSE_NORMALIZATION")
        assert_same(f(*arguments), expected, steps_allowed(title))
        assert_same(run_in_litert(again.getvalue(), arguments), expected, steps_allowed(title))
    # The default kernels round in other ways.
    default = run_in_litert(again.getvalue(), arguments, reference=False)
    assert_same(default, expected, 2 if title in QUANTISED else 0)


@pytest.mark.parametrize("title", [title for title in QUANTISED if title.endswith(" int8")])
def test_an_int8_operator_is_saved_without_floats(title):
    def floats_in(model):
        return sum(tensor.type == 0 for tensor in unpacked(model).subgraphs[0].tensors)

    ct.tflite.save(ct.tflite.load(QUANTISED[title]), again := io.BytesIO())
    assert floats_in(again.getvalue()) == floats_in(QUANTISED[title]), operators_in(
        again.getvalue()
    )


def test_all_int8_operators_compiled_into_one_function():
    models = [model for title, model in QUANTISED.items() if title.endswith(" int8")]
    rng, inputs, outputs, arguments, expected = np.random.default_rng(1), [], [], [], []
    for model in models:
        f = ct.tflite.load(model)
        own = [ct.tensor("", x.shape, x.dtype) for x in f.inputs]
        results = f(*own)
        inputs += own
        outputs += results if isinstance(results, list) else [results]
        arguments += (given := random_arguments(model, rng))
        expected += run_in_litert(model, given)
    whole = ct.function(inputs, outputs)
    assert_same(whole(*arguments), expected)
    assert "double" not in whole.source()


def test_an_int8_lstm_is_near_the_integer_kernel():
    rng = np.random.default_rng(0)
    x, result = Slot((2, 6, 5), "int8", (0.02, 3)), Slot((), "int8", (1 / 128, 0))

    def weights(*shape):
        return stored(rng.integers(-127, 128, shape), "int8", (0.004, 0))

    def bias(count):
        return stored(rng.integers(-3000, 3000, count), "int32", (0.02 * 0.004, 0))

    def states(width):
        hidden = Slot((2, width), "int8", result.grid, is_variable=True)
        return hidden, Slot((2, 4), "int16", (2.0**-12, 0), is_variable=True)

    gates = [Slot((0,)) for _ in range(4)] + [Slot((0,), "int8", result.grid)]
    model = tflite_models.lstm(x, weights, bias, states, result, intermediates=gates)
    f = ct.tflite.load(model, mode="interpret")
    for _ in range(20):
        arguments = random_arguments(model, rng)
        assert_same(f(*arguments), run_in_litert(model, arguments), steps=1)


def test_every_operator_is_tested_and_in_the_manual():
    names = set(ct._core.tflite_operator_names())
    assert names == {name for model in MODELS.values() for name in operators_in(model)}
    manual = (Path(__file__).parents[3] / "docs/tflite.md").read_text()
    table = manual.partition("## Operators")[2].partition("\n\n| ")[2].partition("\n\n")[0]
    assert set(re.findall(r"`([A-Z][A-Z\d_]+)`", table)) == names
