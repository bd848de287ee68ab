"""mode="check" names the line that made a NaN, or the first that compiled code got wrong."""

import inspect
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import croton as ct


def blamed(build, *values, dtype="float64"):
    """The source of the line that the error names, and the rest of its message."""
    x = ct.tensor("x", np.shape(values), dtype)
    with pytest.raises(ct.Error) as error:
        ct.function([x], build(x), mode="check")(np.array(values, dtype))
    line, message = re.fullmatch(r".*test_check_mode.py:(\d+): (.*)", str(error.value)).groups()
    return inspect.findsource(blamed)[0][int(line) - 1].strip(), message


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16"])
def test_a_value(dtype):
    def build(x):
        root = ct.sqrt(x - 1)
        return ct.sum(ct.tanh(root[::-1]) * 2)

    assert blamed(build, 2, 0, dtype=dtype) == (
        "root = ct.sqrt(x - 1)",
        "sqrt: made the first NaN, as sqrt(-1) at [1]",
    )


def test_a_gradient():
    def build(x):
        powers = np.array([3.0, -2.0]) ** x
        cost = ct.sum(powers)
        return ct.grad(cost, x)

    assert blamed(build, 2, 2) == (
        "powers = np.array([3.0, -2.0]) ** x",
        "gradient of pow: made the first NaN, as log(-2) at [1]",
    )


def test_the_source_of_an_infinity_is_named_too():
    _, message = blamed(lambda x: (ct.log(x) + 1)[::-1] * x[::-1], 0, 1)
    assert "multiply(-inf, 0) at [1]; an infinity came from log at test_check_mode.py:" in message


def test_a_nan_that_is_discarded_is_not_blamed():
    def build(x):
        logs = ct.log(x)
        late = ct.asin(logs)
        return ct.where(x > 0, late, 0)

    assert blamed(build, -1, 1, 100)[0] == "late = ct.asin(logs)"


@pytest.mark.parametrize("loop", ["scan", "while"])
def test_inside_a_loop(loop):
    def step(c):
        halved = c / 2
        return ct.log(halved)

    def build(x):
        if loop == "scan":
            return ct.scan(lambda c, _: (step(c), None), x, length=5)[0]
        return ct.while_loop(lambda c: ct.all(c != 7), step, x, max_steps=5)

    assert blamed(build, 50)[0] == "return ct.log(halved)"


@pytest.mark.parametrize(
    "build",
    [
        lambda x: ct.erfinv(x),
        lambda x: ct.gamma(x),
        lambda x: ct.exp(ct.log(x)),
        lambda x: ct.linalg.cholesky(ct.diag(x)),
        lambda x: (x * np.inf) @ np.array([1.0, -1.0]),
    ],
)
def test_formulas_rules_routines_and_products(build):
    assert "made the first NaN" in blamed(build, -2, -2)[1]


@pytest.mark.parametrize(
    "function", [ct.exp, ct.sign, ct.erfinv, ct.digamma, ct.softmax, ct.sort, ct.cumsum, ct.max]
)
def test_a_given_nan_is_no_fault(function):
    x = ct.vector("x")
    y = [function(x), ct.where(x > 0, np.nan, x)]
    values = np.array([0.5, np.nan, -0.25])
    values.view("uint64")[1] |= 2 << 29  # The payload of some maker.
    for found, expected in zip(
        *(ct.function([x], y, mode=m)(values) for m in ("check", "compile")), strict=True
    ):
        assert_array_equal(found, expected)


def test_a_new_nan_beside_a_given_one():
    assert blamed(lambda x: ct.log(x), np.nan, -1)[1].endswith("log(-1) at [1]")


def test_an_update_that_would_be_nan_is_refused():
    w = ct.shared(np.array([1.0, -1.0]))
    with pytest.raises(ct.Error, match="log: made the first NaN"):
        ct.function([], updates={w: ct.log(w)}, mode="check")()
    assert_array_equal(w.get_value(), [1, -1])


def test_the_first_mismatch_is_named(tmp_path, monkeypatch):
    """With a compiler that gets one constant wrong."""
    (tmp_path / "cc").write_text(
        '#!/bin/sh\nfor a; do case $a in *.c) sed -i s/1.2345/9.0/ "$a";; esac; done\n'
        'exec cc "$@"\n'
    )
    (tmp_path / "cc").chmod(0o700)
    monkeypatch.setenv("CROTON_CC", str(tmp_path / "cc"))

    def build(x):
        shifted = x + 1
        scaled = shifted * 1.2345
        return ct.sum(scaled * x)

    assert blamed(build, -1, 1) == (
        "scaled = shifted * 1.2345",
        "multiply: element 1 is 18 when compiled, but 2.469 when interpreted",
    )


def test_the_operands_are_those_of_the_nan_that_got_through():
    message = blamed(lambda x: ct.where(x == -1, 0, ct.log(x)), -1, 2, -5)[1]
    assert message.endswith("log(-5) at [2]")


def test_rounding_that_a_program_magnifies_is_no_mismatch(rng):
    """The bias before a batch norm has a gradient of mere noise, which Adam scales up."""
    x, y = ct.tensor("x", (16, 8), "float32"), ct.tensor("y", (16,), "int64")
    model = ct.nn.Sequential(ct.nn.Linear(8, 16), ct.nn.BatchNorm(16), ct.relu, ct.nn.Linear(16, 4))
    loss = ct.mean(ct.cross_entropy(model(x, training=True), y))
    updates = ct.solvers.Adam(1e-3).updates(loss, model.parameters())
    step = ct.function([x, y], [loss, ct.sum(1e4 * x - ct.mean(1e4 * x))], updates, mode="check")
    batch = rng.normal(size=(16, 8)).astype("float32"), rng.integers(0, 4, 16)
    assert step(*batch)[0] > step(*batch)[0] > step(*batch)[0]
