"""A row of the scalar tables works everywhere, and needs no test of its own for that.

The interpreter is the oracle here. tests/graph/core/scalar_table_test.cpp checks the derivatives.
"""

import numpy as np
import pytest
from emitted import driver_results, write_driver
from helpers import inputs_like
from onnx_helpers import assert_agree, run_in_onnxruntime

import croton as ct
from croton import _core

# The first operand of some rows is a whole number. 19 elements leave a partial vector.
OPERANDS = [
    np.array([-2.3, -0.41, 0.37, 0.8, 1, 1.21, 2, 3, 3.4] * 2 + [0.5]),
    np.linspace(3, 7, 19),
]
ONLY_FOR_INTEGERS = {"philox", "rescale", "shift_left", "shift_right"}
ROWS = sorted(_core.rows.keys() - ONLY_FOR_INTEGERS - {"cast"})


def function_of(names, dtype, mode):
    """The rows' values, then their gradients, and arguments for it."""
    arguments = [operand.astype(dtype) for operand in OPERANDS]
    inputs = inputs_like(arguments, static=True)
    values = [getattr(_core, name)(*inputs[: _core.rows[name]]) for name in names]
    slopes = [ct.grad(ct.sum(value), inputs[0], disconnected="zero") for value in values]
    return ct.function(inputs, values + slopes, mode=mode), arguments


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_saved_compiled_and_emitted(dtype, tmp_path):
    f, arguments = function_of(ROWS, dtype, "interpret")
    expected = f(*arguments)
    f.save(tmp_path / "rows.croton")
    assert_agree(ct.load(tmp_path / "rows.croton", mode="compile")(*arguments), expected)
    write_driver(tmp_path, f, arguments, expected)
    assert_agree(driver_results(tmp_path, "tcc", expected * 2), expected * 2)


@pytest.mark.parametrize("name", ROWS)
def test_exported_or_refused_by_name(name, tmp_path):
    f, arguments = function_of([name], "float32", "interpret")
    try:
        ct.onnx.save(f, tmp_path / "row.onnx")
    except ct.Error as error:
        assert f"ONNX has no operator for '{name}'" in str(error)
    else:
        assert_agree(run_in_onnxruntime(str(tmp_path / "row.onnx"), arguments), f(*arguments))
