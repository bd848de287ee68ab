"""Exported models pass ONNX's checker, and give the same in ONNX Runtime and once imported."""

import io

import numpy as np
import onnx
import pytest
from helpers import inputs_like
from onnx_helpers import assert_agree, run_in_onnxruntime
from random_graphs import random_cost, random_program

import croton as ct

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "float32", "float64"]


def exported(function, **options):
    file = io.BytesIO()
    ct.onnx.save(function, file, **options)
    model = onnx.load_from_string(file.getvalue())
    onnx.checker.check_model(model, full_check=True)
    return model


def round_trip(inputs, outputs, arguments):
    """The operators of the exported model."""
    function = ct.function(inputs, list(outputs), mode="interpret")
    model, expected = exported(function), function(*arguments)
    assert_agree(run_in_onnxruntime(model, arguments), expected)
    assert_agree(ct.onnx.load(model, mode="interpret")(*arguments), expected)
    return {node.op_type for node in model.graph.node}


def check(fn, *arrays, static=False):
    inputs = inputs_like(arrays, static)
    return round_trip(inputs, fn(*inputs), arrays)


def with_gradients(y, *wrt):
    return [y, *ct.grad(ct.sum(ct.sin(y)), list(wrt))]


@pytest.mark.parametrize("seed", range(100))
def test_random_programs(seed):
    program = random_program(seed)
    round_trip(program.inputs, [*program.outputs, *program.updates.values()], program.arguments)


@pytest.mark.parametrize("seed", range(40))
def test_gradients_of_random_programs(seed):
    program = random_cost(seed)
    slopes = ct.grad(program.outputs[0], program.inputs, disconnected="zero")
    round_trip(program.inputs, slopes, program.arguments)


