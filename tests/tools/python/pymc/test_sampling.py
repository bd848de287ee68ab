"""PyMC's models under nutpie, and PyMC's own samplers in Croton's mode."""

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
import pytest
from emitted import run_statements
from pytensor.compile.ops import wrap_py
from pytensor.raise_op import Assert
from scipy import special, stats

import croton as ct
import croton.pymc
import croton.pytensor

pytestmark = pytest.mark.unsanitized("they test Python code, on slow imports")

QUIETLY = {"tune": 300, "draws": 500, "seed": 1, "progress_bar": False}
IN_MODE = {"compile_kwargs": {"mode": "CROTON"}}


def group_means(groups, values):
    """Its posterior is known: see `posterior_of`."""
    with pm.Model(coords={"group": ["a", "b"], "row": range(len(groups))}) as model:
        group, y = pm.Data("of", groups, dims="row"), pm.Data("y", values, dims="row")
        mean = pm.Normal("mean", 0, 10, dims="group")
        pm.Deterministic("fitted", mean[group], dims="row")
        pm.Deterministic("is_larger", mean[1] > mean[0])
        pm.Normal("seen", mean[group], 1, observed=y, dims="row")
    return model


def posterior_of(groups, values):
    precision = np.bincount(groups) + 1 / 100
    return np.bincount(groups, values) / precision, precision**-0.5


def assert_follows(trace, groups, values):
    mean, deviation = posterior_of(groups, values)
    draws = trace.posterior["mean"].values.reshape(-1, 2)
    assert (abs(draws.mean(axis=0) - mean) < 0.25 * deviation).all()
    np.testing.assert_allclose(draws.std(axis=0), deviation, rtol=0.15)


@pytest.fixture
def data(rng):
    groups = np.arange(30) % 2
    return groups, 3 * groups + rng.standard_normal(30)


def test_chains_in_parallel_find_the_posterior(data):
    compiled = croton.pymc.compile(group_means(*data))
    trace = nutpie.sample(compiled, chains=4, cores=4, **QUIETLY)
    assert_follows(trace, *data)
    posterior = trace.posterior
    assert list(posterior["mean"].group) == ["a", "b"] and posterior["fitted"].dims[-1] == "row"
    np.testing.assert_array_equal(posterior["fitted"], posterior["mean"].values[..., data[0]])
    assert posterior["is_larger"].all()
    alone = nutpie.sample(compiled, chains=4, cores=1, **QUIETLY)
    np.testing.assert_array_equal(alone.posterior["mean"], posterior["mean"])


def test_new_data_of_another_length_needs_no_compilation(data, rng):
    compiled = croton.pymc.compile(group_means(*data))
    groups = np.arange(51) % 2
    values = -5 * groups + rng.standard_normal(51)
    changed = compiled.with_data(of=groups.tolist(), y=values)
    assert changed.function is compiled.function
    trace = nutpie.sample(changed, chains=2, **QUIETLY)
    assert_follows(trace, groups, values)
    assert trace.posterior["fitted"].shape[-1] == 51
    assert_follows(nutpie.sample(compiled, chains=2, **QUIETLY), *data)


def test_data_that_does_not_fit_is_refused(data):
    compiled = croton.pymc.compile(group_means(*data))
    with pytest.raises(KeyError, match="0 data variables named 'z'"):
        compiled.with_data(z=[1.0])
    with pytest.raises(ct.IndexError, match="2 is out of range"):
        compiled.with_data(of=data[0] + 1)
    with pytest.raises(ct.ShapeError):
        compiled.with_data(y=[1.0, 2.0])
    with pytest.raises(ValueError, match="compile again"):
        compiled.with_data(coords={"group": "abc"})


def test_bad_points_are_divergences():
    with pm.Model() as model:
        x = pm.Normal("x", 0.5, 1)
        pm.MvNormal("y", cov=pt.stacklists([[1, x], [x, 1]]), observed=[[0.1, 0.2]])
        pm.Potential("checked", Assert("too low")(0 * x, x > -0.5))
    trace = nutpie.sample(croton.pymc.compile(model, jitter_rvs=[]), chains=1, **QUIETLY)
    assert -0.5 < trace.posterior["x"].min() < trace.posterior["x"].max() < 1
    assert trace.sample_stats["diverging"].any()


def test_a_failed_check_gives_minus_infinity_but_not_inside_a_mixture():
    with pm.Model() as model:
        scale = pm.Flat("scale", shape=2)
        pm.Normal("plain", 0, scale[0], observed=[1.0, 2.0])
        parts = [pm.Normal.dist(0, 1), pm.Uniform.dist(0, scale[1])]
        pm.Mixture("mixed", [0.5, 0.5], parts, observed=[3.0])
    density = croton.pymc.density(model)
    assert density([-1.0, 4.0])["logp"] == -np.inf
    outside = density([2.0, 1.0])
    expected = stats.norm.logpdf([1, 2], scale=2).sum() + np.log(stats.norm.pdf(3) / 2)
    np.testing.assert_allclose(outside["logp"], expected)
    np.testing.assert_allclose(outside["gradient"], [-2 / 2 + 5 / 8, 0])


