"""The rows of functions.py: a call of each public array function, and the same in NumPy or SciPy.

Where they have no such function, the peer is the formula that a user of NumPy would write.
"""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import scipy.fft
import scipy.linalg
import scipy.ndimage
import scipy.signal
import scipy.special
import scipy.stats
from function_operands import Array

import croton as ct

Function = Callable[..., Any]
#: Takes the function, Croton's or its peer, and then the operands.
Use = Callable[..., Any]


class Case(NamedTuple):
    #: The function's path in the package, and perhaps a variant after a comma.
    title: str
    #: Names from function_operands.py.
    operands: list[str]
    in_croton: Function
    in_peer: Function
    #: Makes results comparable where they are not unique, and is not timed.
    canonical: Function | None = None
    is_random: bool = False

    def name(self) -> str:
        return self.title.partition(",")[0]


def namesake(name: str) -> Function:
    """NumPy's function of that name, or else SciPy's."""
    if name.startswith("fft."):
        return attrgetter(name)(scipy)  # type: ignore[no-any-return]
    if name.startswith("linalg."):
        name = name.removeprefix("linalg.")
        return getattr(np.linalg, name, None) or getattr(scipy.linalg, name)  # type: ignore[no-any-return]
    return getattr(np, name, None) or getattr(scipy.special, name)  # type: ignore[no-any-return]


def alike(
    names: str, operands: str, use: Use = lambda f, *x: f(*x), variant: str = ""
) -> list[Case]:
    """Functions that are called in the same way as their namesakes."""
    return [
        Case(
            f"{name}, {variant}" if variant else name,
            operands.split(),
            partial(use, attrgetter(name)(ct)),
            partial(use, namesake(name)),
        )
        for name in names.split()
    ]


def beside(title: str, operands: str, peer: Function, call: Function | None = None) -> Case:
    """Without `call`, Croton's function takes just the operands."""
    return Case(title, operands.split(), call or attrgetter(title.partition(",")[0])(ct), peer)


def logarithms(names: str, operands: str) -> list[Case]:
    """The functions `log_NAME`, beside the logarithms of SciPy's."""

    def peer(name: str, *x: Array) -> Any:
        return np.log(namesake(name)(*x))

    return [beside(f"log_{name}", operands, partial(peer, name)) for name in names.split()]


def up_to(canonical: Function, cases: list[Case]) -> list[Case]:
    return [case._replace(canonical=canonical) for case in cases]


def along(names: str, operands: str, axes: tuple[int | None, ...] = (None, 0, 1)) -> list[Case]:
    def use(axis: int | None) -> Use:
        return lambda f, x: f(x, axis=axis)

    return [case for axis in axes for case in alike(names, operands, use(axis), f"axis {axis}")]


ELEMENTWISE = [
    *alike("angle", "matrix matrix", lambda f, a, b: f(a + 1j * b)),
    beside("complex", "matrix matrix", lambda a, b: a + 1j * b),
    *alike("abs ceil conj deg2rad floor imag negative positive rad2deg real", "matrix"),
    *alike("reciprocal rint round sign signbit square trunc", "matrix"),
    *alike("isfinite isinf isnan isneginf isposinf nan_to_num", "with_nans"),
    *alike("add subtract multiply divide floor_divide remainder fmod", "matrix positive"),
    *alike("copysign fmax fmin heaviside maximum minimum nextafter isclose", "matrix matrix"),
    *alike("equal not_equal greater greater_equal less less_equal", "matrix matrix"),
    *alike("bitwise_and bitwise_or bitwise_xor", "integers integers"),
    *alike("floor_divide remainder", "integers integers", variant="integers"),
    *alike("bitwise_left_shift bitwise_right_shift", "integers shifts"),
    *alike("bitwise_invert", "integers"),
    *alike("logical_and logical_or logical_xor", "mask mask"),
    *alike("logical_not", "mask"),
    *alike("clip", "matrix", lambda f, x: f(x, -1, 1)),
    *alike("where", "mask matrix matrix"),
    *alike("select", "mask mask matrix matrix", lambda f, a, b, x, y: f([a, b], [x, y])),
    *alike("astype", "matrix", lambda f, x: f(x, "int32")),
    *alike("polyval", "few matrix"),
]

