"""Random formulas of exponentials keep their values and derivatives under the stabilising rules."""

import random

import numpy as np
import pytest

import croton as ct
from helpers import check, check_grad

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
