"""Random formulas of exponentials keep their values and derivatives under the stabilising rules."""

import random

import numpy as np
import pytest
from helpers import check, check_grad

import croton as ct

# Each keeps positive operands positive, and of moderate size.
LEAVES = ["xp.exp(x)", "xp.exp(y)", "xp.exp(-x * y)", "sigmoid(x)", "softmax(y)", "(w * w + 1)"]
FORMS = [
    "({0} + {1})",
    "({0} * {1})",
    "({0} / {1})",
    "(1 + {0})",
    "(0.3 * {0})",
    "(w * w * {0} + {1})",
    "({0} + 2 * {1} - 0.5 * {1})",
    "({0} + (x > 0) * {1})",
    "({0} ** w)",
    "xp.sqrt({0})",
    "{0}.T",
    "{0}[::-1, [2, 0, 0]]",
    "xp.where(w > 0, {0}, {1})",
    "xp.concatenate([({0})[:1], ({1})[1:]])",
    "({0} / xp.sum({0}, axis=1, keepdims=True))",
    "({0} * xp.mean({1}, axis=0))",
    "({0} * xp.prod({1}, axis=1))",
    "({0} / xp.max({1}))",
]
ROOTS = ["xp.log({0})", "xp.log1p({0})", "{0} / {1}", "xp.log(1 - {0} / ({0} + {1}))"]


def formula(rng, depth):
    if depth == 0:
        return rng.choice(LEAVES)
    return rng.choice(FORMS).format(formula(rng, depth - 1), formula(rng, rng.randrange(depth)))


@pytest.mark.parametrize("seed", range(3))
def test_random_formulas_agree_with_numpy(seed):
    rng = random.Random(seed)
    texts = [
        rng.choice(ROOTS).format(formula(rng, rng.randint(1, 3)), formula(rng, 1))
        for _ in range(25)
    ]
    arrays = list(np.random.default_rng(seed).uniform(-1, 1, (3, 3, 3)))

    def results(x, y, w, xp=ct, sigmoid=ct.sigmoid, softmax=ct.softmax):
        names = {"x": x, "y": y, "w": w, "xp": xp, "sigmoid": sigmoid, "softmax": softmax}
        return {text: eval(text, names) for text in texts}

    expected = results(
        *arrays,
        xp=np,
        sigmoid=lambda x: 1 / (1 + np.exp(-x)),
        softmax=lambda x: np.exp(x) / np.exp(x).sum(axis=1, keepdims=True),
    )
    check(results, arrays, expected, rtol=1e-11, atol=1e-13, modes=["interpret"])
    check_grad(results, arrays, order=2, rtol=1e-5, atol=1e-6, modes=["interpret"])


def in_a_scan(step):
    return ct.scan(lambda total, _: (total + step(), None), 0.0, length=1)[0]


def in_a_while_loop(step):
    return ct.while_loop(lambda s: s[0] < 1, lambda s: (s[0] + 1, s[1] + step()), (0, 0.0))[1]


def in_a_branch(step):
    return ct.cond(ct.shared(True), step, lambda: 0.0)


BODIES = {
    "scan": in_a_scan,
    "while_loop": in_a_while_loop,
    "cond": in_a_branch,
    "checkpoint": lambda step: ct.checkpoint(step)(),
    "nested": lambda step: in_a_scan(lambda: in_a_branch(ct.checkpoint(step))),
}


@pytest.mark.parametrize("inside", BODIES.values(), ids=BODIES)
def test_rules_reach_what_a_body_captured(inside):
    def results(x):
        p, e, chosen = ct.sigmoid(x[0]), ct.exp(-x[0]), ct.softmax(x)[[0]]
        forms = [lambda: -ct.log(p), lambda: ct.log(1 + e), lambda: -ct.log(chosen[0])]
        costs = [inside(form) for form in forms]
        slope = inside(lambda: ct.grad(ct.log(p) ** 2, x)[0])
        return costs, [ct.grad(cost, x) for cost in costs], slope

    check(results, [np.array([-800.0, 0])], ([800] * 3, [[-1, 0], [-1, 0], [-1, 1]], -1600))


@pytest.mark.parametrize("inside", BODIES.values(), ids=BODIES)
def test_no_rule_passes_a_variable_that_a_body_captured(inside):
    def slopes(x):
        p = ct.sigmoid(x)
        return ct.grad(inside(lambda: ct.log(p)), [p, x])

    check(slopes, [np.array(0.0)], [2, 0.5])


def test_rules_reach_into_a_checkpoint():
    def results(x):
        costs = [-ct.log(ct.checkpoint(f)(x))[0] for f in (ct.softmax, ct.sigmoid)]
        return costs, [ct.grad(cost, x) for cost in costs]

    check(results, [np.array([-800.0, 0])], ([800, 800], [[-1, 1], [-1, 0]]))


@pytest.mark.parametrize("name", BODIES)
def test_random_formulas_that_end_in_a_body(name):
    rng = random.Random(name)
    parts = [(rng.choice(ROOTS), formula(rng, 2), formula(rng, 1)) for _ in range(6)]
    arrays = list(np.random.default_rng(0).uniform(-1, 1, (3, 3, 3)))

    def total(x, y, w, inside):
        names = {"x": x, "y": y, "w": w, "xp": ct, "sigmoid": ct.sigmoid, "softmax": ct.softmax}
        ends = [(root.format("a", "b"), eval(a, names), eval(b, names)) for root, a, b in parts]
        return inside(
            lambda: sum(ct.sum(eval(end, {"xp": ct, "a": a, "b": b})) for end, a, b in ends)
        )

    def difference(*tensors):
        costs = total(*tensors, BODIES[name]), total(*tensors, lambda step: step())
        slopes = [ct.stack(ct.grad(cost, list(tensors), disconnected="zero")) for cost in costs]
        return costs[0] - costs[1], ct.max(abs(slopes[0] - slopes[1]))

    check(difference, arrays, (0, 0), atol=1e-11)


def test_a_stable_form_of_captured_tensors_stays_out_of_the_loop():
    x, rows = ct.matrix("x"), ct.vector("rows", "int64")

    def work(table, read):
        cost = ct.scan(lambda total, row: (0.9 * total + read(table[row, 0]), None), 0.0, rows)[0]
        f = ct.function([x, rows], [cost, ct.grad(cost, x)])
        return sum(kernel.flops for kernel in f.profile(np.ones((64, 8)), np.arange(64)).kernels)

    assert work(ct.softmax(x), ct.log) <= 1.5 * work(ct.log_softmax(x), lambda value: value)


def test_a_stable_form_reads_nothing_for_a_branch_that_is_not_taken():
    def guarded(x):
        p = ct.sigmoid(x)
        return ct.cond(ct.asarray(x.shape[0]) > 7, lambda: ct.log(p[7]), lambda: 0.0)

    x = ct.vector("x")
    assert ct.function([x], guarded(x), mode="check")(np.zeros(4)) == 0


@pytest.mark.parametrize("inside", BODIES.values(), ids=BODIES)
def test_a_mask_in_a_body_shields_a_stable_form_outside_it(inside):
    def slopes(x, w):
        p = w * ct.exp(x)
        return ct.grad(inside(lambda: ct.sum(ct.where(w > 0, ct.log(p), 0))), [x, w])

    check(slopes, [np.zeros(2), np.array([0, 2.0])], [[0, 1], [0, 0.5]])
