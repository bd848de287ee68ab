"""The density and the gradient of each of PyMC's distributions, against PyTensor's code."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.compile.mode import Mode

import croton.pymc
import croton.pytensor

pytestmark = pytest.mark.unsanitized("they test Python code, on slow imports")

PYTHON = Mode("py", "fast_compile")
RING = np.roll(np.eye(4, dtype=int), 1, 0) + np.roll(np.eye(4, dtype=int), -1, 0)
GRID = np.linspace(-3, 3, 9)


class Parameters:
    """Made from a model's first free variable, so that the gradient reaches each."""

    def __init__(self):
        free = pm.Normal("free", shape=(4, 3))
        self.real = free[0]
        self.a, self.b, self.c = (0.7 + pt.exp(free[row]) for row in (1, 2, 3))
        self.unit, self.other_unit = pt.sigmoid(free[1]), pt.sigmoid(free[2])
        self.simplex = pt.special.softmax(free[3], axis=-1)
        self.cov = free[1:] @ free[1:].T + np.eye(3)
        self.cuts = pt.cumsum(self.a) - 3


def normal(shape=()):
    return pm.Normal.dist(0, 2, shape=shape)


def walk(p, **others):
    return {"mu": p.real, "init_dist": pm.MvNormal.dist(0, np.eye(3)), "steps": 4, **others}


def custom(p):
    return {"logp": lambda x, mean: -pt.abs(x - mean), "args": [p.real], "shape": 3}