ELEMENTARY = [
    *alike("asinh atan cbrt cos cosh exp exp2 expm1 sin sinc sinh tan tanh", "matrix"),
    *alike("log log10 log1p log2 sqrt", "positive"),
    *alike("acos asin atanh", "fractions"),
    *alike("acosh", "above_1"),
    *alike("atan2 hypot logaddexp pow", "positive matrix"),
    beside("rsqrt", "positive", lambda x: 1 / np.sqrt(x)),
]

SPECIAL = [
    *alike("erf erfc erfcx expit log_ndtr ndtr", "matrix"),
    *alike("erfcinv erfinv logit ndtri", "fractions"),
    *alike("digamma gamma gammaln", "positive"),
    *alike("betaln xlog1py xlogy", "positive positive"),
    *alike("polygamma", "positive", lambda f, x: f(1, x)),
    *alike("i0 i0e i1 i1e j0 j1", "matrix"),
    *alike("gammainc gammaincc iv ive jv kv kve owens_t yv", "positive positive"),
    *alike("gammainccinv gammaincinv", "positive fractions"),
    *alike("betainc betaincc betainccinv betaincinv", "positive positive fractions"),
    *alike("hyp2f1", "positive positive positive fractions"),
    *alike("ndtri_exp", "negative"),
    *logarithms("gammainc gammaincc iv kv", "positive positive"),
    *logarithms("betainc betaincc", "positive positive fractions"),
    beside("sigmoid", "matrix", scipy.special.expit),
    beside("log_sigmoid", "matrix", scipy.special.log_expit),
    beside("log1mexp", "negative", lambda x: np.log(-np.expm1(x))),
]


def picked_loss(logs: Array, labels: Array) -> Any:
    return -logs[np.arange(len(labels)), labels]


def cross_entropy(logits: Array, labels: Array) -> Any:
    return picked_loss(scipy.special.log_softmax(logits, axis=1), labels)


def attention(query: Array, key: Array, value: Array) -> Any:
    return scipy.special.softmax(query @ key.mT / query.shape[-1] ** 0.5, axis=-1) @ value


def quantize(x: Array) -> Any:
    return np.clip(np.rint(x.astype("float32", copy=False) * 32), -128, 127).astype("int8")


NETWORKS = [
    *alike("softplus", "matrix"),
    *along("softmax log_softmax", "matrix", (0, 1)),
    beside("relu", "matrix", lambda x: np.maximum(x, 0)),
    beside("leaky_relu", "matrix", lambda x: np.maximum(x, 0.01 * x)),
    beside("elu", "matrix", lambda x: np.where(x > 0, x, np.expm1(x))),
    beside("gelu", "matrix", lambda x: x * scipy.special.ndtr(x)),
    beside("silu", "matrix", lambda x: x * scipy.special.expit(x)),
    beside("cross_entropy", "matrix labels", cross_entropy),
    beside("nn.cross_entropy_loss", "matrix labels", lambda x, y: cross_entropy(x, y).mean()),
    beside("nn.nll_loss", "negative labels", lambda x, y: picked_loss(x, y).mean()),
    beside("nn.mse_loss", "matrix matrix", lambda x, y: np.square(x - y).mean()),
    beside("nn.l1_loss", "matrix matrix", lambda x, y: np.abs(x - y).mean()),
    beside("nn.huber_loss", "matrix matrix", lambda x, y: scipy.special.huber(1, x - y).mean()),
    beside("nn.kl_div", "negative fractions", lambda x, y: (y * (np.log(y) - x)).mean()),
    beside(
        "nn.binary_cross_entropy",
        "fractions fractions",
        lambda x, y: -(y * np.log(x) + (1 - y) * np.log1p(-x)).mean(),
    ),
    beside(
        "nn.binary_cross_entropy_with_logits",
        "matrix fractions",
        lambda x, y: (np.logaddexp(0, x) - x * y).mean(),
    ),
    beside("nn.scaled_dot_product_attention", "heads heads heads", attention),
    beside("quantize", "matrix", quantize, lambda x: ct.quantize(x, 1 / 32, dtype="int8")),
    beside(
        "dequantize", "int8s", lambda x: x * np.float32(1 / 32), lambda x: ct.dequantize(x, 1 / 32)
    ),
    beside(
        "fake_quantize",
        "matrix",
        lambda x: quantize(x) * np.float32(1 / 32),
        lambda x: ct.fake_quantize(x, 1 / 32, dtype="int8"),
    ),
]

