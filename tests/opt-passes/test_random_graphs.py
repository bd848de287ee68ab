"""Random programs give the same compiled as interpreted, and gradients match finite differences."""

import os

import numpy as np
import pytest
from random_graphs import assert_close, random_cost, random_program

import croton as ct

# CROTON_TEST_SEEDS=first:last runs others.
FIRST, LAST = map(int, os.environ.get("CROTON_TEST_SEEDS", "0:120").split(":"))
SEEDS = range(FIRST, LAST)


@pytest.fixture(autouse=True)
def verify_passes(monkeypatch):
    monkeypatch.setenv("CROTON_VERIFY", "1")


def run_twice(seed, mode, large):
    program = random_program(seed, large=large)
    f = ct.function(program.inputs, program.outputs, updates=program.updates, mode=mode)
    before = [argument.copy() for argument in program.arguments]
    results = [*f(*program.arguments), *f(*program.arguments)]
    for argument, copy in zip(program.arguments, before, strict=True):
        np.testing.assert_array_equal(argument, copy)
    return results + [value.get_value() for value in program.updates]


@pytest.mark.parametrize("seed", SEEDS)
def test_compiled_equals_interpreted(seed, monkeypatch):
    monkeypatch.setenv("CROTON_LANES", ("1", "4", "8", "16")[seed // 6 % 4])
    large = seed % 5 == 0
    assert_close(run_twice(seed, "compile", large), run_twice(seed, "interpret", large))


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_derivatives_equal_finite_differences(seed):
    program = random_cost(seed)
    rng = np.random.default_rng(seed)
    directions = [np.asarray(rng.standard_normal(a.shape)) for a in program.arguments]

    def slope(cost):
        gradients = ct.grad(cost, program.inputs, disconnected="zero")
        return sum(ct.sum(g * d) for g, d in zip(gradients, along, strict=True))

    along = [ct.tensor(f"d{i}", shape=x.shape) for i, x in enumerate(program.inputs)]
    cost = program.outputs[0]
    forward = ct.jvp([cost], program.inputs, along, disconnected="zero")[0]
    f = ct.function(program.inputs + along, [cost, slope(cost), slope(slope(cost)), forward])

    def at(step):
        moved = (a + step * d for a, d in zip(program.arguments, directions, strict=True))
        return np.array(f(*map(np.asarray, moved), *directions))

    differences = (at(1e-6) - at(-1e-6)) / 2e-6
    _, first, second, tangent = at(0)
    np.testing.assert_allclose(
        [first, second, tangent], differences[[0, 1, 0]], rtol=1e-5, atol=1e-5
    )