CONTINUOUS = {
    "AR": lambda p: dict(rho=p.unit[:2], sigma=p.a[0], init_dist=normal(2), steps=5),
    "AsymmetricLaplace": lambda p: dict(kappa=p.a, mu=p.real, b=p.b),
    "Beta": lambda p: dict(alpha=p.a, beta=p.b),
    "CAR": lambda p: dict(mu=p.real[0] * np.ones(4), W=RING, alpha=p.unit[0], tau=p.b[0]),
    "Cauchy": lambda p: dict(alpha=p.real, beta=p.a),
    "ChiSquared": lambda p: dict(nu=p.a),
    "CustomDist": custom,
    "DensityDist": custom,
    "Dirichlet": lambda p: dict(a=p.a),
    "EulerMaruyama": lambda p: dict(
        dt=0.1,
        sde_fn=lambda x, rate, noise: (-rate * x, noise),
        sde_pars=(p.a[0], p.b[0]),
        init_dist=normal(),
        shape=6,
        initval=np.zeros(6),
    ),
    "ExGaussian": lambda p: dict(mu=p.real, sigma=p.a, nu=p.b),
    "Exponential": lambda p: dict(lam=p.a),
    "Flat": lambda p: dict(shape=2),
    "GARCH11": lambda p: dict(
        omega=p.a[0], alpha_1=p.unit[0] / 2, beta_1=p.unit[1] / 2, initial_vol=p.b[0], steps=5
    ),
    "Gamma": lambda p: dict(alpha=p.a, beta=p.b),
    "GaussianRandomWalk": lambda p: dict(mu=p.real, sigma=p.a, init_dist=normal(), steps=4),
    "Gumbel": lambda p: dict(mu=p.real, beta=p.a),
    "HalfCauchy": lambda p: dict(beta=p.a),
    "HalfFlat": lambda p: dict(shape=2),
    "HalfNormal": lambda p: dict(sigma=p.a),
    "HalfStudentT": lambda p: dict(nu=p.a, sigma=p.b),
    "ICAR": lambda p: dict(W=RING, sigma=p.a[0]),
    "Interpolated": lambda p: dict(x_points=GRID, pdf_points=np.exp(-(GRID**2) / 2), shape=3),
    "InverseGamma": lambda p: dict(alpha=p.a, beta=p.b),
    "KroneckerNormal": lambda p: dict(
        mu=pt.tile(p.real, 2), covs=[p.cov, np.array([[2, 0.5], [0.5, 1]])], sigma=p.a[0]
    ),
    "Kumaraswamy": lambda p: dict(a=p.a, b=p.b),
    "LKJCholeskyCov": lambda p: dict(n=3, eta=2.0, sd_dist=pm.Exponential.dist(p.a)),
    "LKJCorr": lambda p: dict(n=3, eta=2.0),
    "Laplace": lambda p: dict(mu=p.real, b=p.a),
    "LogNormal": lambda p: dict(mu=p.real, sigma=p.a),
    "Logistic": lambda p: dict(mu=p.real, s=p.a),
    "Lognormal": lambda p: dict(mu=p.real, tau=p.a),
    "MatrixNormal": lambda p: dict(mu=pt.outer(p.real, p.a), rowcov=p.cov, colcov=pt.diag(p.b)),
    "Mixture": lambda p: dict(
        w=p.simplex,
        comp_dists=[normal(), pm.Laplace.dist(p.real[0], 1), pm.StudentT.dist(p.a[0])],
        shape=4,
    ),
    "Moyal": lambda p: dict(mu=p.real, sigma=p.a),
    "MvGaussianRandomWalk": lambda p: walk(p, cov=p.cov),
    "MvNormal": lambda p: dict(mu=p.real, tau=p.cov, shape=(2, 3)),
    "MvStudentT": lambda p: dict(nu=p.a[0], mu=p.real, scale=p.cov),
    "MvStudentTRandomWalk": lambda p: walk(p, nu=p.a[0], scale=p.cov),
    "Normal": lambda p: dict(mu=p.real, sigma=p.a),
    "NormalMixture": lambda p: dict(w=p.simplex, mu=p.real, sigma=p.a, shape=5),
    "Pareto": lambda p: dict(alpha=p.a, m=p.b),
    "RandomWalk": lambda p: dict(
        init_dist=normal(), innovation_dist=pm.Laplace.dist(p.real[0], p.a[0]), steps=4
    ),
    "Rice": lambda p: dict(nu=p.a, sigma=p.b),
    "SkewNormal": lambda p: dict(mu=p.real, sigma=p.a, alpha=p.b),
    "SkewStudentT": lambda p: dict(a=p.a, b=p.b, mu=p.real, sigma=p.c),
    "StickBreakingWeights": lambda p: dict(alpha=p.a[0], K=3),
    "StudentT": lambda p: dict(nu=p.a, mu=p.real, sigma=p.b),
    "Triangular": lambda p: dict(lower=-p.a, c=p.unit / 2, upper=p.b),
    "Truncated": lambda p: dict(dist=pm.StudentT.dist(p.a, mu=p.real), lower=-1, upper=p.b),
    "TruncatedNormal": lambda p: dict(mu=p.real, sigma=p.a, lower=-1, upper=p.b),
    "Uniform": lambda p: dict(lower=-p.a, upper=p.b),
    "VonMises": lambda p: dict(mu=p.real, kappa=p.a),
    "Wald": lambda p: dict(mu=p.a, lam=p.b),
    "Weibull": lambda p: dict(alpha=p.a, beta=p.b),
    "Wishart": lambda p: dict(nu=5, V=np.eye(3) + 0.3),
    "ZeroSumNormal": lambda p: dict(sigma=p.a[0], n_zerosum_axes=2, shape=(3, 4)),
}
COUNTS, BITS, SPREAD = [[0, 2, 3], [1, 0, 5]], [[0, 1, 1], [1, 0, 1]], [[0, 2, 3], [4, 0, 1]]
OBSERVED = {
    "Bernoulli": (BITS, lambda p: dict(logit_p=p.real)),
    "BetaBinomial": (COUNTS, lambda p: dict(n=5, alpha=p.a, beta=p.b)),
    "Binomial": (COUNTS, lambda p: dict(n=5, p=p.unit)),
    "Categorical": ([0, 2, 1, 2], lambda p: dict(p=p.simplex)),
    "Censored": (
        [[0.5, 1.1, 3], [3, 0.5, 2]],
        lambda p: dict(dist=pm.Gamma.dist(p.a, p.b), lower=0.5, upper=3),
    ),
    "DiracDelta": ([2, 2], lambda p: dict(c=2)),
    "DirichletMultinomial": (SPREAD, lambda p: dict(n=5, a=p.a)),
    "DiscreteUniform": (COUNTS, lambda p: dict(lower=-1, upper=7)),
    "DiscreteWeibull": (COUNTS, lambda p: dict(q=p.unit, beta=p.other_unit)),
    "Geometric": ([1, 4, 2], lambda p: dict(p=p.unit)),
    "HurdleGamma": (COUNTS, lambda p: dict(psi=p.unit, alpha=p.a, beta=p.b)),
    "HurdleLogNormal": (COUNTS, lambda p: dict(psi=p.unit, mu=p.real, sigma=p.b)),
    "HurdleNegativeBinomial": (COUNTS, lambda p: dict(psi=p.unit, mu=p.a, alpha=p.b)),
    "HurdlePoisson": (COUNTS, lambda p: dict(psi=p.unit, mu=p.a)),
    "HyperGeometric": (COUNTS, lambda p: dict(N=20, k=8, n=6)),
    "LogitNormal": ([0.1, 0.6, 0.99], lambda p: dict(mu=p.real, sigma=p.a)),
    "Multinomial": (SPREAD, lambda p: dict(n=5, p=p.simplex)),
    "NegativeBinomial": (COUNTS, lambda p: dict(mu=p.a, alpha=p.b)),
    "OrderedLogistic": ([0, 3, 1], lambda p: dict(eta=p.real, cutpoints=p.cuts)),
    "OrderedMultinomial": ([1, 0, 2, 2], lambda p: dict(eta=p.real[0], cutpoints=p.cuts, n=5)),
    "OrderedProbit": ([0, 3, 1], lambda p: dict(eta=p.real, cutpoints=p.cuts, sigma=p.b[0])),
    "Poisson": (COUNTS, lambda p: dict(mu=p.a)),
    "ZeroInflatedBinomial": (COUNTS, lambda p: dict(psi=p.unit, n=5, p=p.other_unit)),
    "ZeroInflatedNegativeBinomial": (COUNTS, lambda p: dict(psi=p.unit, mu=p.a, alpha=p.b)),
    "ZeroInflatedPoisson": (COUNTS, lambda p: dict(psi=p.unit, mu=p.a)),
}
#: Their densities are Python code, and so need `perform`. No other does.
PERFORMED = {"Interpolated"}
#: Their densities are Python code without a gradient.
WITHOUT_GRADIENT = {"PolyaGamma", "Simulator"}
BASES = {"Continuous", "Discrete", "Distribution", "SymbolicRandomVariable"}


