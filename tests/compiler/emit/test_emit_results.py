"""Emitted code gives the interpreter's results under every compiler, with no warning or misuse."""

import os

import numpy as np
import pytest
from emitted import COMPILERS, driver_results, run, write_driver
from random_graphs import assert_close, random_program

import croton as ct

# CROTON_TEST_SEEDS=first:last runs others.
FIRST, LAST = map(int, os.environ.get("CROTON_TEST_SEEDS", "0:6").split(":"))


def check(folder, make, arguments, compilers, *flags):
    """`make` builds the function afresh, with the same state each time."""
    oracle = make()
    expected = [*oracle(*arguments), *oracle(*arguments)]
    write_driver(folder, make(), arguments, expected[: len(oracle.outputs)])
    members = (folder / "model.h").read_text().count("]; /* ")
    expected += [value.get_value() for value in oracle.shared[:members]]
    for compiler in compilers:
        assert_close(driver_results(folder, compiler, expected, *flags), expected)


@pytest.mark.parametrize("seed", range(FIRST, LAST))
def test_random_programs(seed, tmp_path):
    def make():
        program = random_program(seed, large=seed % 5 == 0)
        return ct.function(
            program.inputs, program.outputs, updates=program.updates, mode="interpret"
        )

    arguments = random_program(seed, large=seed % 5 == 0).arguments
    check(tmp_path, make, arguments, ["gcc", "clang", "tcc"])
    lanes = f"-DCT_LANES={(1, 4, 8, 16)[seed % 4]}"
    check(tmp_path, make, arguments, ["sanitized"], lanes)
    run([*COMPILERS[("g++", "clang++")[seed // 2 % 2]], "-fsyntax-only", "model.c"], tmp_path)


def linear_algebra(x):
    square = x.T @ x + ct.eye(4, dtype=x.dtype)
    return [
        ct.linalg.cholesky(square),
        ct.linalg.solve(square, x.T),
        ct.linalg.eigvalsh(square),
        ct.linalg.svdvals(x),
        ct.linalg.qr(square)[1],
        ct.linalg.pinv(x),
        ct.grad(ct.linalg.det(square), x),
    ]


def ordering(x):
    return [ct.sort(x, axis=0), ct.argsort(x, axis=1), ct.argmax(x), ct.cumsum(x, axis=0)]


def statistics(x):
    spread = ct.std(x, axis=0, correction=1)
    return [spread, ct.grad(ct.var(x), x), x / x.shape[0], ct.linspace(x[0], x[1], x.shape[0])]


def draws(x):
    stream = ct.random.Stream(7)
    noise = stream.normal(x.shape, dtype=x.dtype)
    return [x + noise, stream.uniform((3,), dtype=x.dtype), stream.permutation(5)]


def masks(x):
    return [x[x > 0], ct.sum(x), x[x[:, 0] > 0] * 2, x > 0, x[x > 9]]


def loops(x):
    last, path = ct.scan(lambda c, row: (ct.tanh(c + row), c), x[0], x)
    halved = ct.while_loop(lambda v: ct.sum(v * v) > 0.01, lambda v: v / 2, last, max_steps=50)
    branch = ct.cond(ct.sum(x) > 0, lambda: ct.exp(x), lambda: ct.sin(x))
    return [path, halved, branch, ct.grad(ct.sum(last), x)]


def maths(x):
    functions = ct.erf, ct.gelu, ct.expm1, ct.atan, ct.cos, ct.floor, ct.softplus, ct.sinh
    positive = ct.gammaln, ct.digamma, ct.log, ct.log1p, ct.sqrt, lambda t: t**x, lambda t: x % t
    return [f(x) for f in functions] + [f(x * x + 0.5) for f in positive]


def integers(x):
    i = ct.astype(x * 100, "int32")
    small = ct.astype(i, "int8")
    half = ct.astype(ct.astype(i, "float16") * 2, x.dtype)
    return [i // 7, i % -3, small * small, ct.astype(i, "uint64") >> 3, half, ct.any(i > 0, axis=0)]


def images(x):
    image = ct.reshape(x, (1, 1, x.shape[0], 4))
    kernel = ct.constant(np.linspace(-1, 1, 18, dtype=x.dtype).reshape(2, 1, 3, 3))
    pooled = ct.max_pool(ct.conv(image, kernel, padding=1), 2)
    return [pooled, ct.grad(ct.sum(pooled * pooled), x)]


TOPICS = [linear_algebra, ordering, statistics, draws, masks, loops, maths, integers, images]


def empties_and_scalars(x, scale):
    total = ct.shared(np.zeros((0, 2)))
    carried = ct.scan(lambda c, row: (c + ct.sum(row), row * scale), scale, x)
    outputs = [x.T @ x, x @ x.T, ct.sum(x, axis=0), ct.sort(x, axis=0), x[x > 0], *carried, scale]
    return ct.function([x, scale], outputs, updates={total: total + 1}, mode="interpret")


@pytest.mark.parametrize("declared", [(0, 3), (3, 0), ("rows", 3), (3, "columns")], ids=str)
def test_empty_arrays_and_scalars(declared, tmp_path):
    def make():
        return empties_and_scalars(ct.tensor("x", shape=declared), ct.scalar("scale"))

    x = np.ones([size if isinstance(size, int) else 0 for size in declared])
    check(tmp_path, make, [x, np.array(2.5)], ["tcc", "sanitized"])


def topic_function(topic, dtype):
    x = ct.tensor("x", shape=("n", 4), dtype=dtype)
    return ct.function([x], topic(x), mode="interpret")


@pytest.mark.parametrize("topic", TOPICS)
def test_topics(topic, tmp_path, rng):
    x = rng.standard_normal((7, 4))
    check(tmp_path, lambda: topic_function(topic, "float64"), [x], ["tcc", "sanitized"])
    run([*COMPILERS["g++"], "-fsyntax-only", "model.c"], tmp_path)
    single = [x.astype("float32")]
    check(tmp_path, lambda: topic_function(topic, "float32"), single, ["gcc"])
    run([*COMPILERS["clang++"], "-fsyntax-only", "-Wdouble-promotion", "model.c"], tmp_path)


@pytest.mark.parametrize("topic", TOPICS)
def test_float32_needs_no_doubles_no_writable_data_and_only_libm(topic, tmp_path):
    """On a processor with only single precision, any double arithmetic shows as a library call."""
    topic_function(topic, "float32").emit(tmp_path)
    cortex = ["-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16", "-Wdouble-promotion"]
    run(["arm-none-eabi-gcc", *COMPILERS["tcc"][1:], *cortex, "-O1", "-c", "model.c"], tmp_path)
    symbols = [line.split()[-2:] for line in run(["nm", "model.o"], tmp_path).splitlines()]
    assert {kind for kind, _ in symbols} <= set("TtRrU")
    needed = {name for kind, name in symbols if kind == "U"} - {"memcpy", "memset", "memmove"}
    integer_helpers = {"__aeabi_ldivmod", "__aeabi_uldivmod", "__aeabi_l2f", "__aeabi_f2lz"}
    assert all(name.endswith("f") and name[0] != "_" for name in needed - integer_helpers), needed
