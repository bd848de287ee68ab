"""The self-test, separate weights, threads and CasADi's calling convention."""

import numpy as np
import pytest
from emitted import COMPILERS, FIXTURES, STRICT, build_and_run, run, run_statements
from scipy import special

import croton as ct

SELF_TEST = ["-DMODEL_SELF_TEST", "model.c"]


def classifier(seed=0):
    rng = np.random.default_rng(seed)
    x = ct.tensor("x", shape=("batch", 64), dtype="float32")
    hidden, last = (
        ct.shared(rng.normal(0, 0.3, s).astype("float32")) for s in [(64, 32), (32, 10)]
    )
    scores = ct.softmax(ct.relu(x @ hidden) @ last, axis=-1)
    return ct.function([x], [scores, ct.argmax(scores, axis=-1)])


def images():
    return np.random.default_rng(1).random((5, 64), "float32")


def test_self_test_on_a_cortex_m(tmp_path):
    classifier().emit(tmp_path, self_test=[images()])
    processor = ["-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
    link = ["--specs=rdimon.specs", "-Wl,--section-start=.vectors=0", "-lm", "-o", "model.elf"]
    sources = [*SELF_TEST, FIXTURES / "cortex_m.c"]
    run(["arm-none-eabi-gcc", *STRICT, "-Os", *processor, *sources, *link], tmp_path)
    board = ["-M", "mps2-an386", "-display", "none", "-serial", "none", "-monitor", "none"]
    output = run(["qemu-system-arm", *board, "-semihosting", "-kernel", "model.elf"], tmp_path)
    assert "model: self-test passed" in output


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "int32"])
def test_self_test_notices_wrong_results(dtype, tmp_path):
    x = ct.tensor("x", shape=("n",))
    total = ct.shared(np.float64(1), name="total")
    outputs = [ct.astype(x * 1.25, dtype), x[x > 0]]
    f = ct.function([x], outputs, updates={total: total * 1.75})
    f.emit(tmp_path, self_test=[[-40, 0, 1e-6, 7, np.inf, np.nan]])
    assert total.get_value() == 1
    assert "passed" in build_and_run(tmp_path, *SELF_TEST, compiler="tcc")
    source = (tmp_path / "model.c").read_text()
    for factor, subject in ("1.25", "out0"), ("1.75", "state.total"):
        (tmp_path / "model.c").write_text(source.replace(factor, "1.5"))
        assert f"{subject} differs" in build_and_run(tmp_path, *SELF_TEST, compiler="tcc", status=1)


def test_self_test_needs_no_stdio_and_no_heap(tmp_path):
    classifier().emit(tmp_path, self_test=[images()])
    run([*COMPILERS["clang++"], "-DMODEL_PRINT(text)=", "-c", *SELF_TEST], tmp_path)
    assert set(run(["nm", "-u", "model.o"], tmp_path).split()) <= {"U", "memcpy", "memset"}


def test_self_test_arguments_are_checked(tmp_path):
    with pytest.raises(ct.ShapeError, match=r"input 'x' has shape \[batch, 64\]"):
        classifier().emit(tmp_path, self_test=[images().T])
    x = ct.tensor("x", shape=("n",))
    with pytest.raises(ct.IndexError, match="out of range"):
        ct.function([x], x[ct.argmax(x) + 1]).emit(tmp_path, self_test=[[1.0, 2.0]])
    assert not list(tmp_path.iterdir())


