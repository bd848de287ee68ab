"""Control flow and transforms take nests of tuples, lists, dicts and None."""

from collections import namedtuple

import numpy as np
import pytest
from helpers import evaluate
from numpy.testing import assert_allclose, assert_array_equal

import croton as ct

Point = namedtuple("Point", "x y")


def test_scan():
    def step(carry, row):
        assert carry["nothing"] is None
        total = carry["total"] + row.x * row.y
        # The keys are in another order on purpose.
        return {"count": [carry["count"][0] + 1], "nothing": None, "total": total}, (total, None)

    def fn(x):
        init = {"total": 0.0, "nothing": None, "count": [0]}
        carry, (totals, nothing) = ct.scan(step, init, Point(x, x + 1), reverse=True)
        assert nothing is None
        return [carry["total"], *carry["count"], totals]

    total, count, totals = evaluate(fn, [1.0, 2.0, 3.0])
    assert (total, count) == (20, 3)
    assert_array_equal(totals, [20, 18, 12])


def test_scan_with_no_sequence_or_no_carry():
    powers = evaluate(lambda: ct.scan(lambda c, x: (2 * c, c), 1, length=4)[1])
    assert_array_equal(powers, [1, 2, 4, 8])
    squares = evaluate(lambda x: ct.scan(lambda c, x: (c, x * x), None, x)[1], [2, 3])
    assert_array_equal(squares, [4, 9])


def test_while_loop_and_cond():
    def fn(limit):
        a, b = ct.while_loop(lambda s: s[1] < limit, lambda s: (s[1], s[0] + s[1]), (0, 1))
        return ct.cond(a > 10, lambda: {"a": a, "b": b}, lambda: {"b": -b, "a": 0})

    assert evaluate(fn, 20) == {"a": 13, "b": 21}
    assert evaluate(fn, 4) == {"a": 0, "b": -5}


def test_vmap_with_axes_for_each_part():
    def fn(weights, x, power):
        return {"y": (weights["scale"] * x + weights["shift"]) ** int(power)}

    def mapped(scale, shift, x):
        in_axes = ({"shift": None, "scale": 0}, 1, None)
        return ct.vmap(fn, in_axes, out_axes=1)({"scale": scale, "shift": shift}, x, 2)

    scale, x = np.array([1.0, 2.0, 3.0]), np.arange(6.0).reshape(2, 3)
    assert_array_equal(evaluate(mapped, scale, 0.5, x)["y"], (scale * x + 0.5) ** 2)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: ct.scan(lambda c, row: c, 0.0, x), r"must return \(carry, y\)"),
        (lambda x: ct.scan(lambda c, row: (c[0], c), (0.0, 0.0), x), r"as \(\*, \*\), not \*"),
        (lambda x: ct.cond(x[0] > 0, lambda: {"a": x}, lambda: {"b": x}), "other branch"),
        (lambda x: ct.vmap(ct.add, (0, 0, 0))(x, x), "in_axes"),
    ],
)
def test_structures_that_differ_are_refused(build, message):
    with pytest.raises(ct.ShapeError, match=message):
        build(ct.vector("x"))


def test_derivatives_keep_the_structure():
    def fn(a, b, unused):
        slopes = ct.grad(a * b, {"pair": Point(a, b), "unused": unused}, disconnected="zero")
        with pytest.raises(ct.Error):
            ct.grad(a * b, [a, unused])
        pulled = ct.vjp({"p": a * b, "s": a + b}, (a, b), {"s": 10.0, "p": 1.0})
        pushed = ct.jvp([a * b], [a, b], [1.0, 10.0])
        return [slopes["pair"].x, slopes["pair"].y, slopes["unused"], *pulled, *pushed]

    assert evaluate(fn, 2.0, 3.0, 4.0) == [3, 2, 0, 13, 12, 23]


def test_custom_gradient_unwraps_single_values():
    clipped = ct.custom_gradient(lambda x: 5 * x, lambda x, y, g: g * x)
    first_only = ct.custom_gradient(
        lambda a, b: (a + b, a * b), lambda inputs, outputs, g: (g[0] * outputs[1], None)
    )

    def fn(a, b):
        both = ct.grad(first_only(a, b)[0], [a, b], disconnected="zero")
        return [clipped(a), ct.grad(clipped(a), a), *both]

    assert evaluate(fn, 2.0, 3.0) == [10, 2, 6, 0]


def test_verify_grad_finds_a_wrong_rule():
    ct.verify_grad(lambda a, b: [ct.sin(a) * b, a], [np.array([0.3, 0.7]), 2.0])
    with pytest.raises(ct.Error):
        ct.verify_grad(ct.custom_gradient(ct.sin, lambda x, y, g: g * y), [np.array([0.3])])


@pytest.mark.parametrize("form", [dict, list])
def test_replacements_take_dicts_or_pairs_with_any_values(form):
    x, y = ct.tensor("x", 2), ct.scalar("y", "float32")
    count, rate = ct.shared(np.zeros(2)), ct.shared(np.float32(1))
    updates, givens = form([(count, np.ones(2)), (rate, 0.1)]), form([(x, [1.0, 2.0]), (y, 3)])
    assert_array_equal(ct.function([], x * y, updates, givens, mode="interpret")(), [3, 6])
    assert_array_equal(count.get_value(), 1)
    assert rate.get_value() == np.float32(0.1)
    assert_allclose(evaluate(lambda: ct.replace({"z": x + y}, givens))["z"], [4, 5])
