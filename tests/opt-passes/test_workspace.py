"""What a training step keeps in its workspace, and for how long."""

import numpy as np
import pytest
from helpers import inputs_like

import croton as ct

ROWS, NARROW, WIDE = 2048, 8, 512


def checked_step(rng, activation, layers):
    """The gradient of a residual network, once it has matched a finite difference."""
    shapes = [(ROWS, NARROW), *[(NARROW, WIDE), (WIDE, NARROW)] * layers]
    arrays = [rng.normal(size=shape) / 4 for shape in shapes]
    x, *weights = inputs = inputs_like(arrays)
    for up, down in zip(weights[::2], weights[1::2], strict=True):
        x = ct.tanh(x + activation(x @ up) @ down)
    cost = ct.mean(x * x)
    step, value = ct.function(inputs, ct.grad(cost, inputs)), ct.function(inputs, cost)
    moves = [rng.normal(size=shape) * 1e-8 for shape in shapes]
    rise = value(*map(np.add, arrays, moves)) - value(*map(np.subtract, arrays, moves))
    assert sum(map(np.vdot, step(*arrays), moves)) == pytest.approx(rise / 2, rel=1e-4, abs=0)
    return step


@pytest.mark.parametrize("activation", [ct.gelu, ct.silu, lambda z: z * (1 + ct.erf(z / 2**0.5))])
def test_a_layer_keeps_only_its_activation_and_the_input_of_that(rng, activation):
    assert checked_step(rng, activation, layers=3).report.workspace_bytes() < 7.5 * ROWS * WIDE * 8


def test_a_value_that_must_equal_a_maximum_stays_one_value(rng):
    def activation(z):
        y = z * z + z
        return y - ct.max(y, axis=0)

    checked_step(rng, activation, layers=1)


def test_large_buffers_take_the_room_of_several_small_ones():
    x = ct.tensor("x", (1000,))
    total = ct.cumsum(sum(ct.cumsum(x * i) for i in range(2, 10)))
    f = ct.function([x], ct.sum(ct.cumsum(ct.outer(x[:5], total), axis=1)))
    values = np.linspace(0, 1, 1000)
    assert f(values) == pytest.approx(
        44 * values.cumsum().cumsum().cumsum().sum() * sum(values[:5])
    )
    assert f.report.workspace_bytes() < 12 * values.nbytes