CREATION = [
    *alike("zeros ones", "matrix", lambda f, x: f(x.shape, x.dtype)),
    *alike("full", "matrix", lambda f, x: f(x.shape, 3, x.dtype)),
    *alike("zeros_like ones_like tril triu", "matrix"),
    *alike("full_like", "matrix", lambda f, x: f(x, 3)),
    *alike("arange", "vector", lambda f, x: f(x.shape[0], dtype=x.dtype)),
    *alike("linspace", "vector", lambda f, x: f(0, 1, x.shape[0], dtype=x.dtype)),
    *alike("eye identity tri", "row", lambda f, x: f(x.shape[0], dtype=x.dtype)),
    *alike("diag", "row"),
    *alike("meshgrid", "row row"),
    beside(
        "one_hot",
        "labels",
        lambda x: (x[:, None] == np.arange(len(x))).astype("float32"),
        lambda x: ct.one_hot(x, x.shape[0], dtype="float32"),
    ),
]

SHAPES = [
    *alike("atleast_1d atleast_2d atleast_3d ravel flip diff", "matrix"),
    *alike("matrix_transpose permute_dims diagonal linalg.diagonal", "matrix"),
    *alike("reshape", "matrix", lambda f, x: f(x, (-1, 4))),
    *alike("expand_dims", "matrix", lambda f, x: f(x, 1)),
    *alike("squeeze", "images"),
    *alike("moveaxis swapaxes", "images", lambda f, x: f(x, 1, 3)),
    *alike("broadcast_to", "row", lambda f, x: f(x, x.shape * 2)),
    *alike("broadcast_arrays", "row matrix"),
    *alike("concat stack hstack vstack", "matrix matrix", lambda f, *x: f(x)),
    *alike("column_stack", "vector vector", lambda f, *x: f(x)),
    *alike("unstack", "triples", lambda f, x: f(x, axis=1)),
    *alike("split", "matrix", lambda f, x: f(x, 4, axis=1)),
    *alike("roll", "matrix", lambda f, x: f(x, 5, axis=1)),
    *alike("tile", "matrix", lambda f, x: f(x, (1, 2))),
    *alike("repeat", "matrix", lambda f, x: f(x, 2, axis=1)),
    *alike("pad", "matrix", lambda f, x: f(x, 3)),
    *alike("pad", "matrix", lambda f, x: f(x, 3, "reflect"), "reflect"),
    beside(
        "sliding_window_view",
        "vector",
        lambda x: np.lib.stride_tricks.sliding_window_view(x, 3),
        lambda x: ct.sliding_window_view(x, 3),
    ),
]


def put_along_rows(x: Array, places: Array, values: Array) -> Array:
    x = x.copy()
    np.put_along_axis(x, places, values, -1)
    return x


def add_at(x: Array, places: Array, values: Array) -> Array:
    x = x.copy()
    np.add.at(x, places, values)
    return x


def with_block(x: Array, values: Array, start: Array) -> Array:
    x, side = x.copy(), len(x) // 2
    x[start : start + side, start : start + side] = values[:side, :side]
    return x


def half(x: Any) -> tuple[int, int]:
    return x.shape[0] // 2, x.shape[1] // 2