def test_every_exported_distribution_has_a_case():
    exported = {name for name in pm.distributions.__all__ if isinstance(getattr(pm, name), type)}
    assert exported == {*CONTINUOUS, *OBSERVED, *WITHOUT_GRADIENT, *BASES}


def model_of(name):
    with pm.Model() as model:
        if name in CONTINUOUS:
            options = CONTINUOUS[name](Parameters())
        else:
            options = {"observed": np.array(OBSERVED[name][0]), **OBSERVED[name][1](Parameters())}
        getattr(pm, name)("x", *options.pop("args", ()), **options)
    return model


@pytest.mark.parametrize("name", [*CONTINUOUS, *OBSERVED])
def test_density_and_gradient(name, rng):
    model = model_of(name)
    compiled = croton.pymc.CompiledModel(model)
    point = [0.4 * rng.standard_normal(compiled.shapes[x.name]) for x in model.value_vars]
    outputs = [model.logp(), model.dlogp()]
    theirs = model.compile_fn(outputs, inputs=model.value_vars, mode=PYTHON, point_fn=False)
    by_mode = model.compile_fn(outputs, inputs=model.value_vars, mode="CROTON", point_fn=False)
    expected = theirs(*point)
    assert all(np.isfinite(x).all() for x in expected)

    for_sampler = compiled.function(np.concatenate([x.ravel() for x in point]))
    for results in by_mode(*point), (for_sampler["logp"], for_sampler["gradient"]):
        np.testing.assert_allclose(results[0], expected[0], rtol=1e-10)
        np.testing.assert_allclose(results[1], expected[1], rtol=1e-7, atol=1e-9)
    assert bool(compiled.performed) == (name in PERFORMED), compiled.performed
    assert bool(croton.pytensor.performed(by_mode)) == (name in PERFORMED)


def test_a_simulator_runs_in_python():
    def simulate(rng, mean, size):
        return np.broadcast_to(mean, size).copy()

    with pm.Model() as model:
        pm.Simulator("x", simulate, pm.Normal("mean"), epsilon=2.0, observed=[1.0, 3.0])
    logp = model.compile_logp(mode="CROTON")
    np.testing.assert_allclose(logp({"mean": 0.5}), model.compile_logp(mode=PYTHON)({"mean": 0.5}))
    assert len(croton.pytensor.performed(logp.f)) == 1
