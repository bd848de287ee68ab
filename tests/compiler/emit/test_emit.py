"""The interface of emitted code: signatures, error codes, state, names and files."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from emitted import COMPILERS, build_and_run, driver_results, run, run_statements, write_driver
from folders import ROOT

import croton as ct

EXAMPLE = ROOT / "examples" / "train_in_c"


def doubling():
    x = ct.tensor("x", shape=(3,))
    return ct.function([x], 2 * x)


def test_signature_and_documentation(tmp_path):
    x = ct.tensor("x", shape=("batch", None), dtype="float32")
    keep = ct.tensor("keep", shape=("batch",), dtype="bool")
    gain = ct.tensor("gain", shape=(), dtype="float16")
    calls = ct.shared(np.int32(0), name="calls")
    f = ct.function([x, keep, gain], [x[keep], gain], updates={calls: calls + 1})
    f.emit(tmp_path, name="digits")
    header = " ".join((tmp_path / "digits.h").read_text().split())
    for text in [
        "size_t digits_workspace_bytes(int64_t batch, int64_t x_dim1);",
        "size_t digits_out0_capacity(int64_t batch, int64_t x_dim1);",
        "void digits_state_init(digits_state *state);",
        "int digits(const float *x, const uint8_t *keep, const uint16_t *gain, digits_state *state,"
        " float *out0, int64_t *out0_shape, uint16_t *out1, int64_t batch, int64_t x_dim1,"
        " void *workspace);",
        "x input, float32 [batch, x_dim1]",
        "keep input, bool [batch]",
        "out0 output, float32 [at most batch, x_dim1]",
        "out1 output, float16 []",
        "int32_t calls[1]; /* int32 [] */",
    ]:
        assert text in header
    assert re.search(r"/\* [^*]* at test_emit\.py:\d+", (tmp_path / "digits.c").read_text())


def test_errors_have_codes_and_change_no_state(tmp_path):
    x, y = ct.tensor("x", shape=("n",)), ct.tensor("y", shape=("m",))
    rest = ct.tensor("rest", shape=(x.shape[0] - 2,))
    i = ct.tensor("i", shape=(), dtype="int64")
    total = ct.shared(np.float64(10), name="total")
    picked = ct.sort(x + y)[i] + ct.sum(rest)
    ct.function([x, y, rest, i], picked, updates={total: total + picked}).emit(tmp_path)
    assert re.search("Needs (n == m|m == n)", (tmp_path / "model.h").read_text())
    run_statements(
        tmp_path,
        """
        const double x[] = {3, 1, 2};
        const int64_t last = -1, beyond = 3;
        double out;
        model_state state;
        void *workspace = malloc(model_workspace_bytes(3, 3));
        model_state_init(&state);
        assert(model(x, x, x, &last, &state, &out, 3, 2, workspace) == 1);
        assert(model(x, x, x, &last, &state, &out, 1, 1, workspace) == 1);
        assert(model(x, x, x, &last, &state, &out, -3, -3, workspace) == 1);
        assert(model(x, x, x, &last, &state, &out, INT64_MAX, INT64_MAX, workspace) == 1);
        assert(model(x, x, x, &last, &state, &out, 3, 3, NULL) == 1);
        assert(model(x, x, x, &beyond, &state, &out, 3, 3, workspace) == 2);
        assert(model_workspace_bytes(INT64_MIN, 3) == 0 && state.total[0] == 10);
        assert(model(x, x, x, &last, &state, &out, 3, 3, workspace) == 0);
        assert(out == 9 && state.total[0] == 19);
        free(workspace);
        """,
    )


def test_sizes_whose_product_wraps_round_are_refused(tmp_path):
    x = ct.tensor("x", shape=("n",), dtype="float32")
    pairs = ct.reshape(x[:, None] + x, (-1,))
    f = ct.function([x], ct.median(ct.reshape(pairs[:, None] + pairs, (-1,))))
    assert f(np.arange(3, dtype="float32")) == 4
    with pytest.raises(ct.ShapeError, match="more temporary memory than can be addressed"):
        f(np.zeros(2**16, "float32"))
    f.emit(tmp_path)
    statements = """
        static float x[1 << 16], out;
        assert(model_workspace_bytes(1 << 10) >> 42 > 0 && model_workspace_bytes(1 << 16) == 0);
        assert(model(x, &out, 1 << 16, x) == 1);
    """
    run_statements(tmp_path, statements)


def test_equal_kernels_keep_their_own_lines(tmp_path):
    x = ct.tensor("x", shape=(90, 90))
    scope = {"x": x, "ct": ct}
    exec(compile("y = ct.sin(x @ x)\ny = ct.sin(y @ x)", "layers.py", "exec"), scope)
    ct.function([x], scope["y"] @ x).emit(tmp_path)
    source = (tmp_path / "model.c").read_text()
    assert "sin at layers.py:1" in source
    assert "sin at layers.py:2" in source


def test_functions_link_together_and_need_no_workspace_when_they_say_so(tmp_path):
    doubling().emit(tmp_path, name="twice")
    ct.function([], ct.constant(np.arange(600.0))[5]).emit(tmp_path, name="T")
    x = ct.tensor("x", shape=(40, 40))
    ct.function([x], ct.sum(x @ x)).emit(tmp_path, name="job")
    statements = """
        const double x[] = {1, 2, 3};
        double y[3], five;
        assert(twice_workspace_bytes() == 0 && TWICE_WORKSPACE_BYTES == 0);
        assert(job_workspace_bytes() == JOB_WORKSPACE_BYTES && JOB_WORKSPACE_BYTES > 0);
        assert(twice(x, y, NULL) == 0 && y[2] == 6);
        assert(T(&five, malloc(T_workspace_bytes())) == 0 && five == 5);
    """
    run_statements(tmp_path, statements, ["twice", "T", "job"], "tcc")
    run(["gcc", "-c", "twice.c", "T.c", "job.c"], tmp_path)
    run([*COMPILERS["g++"], "main.c", "-x", "none", "twice.o", "T.o", "job.o"], tmp_path)
    run(["./a.out"], tmp_path)


def test_fast_math_is_refused(tmp_path):
    doubling().emit(tmp_path)
    for compiler in "gcc", "clang":
        command = [*COMPILERS[compiler], "-fsyntax-only", "model.c", "-ffast-math"]
        assert "compile it with -fno-fast-math" in run(command, tmp_path, status=1)
        run([*command, "-fno-fast-math"], tmp_path)


def test_no_writable_data_and_no_library_but_libm(tmp_path, rng):
    x = ct.tensor("x", shape=(5, 40))
    w = ct.shared(rng.standard_normal((40, 40)))
    y = ct.sort(ct.erf(x @ w) @ rng.standard_normal((40, 30)))
    ct.function([x], y).emit(tmp_path, parallel=True, casadi=True)
    for compiler in "gcc", "clang":
        run([*COMPILERS[compiler], "-fPIC", "-fno-stack-protector", "-c", "model.c"], tmp_path)
        symbols = [line.split()[-2:] for line in run(["nm", "model.o"], tmp_path).splitlines()]
        assert {kind for kind, _ in symbols} <= set("TtRrU")
        assert all(name.startswith("model") for kind, name in symbols if kind in "TR")
        allowed = {"memcpy", "memset", "erf", "_GLOBAL_OFFSET_TABLE_"}
        assert {name for kind, name in symbols if kind == "U"} <= allowed


@pytest.mark.parametrize("compiler", ["tcc", "g++"])
def test_data_is_exact(compiler, tmp_path, rng):
    dtypes = "float16", "float32", "float64", "int8", "int64", "uint64"
    arrays = [rng.integers(256, size=4800, dtype="uint8").view(dtype) for dtype in dtypes]
    arrays += [np.array([np.nan, -np.inf, -0.0, 5e-324]), np.array([-(2**63)]), np.zeros(0)]
    arrays += [np.array([True, False])]
    f = ct.function([], [ct.shared(array) for array in arrays] + [ct.constant(arrays[2])])
    arrays.append(arrays[2])
    write_driver(tmp_path, f, [], arrays)
    found = driver_results(tmp_path, compiler, arrays * 2)
    assert [array.tobytes() for array in found] == [array.tobytes() for array in arrays * 2]


HOSTILE = [
    *(
        "int",
        "class",
        "restrict",
        "errno",
        "NULL",
        "EOF",
        "I",
        "M_PI",
        "INT8_MAX",
        "linux",
        "stdin",
    ),
    *("sin", "expf", "y0", "size_t", "int64_t", "workspace", "state", "out0", "model_state"),
    *("ct_run", "CT_LANES", "MODEL_SELF_TEST", "casadi_int", "__LINE__", "_Bool", "1st", "in1"),
    *("a b", "a-b", "a_b", "größe", "*/ boom /*", "end\\", "??/", 'x"); boom("', "\n#error boom"),
    *("{0}", "%s%n", "a\0b", "x" * 5000),
]


def test_names_stay_text(tmp_path):
    inputs = [ct.tensor(name, shape=(name,)) for name in HOSTILE]
    shared = [ct.shared(np.float64(i), name=name) for i, name in enumerate(HOSTILE * 2)]
    scope = {"inputs": inputs, "ct": ct}
    exec(compile("y = sum(ct.sum(x) for x in inputs)", "*/ boom ??/\n.py", "exec"), scope)
    f = ct.function(inputs, scope["y"], updates={value: value + 1 for value in shared})
    f.emit(tmp_path, self_test=[np.ones(i) for i, _ in enumerate(inputs)], parallel=True)
    for compiler in "tcc", "g++":
        build_and_run(tmp_path, "-DMODEL_SELF_TEST", "model.c", compiler=compiler)
    headers = ["-include", "complex.h", "-include", "errno.h", "-include", "math.h"]
    run(["gcc", "-Wall", "-Werror", *headers, "-include", "stdio.h", "model.h"], tmp_path)
    for file in "model.h", "model.c":
        text = (tmp_path / file).read_text(encoding="ascii")
        code = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
        assert not re.search(r"\bboom\b", code)
    assert "const double *in_class, " in (tmp_path / "model.h").read_text()
    assert "named 'class'" in (tmp_path / "model.h").read_text()


@pytest.mark.parametrize(
    "name", ["", "1st", "a-b", "../up", "é", "a\0b", "_x", "a__b", "int", "class", "main", "exp",
             "logf", "free", "NAN", "stdint", "ct", "ct_run", "size_t"]
)  # fmt: skip
def test_unsafe_entry_names_are_refused(name, tmp_path):
    with pytest.raises(ct.Error, match=r"emit: the name .*(no C identifier|is taken)"):
        doubling().emit(tmp_path / "out", name=name)
    assert not list(tmp_path.iterdir())


def test_files(tmp_path):
    folder = tmp_path / "made" / "on demand"
    doubling().emit(folder)
    doubling().emit(folder)
    assert sorted(os.listdir(folder)) == ["model.c", "model.h"]
    with pytest.raises(ct.Error, match=r"cannot make the folder .*model\.c"):
        doubling().emit(folder / "model.c")
    with pytest.raises(ct.Error, match="folder's name is empty"):
        doubling().emit("")
    (folder / "blocked.c").mkdir()
    with pytest.raises(ct.Error, match=r"cannot write .*blocked\.c"):
        doubling().emit(folder, name="blocked")
    with pytest.raises(ct.Error, match="no target 'rust'"):
        doubling().emit(folder, name="other", target="rust")
    assert sorted(os.listdir(folder)) == ["blocked.c", "model.c", "model.h"]


def test_the_same_function_gives_the_same_bytes(tmp_path):
    script = """if True:
        import sys, croton as ct, random_graphs
        for seed in map(int, sys.argv[2:]):
            p = random_graphs.random_program(seed)
            f = ct.function(p.inputs, p.outputs, updates=p.updates)
            f.emit(sys.argv[1], name=f"f{seed}", self_test=p.arguments)
    """
    paths = [ROOT / "tests/support", Path(ct.__file__).parents[1]]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    for folder, seeds in ("a", range(24)), ("b", range(23, -1, -1)):
        command = [sys.executable, "-c", script, tmp_path / folder, *map(str, seeds)]
        subprocess.run(command, env=environment, check=True)
    files = list((tmp_path / "a").iterdir())
    assert len(files) == 48
    for file in files:
        assert file.read_bytes() == (tmp_path / "b" / file.name).read_bytes(), file.name
        assert str(paths[0]) not in file.read_text()


def test_the_example_trains_in_c(tmp_path):
    subprocess.run([sys.executable, EXAMPLE / "emit_model.py", tmp_path], check=True)
    output = build_and_run(tmp_path, EXAMPLE / "main.c", "train.c", "classify.c", compiler="clang")
    *losses, accuracy = (float(line.split()[-1]) for line in output.splitlines())
    assert losses[0] > 1
    assert losses[-1] < 0.05
    assert accuracy > 0.98
