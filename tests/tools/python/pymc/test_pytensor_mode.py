"""PyTensor's graphs in Croton's mode, against PyTensor's Python code."""

import pickle
import subprocess
import sys

import numpy as np
import pytensor
import pytensor.sparse as ps
import pytensor.tensor as pt
import pytest
import scipy.sparse
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode
from pytensor.compile.ops import wrap_py
from pytensor.ifelse import ifelse
from pytensor.raise_op import CheckAndRaise
from pytensor.scan.utils import until
from pytensor.typed_list import make_list
from scipy import stats

from croton.pytensor import performed

pytestmark = pytest.mark.unsanitized("they test Python code, on slow imports")

PYTHON = Mode("py", "fast_compile")
PATTERN = scipy.sparse.csr_matrix(np.eye(4) + np.eye(4, k=-2) * 3)


def scan(step, **arguments):
    return pytensor.scan(step, **arguments, return_updates=False)


def wide(m):
    """Positive definite by its lower triangle alone."""
    return m + 3 * m.shape[0] * pt.eye(m.shape[0])


def through_graph(v):
    x = pt.vector()
    return OpFromGraph([x], [pt.sin(x) * x.sum()])(v)


#: Each takes a square matrix and a vector of its size.
GRAPHS = {
    "elementwise": lambda m, v: pt.switch(m > 0, pt.log1p(m**2), pt.sigmoid(v)) % 0.7,
    "reductions": lambda m, v: m.max(0) + m.prod(1) + pt.logsumexp(m, axis=0) + v.var(),
    "shapes": lambda m, v: pt.concatenate([m.T.reshape((-1,)), pt.tile(v, 2), pt.repeat(v, 2)]),
    "indexing": lambda m, v: m[::-1, [2, 0, 2]][1:].sum(1)[-1] + v[v > 0].sum() + m[pt.argmax(v)],
    "updates": lambda m, v: m[[0, 0, 2]].inc(v)[1:, 0].set(v[1:] ** 2),
    "ordering": lambda m, v: pt.sort(m, axis=0).cumsum(1)[:, pt.argsort(v)] * v,
    "cholesky": lambda m, v: pt.linalg.cho_solve((pt.linalg.cholesky(wide(m @ m.T)), True), v),
    "solves": lambda m, v: pt.linalg.solve(wide(m), v) + pt.linalg.slogdet(wide(m))[1],
    "expm": lambda m, v: pt.linalg.expm(v[:, None, None] * m / 4),
    "batches": lambda m, v: pt.linalg.solve_triangular(wide(m), pt.stack([m, m * v]), b_ndim=2),
    "scan": lambda m, v: scan(lambda x, h: pt.tanh(h @ m + x), sequences=[m], outputs_info=[v]),
    "taps": lambda m, v: scan(
        lambda a, b: v * a + b, outputs_info=[{"initial": m[:2], "taps": [-2, -1]}], n_steps=5
    )[-1],
    "until": lambda m, v: scan(
        lambda x: (x * 2, until(pt.abs(x).sum() > 20)), outputs_info=[m @ v], n_steps=50
    ),
    "branch": lambda m, v: ifelse(v[0] > 0, m @ v, pt.exp(v)),
    "graph": lambda m, v: through_graph(m @ v),
    "special": lambda m, v: pt.gammainc(1 + v**2, pt.abs(m)) + pt.ive(2, m**2),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_values_and_gradients_at_changing_sizes(name, rng):
    m, v = pt.matrix(), pt.vector()
    y = GRAPHS[name](m, v)
    outputs = [y, *pytensor.grad(pt.sin(y).sum(), [m, v])]
    ours, theirs = (pytensor.function([m, v], outputs, mode=mode) for mode in ("CROTON", PYTHON))
    for size in 3, 4, 5:
        arguments = rng.standard_normal((size, size)), rng.standard_normal(size)
        for found, expected in zip(ours(*arguments), theirs(*arguments), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-9, strict=True)
    assert performed(ours) == []


@pytest.mark.parametrize(
    ("cost", "at", "expected"),
    [
        (lambda x: -pt.log(pt.special.softmax(x, axis=0))[0], [0, 900], [-1, 1]),
        (lambda x: pt.log(pt.sigmoid(x)) + pt.log(1 - pt.sigmoid(x)), [-800, 800], [1, -1]),
        (lambda x: pt.log(pt.exp(x).sum()), [0, 800], [0, 1]),
        (lambda x: pt.log(pt.erfc(x)), [28], [-56.03566886]),
        (lambda x: pt.log(pt.linalg.det(pt.diag(x) + 0 * x)), [1e6] * 60, [1e-6] * 60),
    ],
)
def test_gradients_are_stable(cost, at, expected):
    x = pt.vector()
    slope = pytensor.function([x], pytensor.grad(cost(x).sum(), x), mode="CROTON")
    np.testing.assert_allclose(slope(at), expected, rtol=1e-7)


def test_generators_are_copied_and_left_alone():
    a, b, draws = pt.random.shared_rng(seed=1), pt.random.shared_rng(seed=2), pt.scalar(dtype=bool)
    following, noise = a.normal()
    updates = {a: ifelse(draws, following, a), b: a}
    f = pytensor.function([draws], noise, updates=updates, mode="CROTON")
    assert f(False) == f(True) != f(False)
    assert a.get_value().random() == b.get_value().random()


def test_cholesky_reads_one_triangle():
    m = pt.matrix()
    factors = [pt.linalg.cholesky(m, lower=True), pt.linalg.cholesky(m, lower=False)]
    lower, upper = pytensor.function([m], factors, mode="CROTON")([[4, 0], [2, 5]])
    np.testing.assert_allclose([lower, upper], [[[2, 0], [1, 2]], [[2, 0], [0, 5**0.5]]])


@pytest.mark.parametrize("form", ["csr", "csc"])
def test_sparse_arguments_and_results(form, rng):
    a, x = ps.matrix(form), pt.matrix()
    y = ps.structured_dot(a + a.T, x)
    outputs = [y, ps.sp_sum(a, axis=0), a.T * 2.0, *pytensor.grad(pt.sin(y).sum(), [a, x])]
    ours, theirs = (pytensor.function([a, x], outputs, mode=mode) for mode in ("CROTON", PYTHON))
    for matrix in PATTERN, PATTERN @ PATTERN.T:
        arguments = matrix.asformat(form), rng.standard_normal((4, 2))
        for found, expected in zip(ours(*arguments), theirs(*arguments), strict=True):
            assert type(found) is type(expected)
            np.testing.assert_allclose(abs(found - expected).max(), 0, atol=1e-12)
    assert performed(ours) == []


def test_shared_variables_are_read_and_updated():
    total, x = pytensor.shared(np.zeros(2)), pt.vector()
    add = pytensor.function([x], total.sum(), updates={total: total + x}, mode="CROTON")
    assert [add([1, 2]), add([1, 2])] == [0, 3]
    total.set_value(np.ones(3))
    assert add([1, 2, 3]) == 3 and list(total.get_value()) == [2, 3, 4]
    assert pickle.loads(pickle.dumps(add))([0, 0, 0]) == 9
    assert add.copy(swap={total: pytensor.shared(np.ones(1))})([1]) == 1


DRAWS = {
    "normal": ((1, 2), stats.norm(1, 2)),
    "halfnormal": ((1, 2), stats.halfnorm(1, 2)),
    "lognormal": ((0, 0.5), stats.lognorm(0.5)),
    "uniform": ((1, 3), stats.uniform(1, 2)),
    "triangular": ((0, 1, 4), stats.triang(0.25, 0, 4)),
    "beta": ((2, 3), stats.beta(2, 3)),
    "invgamma": ((3, 2), stats.invgamma(3, scale=2)),
    "gengamma": ((3, 2, 5), stats.gengamma(1.5, 2, scale=5)),
    "exponential": ((2,), stats.expon(scale=2)),
    "truncexpon": ((2, 1, 3), stats.truncexpon(2, 1, 3)),
    "pareto": ((3, 2), stats.pareto(3, scale=2)),
    "weibull": ((2,), stats.weibull_min(2)),
    "gumbel": ((1, 2), stats.gumbel_r(1, 2)),
    "logistic": ((1, 2), stats.logistic(1, 2)),
    "laplace": ((1, 2), stats.laplace(1, 2)),
    "cauchy": ((1, 2), stats.cauchy(1, 2)),
    "halfcauchy": ((1, 2), stats.halfcauchy(1, 2)),
    "t": ((4, 1, 2), stats.t(4, 1, 2)),
    "vonmises": ((0, 2), stats.vonmises(2)),
    "wald": ((2, 3), stats.invgauss(2 / 3, scale=3)),
    "bernoulli": ((0.3,), stats.bernoulli(0.3)),
    "binomial": ((9, 0.3), stats.binom(9, 0.3)),
    "betabinom": ((9, 2, 3), stats.betabinom(9, 2, 3)),
    "nbinom": ((3, 0.4), stats.nbinom(3, 0.4)),
    "poisson": ((3,), stats.poisson(3)),
    "geometric": ((0.3,), stats.geom(0.3)),
    "hypergeometric": ((5, 7, 4), stats.hypergeom(12, 5, 4)),
    "integers": ((2, 6), stats.randint(2, 6)),
}


@pytest.mark.parametrize("name", DRAWS)
def test_draws_have_pytensors_parameters(name):
    parameters, law = DRAWS[name]
    _, draws = getattr(pt.random.shared_rng(seed=1), name)(*parameters, size=4000)
    f = pytensor.function([], draws, mode="CROTON")
    points, found = law.ppf([0.1, 0.3, 0.5, 0.7, 0.9]), f()
    np.testing.assert_allclose((found[:, None] <= points).mean(axis=0), law.cdf(points), atol=0.03)
    assert found.dtype == draws.dtype and performed(f) == []


def test_a_generator_advances_only_if_it_is_updated():
    generator = pt.random.shared_rng(seed=1)

    def step(x, rng):
        rng, noise = rng.normal(size=2)
        return x + noise, rng

    walk, last = scan(step, outputs_info=[pt.zeros(2), generator], n_steps=1000)
    fixed = pytensor.function([], walk, mode="CROTON")
    moving = pytensor.function([], walk, updates={generator: last}, mode="CROTON")
    first = fixed()
    assert (fixed() == first).all() and (moving() == first).all() and (moving() != first).all()
    assert stats.kstest(np.diff(first, axis=0).ravel(), "norm").pvalue > 1e-3
    generator.set_value(np.random.default_rng(1))
    assert (moving() == first).all() and performed(moving) == []


def test_an_unknown_operation_runs_through_perform():
    @wrap_py([pt.dvector], [pt.dvector])
    def positives(x):
        if not x.any():
            raise ZeroDivisionError("all are zero")
        return x[x > 0]

    x = pt.vector()
    f = pytensor.function([x], positives(x - 1) * 2, mode="CROTON")
    assert list(f([0, 2, 3])) == [2, 4] and list(f([5, 0])) == [8]
    assert performed(f) == [positives]
    with pytest.raises(ZeroDivisionError, match="all are zero"):
        f([1, 1])


def test_a_graph_with_lists_runs_in_python():
    x = pt.vector()
    f = pytensor.function([x], make_list([x, x + 1]), mode="CROTON")
    assert [list(item) for item in f([1.0])] == [[1], [2]] and len(performed(f)) > 1


def test_errors_are_pytensors():
    x, y = pt.vector(), pt.vector()
    checked = CheckAndRaise(KeyError, "not positive")(x + y, (x > 0).all())
    f = pytensor.function([x, y], checked, mode="CROTON")
    assert list(f([1], [2])) == [3] and list(f([1, 1], [2, 2])) == [3, 3]
    with pytest.raises(KeyError, match="not positive"):
        f([0, 1], [2, 2])
    with pytest.raises(ValueError, match="broadcast"):
        f([1, 1], [2, 2, 2])
    with pytest.raises(ValueError, match="Runtime broadcasting"):
        f([1], [2, 2, 2])
    _, draws = pt.random.shared_rng(seed=1).exponential(x)
    with pytest.raises(ValueError, match="parameter 0 of exponential"):
        pytensor.function([x], draws, mode="CROTON")([1, -1])


def test_importing_croton_imports_no_door():
    code = "import sys, croton; sys.exit(len({'pytensor', 'pymc', 'scipy'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