INDEXING = [
    *alike("take", "vector places"),
    *alike("take", "matrix labels", lambda f, x, i: f(x, i, axis=0), "rows"),
    *alike("take", "matrix labels", lambda f, x, i: f(x, i, axis=1), "columns"),
    *alike("take_along_axis", "matrix shuffles"),
    beside("put_along_axis", "matrix shuffles matrix", put_along_rows),
    beside("scatter_add", "vector places vector", add_at),
    beside("gather_nd", "matrix pairs", lambda x, i: x[i[:, 0], i[:, 1]]),
    beside(
        "dynamic_slice",
        "matrix start",
        lambda x, i: x[i : i + len(x) // 2, i : i + len(x) // 2],
        lambda x, i: ct.dynamic_slice(x, [i, i], half(x)),
    ),
    beside(
        "dynamic_update_slice",
        "matrix matrix start",
        with_block,
        lambda x, y, i: ct.dynamic_update_slice(x, y[tuple(map(slice, half(y)))], [i, i]),
    ),
    beside(
        "bincount",
        "places",
        lambda x: np.bincount(x, minlength=len(x)),
        lambda x: ct.bincount(x, size=x.shape[0]),
    ),
]

REDUCTIONS = [
    *along("sum mean max min argmax argmin std var ptp logsumexp", "matrix"),
    *along("prod", "near_1"),
    *along("nansum nanmean nanmax nanmin", "with_nans", (None, 1)),
    *along("any", "falses"),
    *along("all", "trues"),
    *along("count_nonzero", "mask"),
    *alike("any all", "mask", variant="decided early"),
    *alike("allclose", "matrix matrix"),
    *alike("average", "matrix positive", lambda f, x, w: f(x, weights=w)),
    *alike("trace linalg.trace trapezoid", "matrix"),
    *alike("linalg.norm linalg.vector_norm linalg.matrix_norm", "matrix"),
]

TOTALS = [
    *along("cumsum", "matrix"),
    *along("cumprod", "near_1"),
    *along("cumulative_sum", "integers", (0, 1)),
    *along("cumulative_prod", "near_1", (1,)),
    beside("cummax", "vector", np.maximum.accumulate),
    beside("cummin", "matrix", np.minimum.accumulate, lambda x: ct.cummin(x, 0)),
    beside("logcumsumexp", "vector", np.logaddexp.accumulate),
    beside("logcumsumexp, rows", "matrix", partial(np.logaddexp.accumulate, axis=1)),
]


def largest(title: str, operands: str, count: Callable[[int], int]) -> Case:
    """`count` takes the length of a row."""

    def in_peer(x: Array) -> tuple[Array, Array]:
        k = count(x.shape[-1])
        places = np.argpartition(x, -k)[..., -k:]
        order = np.argsort(-np.take_along_axis(x, places, -1))
        places = np.take_along_axis(places, order, -1)
        return np.take_along_axis(x, places, -1), places

    case = beside(title, operands, in_peer, lambda x: ct.top_k(x, count(x.shape[-1])))
    return case._replace(canonical=lambda results, x: [results[0], *at(results[1:], x)])


def at(results: list[Array], x: Array, axis: int = -1) -> list[Array]:
    """NumPy's fastest sort is not stable, so ties may come in any order."""
    return [np.take_along_axis(x, results[0], axis)]


def masked(x: Any, mask: Any) -> Any:
    return x[mask]


ORDERING = [
    *(
        case
        for kind in ("vector", "matrix", "short_rows", "repeating", "long_ascending", "int32s")
        for case in (
            *alike("sort median", kind, lambda f, x: f(x, axis=-1), kind.replace("_", " ")),
            *up_to(at, alike("argsort", kind, variant=kind.replace("_", " "))),
        )
    ),
    *alike("sort", "integers", variant="integers"),
    *alike("sort", "int16s", variant="int16s"),
    *alike("sort", "int8s", variant="int8s"),
    *along("sort median", "matrix", (0,)),
    *up_to(partial(at, axis=0), along("argsort", "matrix", (0,))),
    *alike("quantile", "vector", lambda f, x: f(x, 0.9)),
    *alike("quantile", "matrix", lambda f, x: f(x, np.array([0.25, 0.75]), axis=1), "of rows"),
    largest("top_k", "vector", lambda _: 10),
    largest("top_k, of rows", "matrix", lambda _: 5),
    largest("top_k, ascending", "long_ascending", lambda n: min(n, 50)),
    largest("top_k, a hundredth", "vector", lambda n: n // 100),
    *alike("searchsorted", "ascending vector"),
    *alike("searchsorted", "long_ascending vector", variant="long table"),
    *alike("searchsorted", "long_ascending long_ascending", variant="ascending values"),
    *alike("interp", "vector ascending row"),
    *alike("isin", "repeating repeating"),
    *alike("isin", "places labels", variant="integers"),
    *alike("unique_all unique_counts unique_inverse", "repeating"),
    *up_to(lambda results, _: [np.sort(results[0])], alike("unique_values", "repeating")),
    *alike("nonzero flatnonzero argwhere", "mask"),
    *alike("nonzero flatnonzero", "sparse_mask", variant="sparse"),
    *alike("flatnonzero", "matrix", variant="floats"),
    Case("x[mask]", ["matrix", "mask"], masked, masked),
    Case("x[mask], sparse", ["matrix", "sparse_mask"], masked, masked),
]

PRODUCTS = [
    *alike("matmul dot inner vecdot tensordot", "matrix matrix"),
    *alike("matmul", "matrix row", variant="by a vector"),
    *alike("outer", "row row"),
    *alike("kron", "tile tile"),
    *alike("cross", "triples triples"),
    *alike("cov corrcoef", "matrix"),
    beside(
        "einsum",
        "matrix matrix",
        partial(np.einsum, "ij,kj->ik", optimize=True),
        partial(ct.einsum, "ij,kj->ik"),
    ),
]


def product_of_factors(results: list[Array], _: Array) -> list[Array]:
    left, values, right = results
    return [values, left[:, : len(values)] * values @ right]


def through_eigh(fn: Function) -> Function:
    def in_peer(x: Array) -> Any:
        values, vectors = np.linalg.eigh(x)
        return vectors * fn(values) @ vectors.T

    return in_peer


def dominant_diagonals(x: Any) -> tuple[Any, ...]:
    return x[1:], x * x + 10, x[:-1], x


LINALG = [
    *alike("linalg.expm linalg.lu linalg.lu_factor", "definite"),
    *alike("linalg.lu_solve", "triangle square", lambda f, a, b: f((a, np.arange(a.shape[0])), b)),
    *alike("linalg.block_diag", "square tall"),
    *alike(
        "linalg.solve_continuous_lyapunov linalg.solve_discrete_lyapunov",
        "square definite",
        lambda f, a, q: f(a / a.shape[0] - np.eye(a.shape[0], dtype=str(a.dtype)) / 3, q),
    ),
    beside(
        "linalg.solve_tridiagonal",
        "vector",
        lambda x: scipy.linalg.get_lapack_funcs("gtsv", [x])(*dominant_diagonals(x))[3],
        lambda x: ct.linalg.solve_tridiagonal(*dominant_diagonals(x)),
    ),
    beside("linalg.sqrtm_symmetric", "definite", through_eigh(np.sqrt)),
    beside("linalg.inv_sqrtm_symmetric", "definite", through_eigh(lambda w: w**-0.5)),
    beside("linalg.logm_symmetric", "definite", through_eigh(np.log)),
    beside(
        "linalg.funm_symmetric",
        "definite",
        through_eigh(np.cos),
        lambda x: ct.linalg.funm_symmetric(x, ct.cos),  # type: ignore[attr-defined]
    ),
    *alike("linalg.cholesky linalg.inv linalg.det linalg.slogdet linalg.eigvalsh", "definite"),
    *alike("linalg.svdvals linalg.matrix_rank linalg.pinv", "tall"),
    *alike("linalg.solve", "definite square"),
    *alike("linalg.matrix_power", "definite", lambda f, x: f(x, 5)),
    *alike("linalg.solve_triangular", "triangle square", lambda f, a, b: f(a, b, lower=True)),
    *alike("linalg.lstsq", "tall square"),
    *up_to(lambda results, _: [abs(x) for x in results], alike("linalg.qr", "tall")),
    *up_to(product_of_factors, alike("linalg.svd", "tall")),
    *up_to(
        lambda results, x: product_of_factors([results[1], results[0], results[1].T], x),
        alike("linalg.eigh", "definite"),
    ),
    beside(
        "linalg.cho_solve", "triangle square", lambda a, b: scipy.linalg.cho_solve((a, True), b)
    ),
]


def correlate(images: Array, kernels: Array) -> Any:
    windows = np.lib.stride_tricks.sliding_window_view(images, (3, 3), (2, 3))
    return np.einsum("nchwij,ocij->nohw", windows, kernels, optimize=True)


def correlate_transposed(images: Array, kernels: Array) -> Any:
    padded = np.pad(images, [(0, 0), (0, 0), (2, 2), (2, 2)])
    return correlate(padded, kernels[..., ::-1, ::-1].swapaxes(0, 1))


def pool(combine: Function, x: Array) -> Any:
    rows = combine(x[:, :, ::2], x[:, :, 1::2])
    return combine(rows[..., ::2], rows[..., 1::2])


FRAMES: dict[str, Any] = {"nperseg": 64, "noverlap": 48}
#: SciPy divides a spectrum by the sum of its window.
WINDOW_SUM = 32


def stft(x: Array) -> tuple[Array, Array]:
    spectrum = scipy.signal.stft(x, boundary="even", **FRAMES)[2] * WINDOW_SUM
    return spectrum.real, spectrum.imag


SIGNALS = [
    *alike("convolve", "vector few"),
    beside("conv", "images kernels", correlate),
    beside("conv_transpose", "images kernels", correlate_transposed),
    beside("max_pool", "images", partial(pool, np.maximum), lambda x: ct.max_pool(x, 2)),
    beside("avg_pool", "images", lambda x: pool(np.add, x) / 4, lambda x: ct.avg_pool(x, 2)),
    beside("global_max_pool", "images", partial(np.max, axis=(2, 3), keepdims=True)),
    beside("global_avg_pool", "images", partial(np.mean, axis=(2, 3), keepdims=True)),
    beside(
        "interpolate",
        "images",
        lambda x: [np.array([[scipy.ndimage.zoom(plane, 2, order=1) for plane in x[0]]])],
        lambda x: ct.interpolate(x, scale_factor=2, mode="linear", align_corners=True),
    ),
    *alike("fft.fft fft.ifft fft.rfft fft.irfft fft.hfft fft.ihfft", "matrix"),
    *alike("fft.fft fft.rfft", "vector", variant="one signal"),
    *alike("fft.fft2 fft.ifft2 fft.rfft2 fft.irfft2 fft.fftshift fft.ifftshift", "matrix"),
    *alike("fft.fftn fft.ifftn fft.rfftn fft.irfftn", "images"),
    *alike("fft.fftfreq fft.rfftfreq", "vector", lambda f, x: f(x.size)),
    beside("stft", "vector", stft, lambda x: ct.stft(x, 64)),
    beside(
        "istft",
        "spectrum spectrum",
        lambda a, b: scipy.signal.istft((a + 1j * b) / WINDOW_SUM, **FRAMES)[1],
        lambda a, b: ct.istft(a, b, 64),
    ),
]

GENERATOR = np.random.default_rng(0)
#: Draws that NumPy has under the same names, with parameters for them.
COUNTS = {
    "binomial": (100, 0.3),
    "poisson": (30,),
    "negative_binomial": (5, 0.3),
    "geometric": (0.1,),
    "hypergeometric": (300, 500, 100),
    "multinomial": (100, [0.2, 0.3, 0.5]),
}
REALS = {
    "chisquare": (5,),
    "standard_t": (5,),
    "laplace": (0, 2),
    "logistic": (0, 2),
    "gumbel": (0, 2),
    "lognormal": (0, 0.5),
    "weibull": (1.5,),
    "pareto": (30,),
    "triangular": (0, 1, 3),
    "vonmises": (1, 4),
    "wald": (1, 2),
    "dirichlet": ([0.5, 1, 4],),
    "multivariate_normal": ([0, 1], [[2, 1], [1, 2]]),
}


def draw(name: str, peer: Function, *parameters: Any) -> Case:
    """Both functions take the parameters, and then the shape."""

    def in_croton(x: Any) -> Any:
        dtype = None if name in ("integers", "bernoulli", *COUNTS) else x.dtype
        return getattr(ct.random, name)(*parameters, x.shape, dtype=dtype)

    return beside(f"random.{name}", "vector", lambda x: peer(*parameters, x.shape), in_croton)


def choice(title: str, replace: bool) -> Case:
    def use(f: Function, x: Any) -> Any:
        return f(x, (x.shape[0] // 10,), replace)

    return beside(title, "vector", partial(use, GENERATOR.choice), partial(use, ct.random.choice))


DRAWS = [
    draw("uniform", GENERATOR.random),
    draw("normal", GENERATOR.standard_normal),
    draw("exponential", GENERATOR.exponential, 2),
    draw("gamma", GENERATOR.standard_gamma, 2.5),
    draw("beta", GENERATOR.beta, 2, 3),
    draw("integers", GENERATOR.integers, 0, 1000),
    *(draw(name, getattr(GENERATOR, name), *given) for name, given in (COUNTS | REALS).items()),
    draw("poisson", GENERATOR.poisson, 4)._replace(title="random.poisson, a small mean"),
    *up_to(  # It has no moments to compare.
        lambda results, _: [np.arctan(results[0])],
        [draw("standard_cauchy", GENERATOR.standard_cauchy)],
    ),
    draw("loggamma", lambda a, shape: np.log(GENERATOR.standard_gamma(a, shape)), 2.5),
    draw("bernoulli", lambda p, shape: GENERATOR.random(shape) < p, 0.3),
    draw(
        "truncated_normal",
        lambda low, high, shape: scipy.stats.truncnorm(low, high).rvs(shape, GENERATOR),
        -1,
        2,
    ),
    choice("random.choice", replace=True),
    choice("random.choice, no repeats", replace=False),
    beside("random.permutation", "vector", GENERATOR.permutation),
    beside(
        "random.categorical",
        "short_rows",
        lambda x: np.argmax(x + GENERATOR.gumbel(size=x.shape), 1),
    ),
]

KINDS = {
    "elementwise": ELEMENTWISE,
    "elementary": ELEMENTARY,
    "special": SPECIAL,
    "networks": NETWORKS,
    "creation": CREATION,
    "shapes": SHAPES,
    "indexing": INDEXING,
    "reductions": REDUCTIONS,
    "totals": TOTALS,
    "ordering": ORDERING,
    "products": PRODUCTS,
    "linalg": LINALG,
    "signals": SIGNALS,
    "draws": [case._replace(is_random=True) for case in DRAWS],
}

#: The public functions that have no row, by the reason.
NOT_TIMED = {
    "declares a value": "asarray constant from_dlpack matrix scalar shared tensor vector",
    "takes types or shapes": "broadcast_shapes can_cast finfo iinfo isdtype promote_types "
    "result_type",
    "takes functions or graphs": "checkpoint cond custom_gradient draw function grad hessian "
    "jacobian jvp replace scan to_int8 verify_grad vjp vmap while_loop",
    "returns its operand": "assert_that debug_print stop_gradient nn.with_update",
    "changes layers or settings": "nn.autocast nn.spectral_norm nn.weight_norm "
    "nn.weight_standardization random.global_stream random.seed",
    "reads or writes files": "load nn.load_checkpoint nn.load_safetensors nn.save_checkpoint "
    "nn.save_safetensors",
    "is `zeros` here, and writes nothing in NumPy": "empty empty_like",
    "has nothing like it in NumPy or SciPy": "deform_conv roi_align",
}