UNARY = """abs acos acosh asin asinh atan atanh cbrt ceil cos cosh digamma elu erf erfc erfinv exp
exp2 expm1 floor gamma gammaln gelu isinf isnan log log10 log1p log2 log_sigmoid logit ndtr negative
relu rint sigmoid sign signbit sin sinh softplus sqrt tan tanh trunc"""
BINARY = """add subtract multiply maximum minimum less less_equal equal not_equal floor_divide
remainder fmod"""


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", UNARY.split())
def test_functions_of_floats(name, dtype):
    x = np.array(
        [-np.inf, -7.5, -1, -0.4, -1e-9, -0.0, 0, 1e-4, 0.3, 0.9, 1, 2.5, 8, np.inf, np.nan], dtype
    )
    # ONNX Runtime's Erf gives 1 for NaN, and its Gelu NaN for minus infinity.
    check(lambda x: [getattr(ct, name)(x)], {"erf": x[:-1], "gelu": x[1:]}.get(name, x))


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_arithmetic_in_every_type(dtype):
    if dtype in FLOATS:
        x = np.array([-np.inf, -7.5, -2, 0, 0.5, 3, np.nan], dtype)
        names = "divide pow atan2 hypot copysign logaddexp"
    else:
        x = np.array([-7, -1, 0, 1, 3, 70]).astype(dtype)
        x = np.append(x, np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype))
        names = "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift"
    for name in f"{BINARY} {names}".split():
        check(lambda x, name=name: [getattr(ct, name)(x[:, None], x)], x)
    check(lambda x: [ct.sign(x), abs(x), ct.relu(x), x // 2, x % 3, ct.max(x), ct.min(x)], x)
    check(lambda x: [ct.argsort(x), ct.argmax(x), ct.cummax(x), ct.searchsorted(ct.sort(x), x)], x)
    check(lambda x: [ct.sum(x), ct.prod(x), x @ x, ct.cumsum(x), ct.pad(x, 1)], x[4:6])


def test_bools():
    x = np.array([[True, False], [False, False]])
    check(lambda x: [ct.any(x, axis=0), ct.all(x), ct.any(x[:0]), x < x.T, ct.where(x, x.T, ~x)], x)


def test_small_arguments_keep_their_accuracy():
    x = ct.vector("x")
    model = exported(ct.function([x], [ct.log(1 + x), ct.exp(x) - 1, ct.erf(x)]))
    found = run_in_onnxruntime(model, [np.array([1e-12])])
    np.testing.assert_allclose(np.ravel(found), [1e-12, 1e-12, 2e-12 / np.pi**0.5], rtol=1e-11)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("static", [True, False])
@pytest.mark.parametrize(
    "options",
    [
        {"padding": 1},
        {"stride": 2, "padding": "same"},
        {"stride": (3, 2), "dilation": 2},
        {"groups": 2},
    ],
)
def test_convolution_with_its_gradients(options, static, dtype, rng):
    x = rng.normal(size=(2, 4, 7, 8)).astype(dtype)
    kernel = ct.shared(rng.normal(size=(2, 4 // options.get("groups", 1), 3, 2)).astype(dtype) / 4)
    (image,) = inputs_like([x], static)
    used = round_trip(
        [image], with_gradients(ct.conv(image, kernel, **options), image, kernel), [x]
    )
    assert ({"Conv", "ConvTranspose"} <= used) == (dtype == "float32")


@pytest.mark.parametrize("static", [True, False])
@pytest.mark.parametrize(
    "options",
    [{}, {"stride": 2, "padding": 1, "ceil_mode": True}, {"padding": "same"}, {"dilation": 2}],
)
def test_pooling_with_its_gradients(options, static, rng):
    def pools(x):
        without_padding = ct.avg_pool(x, 3, count_include_pad=False, **options)
        pooled = ct.max_pool(x, 3, **options) + ct.avg_pool(x, 3, **options) * without_padding
        return with_gradients(pooled, x)

    used = check(pools, rng.normal(size=(2, 2, 7, 8)).astype("float32"), static=static)
    assert {"MaxPool", "AveragePool"} <= used or (not static and options == {"padding": "same"})


def test_composites_keep_their_names(rng):
    def named(x):
        return [
            ct.softmax(x),
            ct.log(ct.softmax(x, axis=0)),
            ct.logsumexp(x),
            ct.gelu(x),
            ct.linalg.det(x),
        ]

    used = check(named, rng.normal(size=(4, 4)).astype("float32"), static=True)
    assert {"Softmax", "LogSoftmax", "ReduceLogSumExp", "Gelu", "Det"} <= used


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_control_flow_with_its_gradients(rows, rng):
    def loops(x, first):
        last, all_ = ct.scan(lambda h, row: (ct.tanh(h * row), h), first, x, reverse=True)
        grown = ct.while_loop(lambda v: ct.sum(v * v) < 50, lambda v: v * 1.5 + first, first)
        chosen = ct.cond(ct.sum(x) > 0, lambda: ct.exp(last), lambda: -grown)
        return [all_, *with_gradients(chosen + last + grown, x, first)]

    assert {"Loop", "If"} <= check(loops, rng.normal(size=(rows, 3)), rng.normal(size=3))


def test_indexing_ordering_and_sizes_that_depend_on_data(rng):
    def several(x, i):
        updated = [
            x.at[i].add(1.0),
            x.at[i].set(x[: i.shape[0]]),
            x.at[i].max(0.0),
            x.at[::-2].set(0.0),
        ]
        running = with_gradients(ct.cumprod(x, axis=0) + ct.cummax(x, axis=1), x)
        return [*updated, *running, x[i, -1], x[x > 0], ct.unique_values(i), *ct.top_k(x, 2)]

    check(several, rng.normal(size=(5, 3)), np.array([1, -1, 1, 0]))


def test_a_masked_gradient_stays_zero_beside_nan():
    def slope(x, w):
        return [ct.grad(ct.sum(ct.where(ct.isnan(x[:, 0]), 0, x @ w)), w)]

    for first in [np.nan, 1.0]:
        check(slope, np.array([[first, 2], [3, 4]]), np.ones(2))


def test_names_weights_and_external_data(tmp_path, rng):
    x, unnamed = ct.tensor("t1", shape=("batch", 20)), ct.scalar()
    w = ct.shared(rng.normal(size=(20, 30)), name="w")
    function = ct.function(
        [x, unnamed], x @ (w + rng.normal(size=(20, 30))) * unnamed, mode="interpret"
    )
    graph = exported(function, output_names=["scores"]).graph
    assert [value.name for value in [*graph.input, *graph.output, *graph.initializer]] == [
        "t1",
        "in1",
        "scores",
        "w",
    ]
    assert graph.output[0].type.tensor_type.shape.dim[0].dim_param == "batch"

    path, arguments = tmp_path / "m.onnx", [rng.normal(size=(3, 20)), np.float64(2)]
    ct.onnx.save(function, path, external_data=True)
    assert path.stat().st_size < 2000 < (tmp_path / "m.onnx.data").stat().st_size
    onnx.checker.check_model(path)
    assert_agree(function(*arguments), run_in_onnxruntime(path, arguments))
    assert_agree(ct.onnx.load(path)(*arguments), [function(*arguments)])
    with pytest.raises(ct.Error, match="'t1' is empty, or is taken"):
        exported(function, output_names=["t1"])
    with pytest.raises(ct.Error, match="needs a path"):
        exported(function, external_data=True)


def test_named_outputs_name_the_models():
    x, w = ct.vector("x"), ct.shared(2.0, "scores")
    f = ct.function([x], {"scores": x * w, "x": x})
    model = exported(f)
    assert [output.name for output in model.graph.output] == ["scores", "x"]
    argument = np.array([3.0])
    assert_agree(run_in_onnxruntime(model, [argument]), [2 * argument, argument])
    assert [y.name for y in exported(f, output_names=["a", "b"]).graph.output] == ["a", "b"]
    with pytest.raises(ct.Error, match="'x' is empty, or is taken by an input"):
        exported(ct.function([x], {"x": x + 1}))


def test_one_refusal_lists_everything_and_keeps_the_file(tmp_path):
    x, calls = ct.tensor("x", shape=(5, 5)), ct.shared(0.0, name="calls")
    outputs = [ct.linalg.cholesky(x), ct.random.Stream(0).normal((2,))]
    path = tmp_path / "m.onnx"
    path.write_text("kept")
    with pytest.raises(ct.Error) as refusal:
        ct.onnx.save(ct.function([x], outputs, updates={calls: calls + 1}), path)
    for part in [
        "cholesky: ONNX has no operator",
        "random numbers",
        "updates the shared value 'calls'",
    ]:
        assert part in str(refusal.value)
    assert path.read_text() == "kept"