def test_separate_weights_are_checked_and_replaceable(tmp_path):
    classifier().emit(tmp_path, separate_weights=True, self_test=[images()])
    assert "passed" in build_and_run(tmp_path, *SELF_TEST, compiler="sanitized")
    file = tmp_path / "model.weights"
    weights = file.read_bytes()
    ct.function([], ct.shared(np.zeros(len(weights) // 8 - 8))).emit(
        tmp_path, name="other", separate_weights=True
    )
    foreign = (tmp_path / "other.weights").read_bytes()
    assert len(foreign) == len(weights)
    flipped = [weights[:i] + bytes([weights[i] ^ 1]) + weights[i + 1 :] for i in (0, 16, 5000)]
    for damaged in b"", weights[:-8], weights + b"\0", foreign, *flipped:
        file.write_bytes(damaged)
        assert "damaged, or for other code" in run(["./main"], tmp_path, status=1)
    file.unlink()
    assert "cannot open" in run(["./main"], tmp_path, status=1)

    for seed in 1, 2:
        classifier(seed).emit(tmp_path / str(seed), separate_weights=True)
    assert (tmp_path / "1/model.c").read_text() == (tmp_path / "2/model.c").read_text()
    assert "out0 differs" in run([tmp_path / "main"], tmp_path / "2", status=1)


def test_separate_weights_hold_the_first_state(tmp_path, rng):
    value = ct.shared(rng.standard_normal(700))
    step = value + ct.random.Stream(3).normal((700,)) * rng.standard_normal(700)
    f = ct.function([], [], updates={value: step})
    f.emit(tmp_path, separate_weights=True, parallel=True, self_test=[])
    assert "passed" in build_and_run(tmp_path, *SELF_TEST, compiler="g++")
    assert "model_parallel_with_weights(const void *weights" in (tmp_path / "model.h").read_text()


def test_parallel_for_callback(tmp_path, rng):
    x = ct.tensor("x", shape=("rows", 200), dtype="float32")
    y = ct.sort(ct.tanh(x @ rng.standard_normal((200, 200), "float32")))
    ct.function([x], ct.sum(y, axis=0)).emit(tmp_path, parallel=True)
    build_and_run(tmp_path, "-pthread", FIXTURES / "threads.c", "model.c", compiler="sanitized")


def mixed_function():
    a, v = ct.tensor("a", shape=(2, 3)), ct.tensor("v", shape=(3,))
    gain, row = ct.tensor("gain", shape=(), dtype="float32"), ct.tensor("row", (), dtype="int8")
    y = ct.sigmoid(a @ v) * gain
    return ct.function([a, v, gain, row], [y, ct.jacobian(y, v), ct.sort(a)[row] > 0])


loads_casadi = pytest.mark.unsanitized("CasADi loads libraries with RTLD_DEEPBIND")


@loads_casadi
def test_casadi_calls_emitted_code(tmp_path, rng):
    casadi = pytest.importorskip("casadi")
    mixed_function().emit(tmp_path, casadi=True)
    run([*COMPILERS["gcc"], "-shared", "-fPIC", "model.c", "-lm", "-o", "model.so"], tmp_path)
    f = casadi.external("model_casadi", str(tmp_path / "model.so"))
    assert (f.name_in(), f.name_out()) == (["a", "v", "gain", "row"], ["out0", "out1", "out2"])
    a, v = np.array([[-1, -2, 0.5], [3, -1, 2]]), rng.standard_normal(3)
    y, jacobian, positive = (np.array(result) for result in f(a, v, 2, 1))
    s = special.expit(a @ v)[:, None]
    np.testing.assert_allclose(y, 2 * s, rtol=1e-12)
    np.testing.assert_allclose(jacobian, 2 * s * (1 - s) * a, rtol=1e-12)
    np.testing.assert_array_equal(positive, [[0], [1], [1]])
    # Within a graph, CasADi passes null for results that it does not use.
    symbol = casadi.MX.sym("v", 3)
    outer = casadi.Function("outer", [symbol], [f(a, symbol, 2, 0)[1]])
    np.testing.assert_array_equal(outer(v), jacobian)


@loads_casadi
def test_casadi_differentiates_with_an_emitted_jacobian(tmp_path):
    casadi = pytest.importorskip("casadi")
    x = ct.tensor("x", shape=(3,))
    y = ct.stack([x[0] * x[1], ct.sin(x[2])])
    ct.function([x], y).emit(tmp_path, name="step", casadi=True)
    unused = ct.tensor("y", shape=y.shape)
    ct.function([x, unused], ct.jacobian(y, x)).emit(tmp_path, name="jac_step", casadi=True)
    sources = ["step.c", "jac_step.c", "-lm"]
    run([*COMPILERS["gcc"], "-shared", "-fPIC", *sources, "-o", "step.so"], tmp_path)
    step = casadi.external("step_casadi", str(tmp_path / "step.so"))
    symbol = casadi.MX.sym("x", 3)
    slopes = casadi.Function("slopes", [symbol], [casadi.jacobian(step(2 * symbol), symbol)])
    np.testing.assert_allclose(slopes([1, 2, 3]), [[8, 4, 0], [0, 0, 2 * np.cos(6)]], rtol=1e-12)


def test_casadi_convention_with_null_pointers_and_the_integers_of_acados(tmp_path):
    mixed_function().emit(tmp_path, casadi=True)
    header = tmp_path / "model.h"
    header.write_text("#define casadi_int int\n" + header.read_text())
    statements = """
        const int *(*sparsity)(int) = model_casadi_sparsity_out;
        const int pattern[] = {2, 3, 0, 2, 4, 6, 0, 1, 0, 1, 0, 1};
        int arguments, results, integers, doubles;
        double gain = 4, row = 0, y[2];
        const double *arg[] = {NULL, NULL, &gain, &row};
        double *res[] = {y, NULL, NULL}, *none[] = {NULL, NULL, NULL};
        for (int i = 0; i < 12; ++i) assert(sparsity(1)[i] == pattern[i]);
        assert(sparsity(3) == NULL && model_casadi_name_in(-1) == NULL);
        assert(model_casadi_work(&arguments, &results, &integers, &doubles) == 0);
        assert(arguments == 4 && results == 3 && integers == 0);
        double *w = (double *)malloc((size_t)doubles * sizeof(double));
        for (int i = 0; i < doubles; ++i) w[i] = 1;
        assert(model_casadi(arg, res, NULL, w, 0) == 0 && y[0] == 2 && y[1] == 2);
        assert(model_casadi(arg, none, NULL, w, 0) == 0);
        row = 2;
        assert(model_casadi(arg, res, NULL, w, 0) == 2);
        row = 0.5;
        assert(model_casadi(arg, res, NULL, w, 0) == 3);
        row = 128;
        assert(model_casadi(arg, res, NULL, w, 0) == 3);
        free(w);
    """
    run_statements(tmp_path, statements)


def test_casadi_refuses_what_it_cannot_express(tmp_path):
    def refused(reason, shape=(3,), dtype="float64", result=lambda x: x, **options):
        x = ct.tensor("x", shape=shape, dtype=dtype)
        with pytest.raises(ct.Error, match=f"CasADi's calling convention {reason}"):
            ct.function([x], result(x)).emit(tmp_path, casadi=True, **options)

    refused(r"needs static sizes, but input 'x' is float64 \[n\]", shape=("n",))
    refused("needs static sizes, but output 0", result=lambda x: x[x > 0])
    refused("allows two axes at most", shape=(2, 2, 2))
    refused("has no 16-bit floats", dtype="float16")
    refused("has no state", result=lambda x: x + ct.random.Stream(0).normal((3,)))
    refused("has no parameter for separate weights", separate_weights=True)
    assert not list(tmp_path.iterdir())