def test_functions_of_counts_are_computed_once_for_each_count(rng):
    counts = rng.poisson(4, 500)
    with pm.Model() as model:
        pm.NegativeBinomial("y", mu=4, alpha=pm.Flat("alpha"), observed=counts)
    density = croton.pymc.density(model)
    assert f"over [{len(set(counts))}]" in density.explain()
    slope = special.digamma(counts + 3) - special.digamma(3) + np.log(3 / 7) + (4 - counts) / 7
    found = density([3.0])
    np.testing.assert_allclose(found["logp"], stats.nbinom.logpmf(counts, 3, 3 / 7).sum())
    np.testing.assert_allclose(found["gradient"], [slope.sum()])


def test_a_quotient_of_data_is_exact():
    with pm.Model() as model:
        bins = pt.floor(pm.Data("t", [0.0, 49, 98]) / pm.Data("width", 49.0)).astype(int)
        pm.Potential("picked", pm.Flat("level", shape=3)[bins])
    compiled = croton.pymc.compile(model)
    assert list(compiled.function(np.zeros(3), *compiled._arguments())["gradient"]) == [1, 1, 1]


def test_a_complementary_log_log_link_keeps_its_tail():
    with pm.Model() as model:
        pm.Bernoulli("y", 1 - pt.exp(-pt.exp(pm.Flat("x"))), observed=0)
    found = croton.pymc.density(model)([4.0])
    np.testing.assert_allclose([found["logp"], *found["gradient"]], -np.exp(4))


def test_data_with_named_axes():
    import pymc.dims

    with pm.Model(coords={"row": range(2)}) as model:
        seen = pymc.dims.Data("seen", np.zeros(2), dims="row")
        pymc.dims.Normal("y", pymc.dims.Flat("mean"), 1, observed=seen)
    changed = croton.pymc.compile(model).with_data(seen=[4, 5, 6])
    assert abs(nutpie.sample(changed, chains=1, **QUIETLY).posterior["mean"].mean() - 5) < 0.2
    logp = model.compile_logp(mode="CROTON")
    assert np.isclose(logp({"mean": 0.0}), 2 * stats.norm.logpdf(0))
    assert croton.pytensor.performed(logp.f) == []


def test_python_in_a_model_is_announced():
    @wrap_py([pt.dscalar], [pt.dscalar])
    def doubled(x):
        return 2 * x

    with pm.Model() as model:
        pm.Deterministic("twice", doubled(pm.Normal("x")))
    with pytest.warns(UserWarning, match="will call Python for .*doubled"):
        compiled = croton.pymc.compile(model)
    posterior = nutpie.sample(compiled, chains=2, **QUIETLY).posterior
    np.testing.assert_array_equal(posterior["twice"], 2 * posterior["x"])


def test_discrete_variables_are_refused():
    with pm.Model(), pytest.raises(ValueError, match=r"continuous variables, not \[count\]"):
        pm.Poisson("count", 3)
        croton.pymc.compile()


@pytest.mark.parametrize("cores", [1, 2])
def test_pymcs_own_sampler_and_predictions(data, cores):
    with group_means(*data):
        options = {"random_seed": 1, "progressbar": False, **IN_MODE}
        trace = pm.sample(500, tune=300, chains=2, cores=cores, nuts_sampler="pymc", **options)
        predicted = pm.sample_posterior_predictive(trace, **options).posterior_predictive["seen"]
        prior = pm.sample_prior_predictive(2000, random_seed=1, **IN_MODE).prior["mean"]
    assert_follows(trace, *data)
    noise = (predicted - trace.posterior["fitted"]).values.ravel()
    assert stats.kstest(noise, "norm").pvalue > 1e-3
    assert stats.kstest(prior.values.ravel() / 10, "norm").pvalue > 1e-3


def test_the_density_is_emitted(data, tmp_path):
    croton.pymc.density(group_means(*data)).emit(tmp_path, name="model")
    statements = """double point[] = {0.5, 2}, logp, gradient[2];
        char workspace[MODEL_WORKSPACE_BYTES + 1];
        assert(model(point, &logp, gradient, workspace) == 0);
        printf("%.17g %.17g %.17g", logp, gradient[0], gradient[1]);"""
    point, (mean, deviation) = np.array([0.5, 2]), posterior_of(*data)
    logp = stats.norm.logpdf(point, 0, 10).sum() + stats.norm.logpdf(data[1], point[data[0]]).sum()
    printed = [float(word) for word in run_statements(tmp_path, statements).split()]
    np.testing.assert_allclose(printed, [logp, *((mean - point) / deviation**2)])
