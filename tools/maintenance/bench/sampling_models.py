"""PyMC models of the kinds that people fit, on seeded data."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.random import Generator
from scipy.special import expit

#: Each adds its variables to the model of the context.
MODELS: dict[str, Callable[[Generator], None]] = {}


def model(fill: Callable[[Generator], None]) -> None:
    MODELS[fill.__name__] = fill


def effects(name: str, count: int) -> Any:
    return pm.HalfNormal(f"{name}_scale") * pm.Normal(name, shape=count)


@model
def item_response(rng: Generator) -> None:
    pupil, item = rng.integers(300, size=6000), rng.integers(40, size=6000)
    is_right = rng.random(6000) < expit(rng.normal(size=300)[pupil] - rng.normal(size=40)[item])
    lead = pm.Normal("ability", shape=300)[pupil] - effects("difficulty", 40)[item]
    sharpness = pm.LogNormal("sharpness", 0, 0.4, shape=40)[item]
    pm.Bernoulli("y", logit_p=sharpness * lead, observed=is_right)


@model
def robust_regression(rng: Generator) -> None:
    x = rng.normal(size=(2000, 12))
    inputs = pm.Data("x", x)
    y = pm.Data("seen", x @ rng.normal(size=12) + rng.standard_t(4, 2000))
    mean = inputs @ pm.Normal("weights", 0, 3, shape=12)
    pm.StudentT("y", pm.Gamma("nu", 2, 0.1), mu=mean, sigma=pm.HalfNormal("scale"), observed=y)


@model
def zero_inflated_counts(rng: Generator) -> None:
    x, site = rng.normal(size=(3000, 3)), rng.integers(60, size=3000)
    counts = rng.poisson(rng.gamma(2, np.exp(x[:, 0] / 2))) * (rng.random(3000) < 0.8)
    mean = pt.exp(x @ pm.Normal("weights", shape=3) + effects("site", 60)[site])
    share, spread = pm.Beta("share", 3, 1), pm.Exponential("spread", 0.3)
    pm.ZeroInflatedNegativeBinomial("y", share, mu=mean, alpha=spread, observed=counts)


@model
def ordinal(rng: Generator) -> None:
    x = rng.normal(size=(2000, 6))
    grades = np.digitize(x[:, 0] + rng.logistic(size=2000), [-2, -0.5, 0.5, 2])
    order = pm.distributions.transforms.ordered
    cuts = pm.Normal("cuts", 0, 3, shape=4, transform=order, initval=np.arange(4.0) - 1.5)
    score = x @ pm.Normal("weights", shape=6)
    pm.OrderedLogistic("y", score, cuts, compute_p=False, observed=grades)


@model
def softmax_regression(rng: Generator) -> None:
    x = rng.normal(size=(1500, 8))
    classes = np.argmax(x[:, :5] + rng.gumbel(size=(1500, 5)), axis=1)
    pm.Categorical("y", logit_p=x @ pm.ZeroSumNormal("weights", shape=(8, 5)), observed=classes)


@model
def hilbert_process(rng: Generator) -> None:
    x = rng.uniform(0, 10, (1000, 1))
    kernel = pm.HalfNormal("height") ** 2 * pm.gp.cov.Matern32(1, pm.LogNormal("length", 0, 0.5))
    curve = pm.gp.HSGP(m=[60], c=1.5, cov_func=kernel).prior("curve", x)
    pm.Poisson("y", pt.exp(1 + curve), observed=rng.poisson(np.exp(1 + np.sin(x[:, 0]))))


@model
def garch(rng: Generator) -> None:
    shares = pm.Dirichlet("shares", np.ones(3))
    returns = rng.standard_t(6, 1000)
    pm.GARCH11("y", pm.HalfNormal("floor"), shares[0], shares[1], 1.0, observed=returns)


@model
def epidemic(rng: Generator) -> None:
    def day(well: Any, ill: Any, contact: Any, recovery: Any) -> Any:
        caught = contact * well * ill
        return well - caught, ill + caught - recovery * ill

    rates = [pm.Beta("contact", 6, 14), pm.Beta("recovery", 2, 18)]
    start = [np.float64(0.999), np.float64(0.001)]
    _, ill = pytensor.scan(day, None, start, rates, n_steps=120, return_updates=False)
    cases = rng.poisson(2 + 300 * np.exp(-(((np.arange(120) - 45) / 18) ** 2)))
    pm.Poisson("y", 2 + 1000 * ill, observed=cases)
