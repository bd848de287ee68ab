"""A loaded function is the one that was saved, through paths, files and pickles."""

import copy
import io
import os
import pickle
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest
from random_graphs import random_program

import croton as ct


def saved(f):
    file = io.BytesIO()
    f.save(file)
    return file.getvalue()


def reloaded(f, mode="compile"):
    return ct.load(io.BytesIO(saved(f)), mode=mode)


def assert_same(found, expected):
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_array_equal(np.asarray(a), np.asarray(b), strict=True)


def assert_round_trip(f, *arguments):
    """Twice, so that updates and random streams are seen to go on from where they were."""
    g = reloaded(f)
    assert saved(g) == saved(f)
    for _ in range(2):
        assert_same(g(*arguments), f(*arguments))
    # The loaded function ran first, so this is its entry.
    assert f.report.cache_hit
    assert saved(g) == saved(f)


def counter():
    x = ct.vector("x")
    total = ct.shared(np.zeros(()), name="total")
    return ct.function([x], total + ct.sum(x), updates={total: total + ct.sum(x)}, mode="interpret")


@pytest.mark.parametrize("seed", range(1000, 1040))
def test_random_programs(seed):
    program = random_program(seed)
    f = ct.function(program.inputs, program.outputs, updates=program.updates)
    assert_round_trip(f, *program.arguments)


def draws(x):
    stream = ct.random.Stream(7)
    _, walk = ct.scan(lambda at, row: (at + stream.normal(()), at * row), ct.sum(x), x)
    return [stream.uniform(x.shape), walk]


def masks(x):
    positive = x[x > 0]
    large = positive[positive > 1]
    kept, _ = ct.scan(lambda sum_, row: (sum_ + ct.sum(row[row > 0] * ct.sum(large)), None), 0.0, x)
    return [positive, ct.concat([large, positive[1:]]), kept, ct.unique_values(x)]


def clipped_gradient(x):
    return ct.custom_gradient(lambda v: v, lambda _, __, g: ct.clip(g, -0.5, 0.5))(x)


def custom(x):
    y = clipped_gradient(x)
    return [y, ct.grad(ct.sum(ct.sin(y) * 3), x)]


def linalg(x):
    a = x @ x.T + ct.eye(x.shape[0])
    parts = [ct.linalg.cholesky(a), ct.linalg.solve(a, x), ct.linalg.norm(x), *ct.linalg.qr(a)]
    return [*parts, ct.grad(ct.linalg.det(a), x), ct.linalg.eigvalsh(a), ct.linalg.pinv(x)]


def convolution(x):
    kernel = ct.shared(np.arange(18.0).reshape(2, 1, 3, 3))
    y = ct.max_pool(ct.conv(x[None, None], kernel, padding=1), 2)
    return [y, *ct.grad(ct.sum(y * y), [x, kernel])]


def control(x):
    doubled = ct.while_loop(lambda v: ct.sum(abs(v)) < 100, lambda v: v * 2, x, max_steps=9)
    chosen = ct.cond(ct.sum(x) > 0, lambda: ct.exp(doubled / 99), lambda: x[::-1])
    return [chosen, ct.grad(ct.sum(chosen), x)]


def unnamed_sizes(x):
    return [ct.reshape(x.T, (-1,))[1::3], ct.arange(x.shape[1] + x.shape[0] // 2)]


FEATURES = [draws, masks, custom, linalg, convolution, control, unnamed_sizes]


@pytest.mark.parametrize("build", FEATURES)
def test_features(build, rng):
    x = ct.matrix("x")
    assert_round_trip(ct.function([x], build(x)), rng.standard_normal((4, 6)))


@pytest.mark.parametrize("build", [masks, custom, linalg, convolution, control])
def test_a_loaded_function_can_be_differentiated(build, rng):
    x, y = ct.matrix("x"), ct.tensor("y", shape=(4, "columns"))
    f = ct.function([x], build(x)[0])
    g = reloaded(f)
    slopes = [ct.grad(ct.sum(h(y) ** 2), y) for h in (f, g)]
    slopes.append(ct.grad(ct.sum(g.outputs[0] ** 2), g.inputs[0]))
    value = rng.standard_normal((4, 6))
    expected, *found = ct.function([y, *g.inputs], slopes, mode="interpret")(value, value)
    assert expected.any()
    assert_same(found, [expected, expected])


def test_constants_of_every_type_keep_their_bits():
    names = ["bool", "float16", "float32", "float64"]
    names += [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
    values = [np.arange(-300, 400).astype(name) for name in names]
    values += [np.array([-0.0, np.nan, -np.inf, 5e-324]), np.zeros((0, 3), "int8")]
    outputs = [make(value) for value in values for make in (ct.constant, ct.shared)]
    found = reloaded(ct.function([], outputs), "interpret")()
    assert [(a.shape, a.dtype, a.tobytes()) for a in found] == [
        (a.shape, a.dtype, a.tobytes()) for a in values for _ in range(2)
    ]
    half = ct.function([], ct.constant(ct.Array([1.5, -3], "bfloat16")))
    assert_same([reloaded(half, "interpret")()], [np.float32([1.5, -3])])


def test_names_lines_and_the_kind_of_result_survive():
    x, i = ct.tensor("größe\n", shape=("n", None)), ct.scalar("i", dtype="int64")
    line = sys._getframe().f_lineno + 1
    row = x[i] * ct.shared(2.0, name="scale")
    g = reloaded(ct.function([x, i], row), "interpret")
    assert repr(g.inputs) == repr([x, i])
    assert [value.name for value in g.shared] == ["scale"]
    assert isinstance(g(np.eye(2), i=1), np.ndarray)
    assert isinstance(reloaded(ct.function([x, i], [row]), "interpret")(np.eye(2), 1), list)
    with pytest.raises(ct.IndexError, match=f"test_saving.py:{line}: .*index 5"):
        g(np.eye(2), 5)


def test_a_file_names_sources_without_their_folders():
    scope = {"ct": ct}
    text = "x = ct.vector('x')\ny = ct.sum(ct.checkpoint(ct.tanh)(x)) * x[3]\n"
    text += "f = ct.function([x], ct.grad(y, x))"
    exec(compile(text, "/home/ada/unreleased/net.py", "exec"), scope)
    for stored in saved(scope["f"]), pickle.dumps(scope["f"]):
        assert b"net.py" in stored and b"ada" not in stored and b"unreleased" not in stored
    with pytest.raises(ct.IndexError, match=r"^net\.py:2: .*index 3"):
        reloaded(scope["f"], "interpret")([1.0])


def test_a_long_chain_needs_no_stack():
    x = y = ct.scalar("x")
    for _ in range(50_000):
        y = -y
    f = ct.function([x], y)
    assert saved(reloaded(f)) == saved(f)


def test_another_process_writes_the_same_bytes():
    script = "import sys, test_saving as t, croton as ct\n[ct.vector('') for _ in range(300)]\n"
    script += "x = ct.matrix('x'); ct.function([x], t.masks(x)).save(sys.stdout.buffer)"
    folders = os.pathsep.join([os.path.dirname(__file__), *map(os.path.abspath, sys.path)])

    def run(text):
        environment = {**os.environ, "PYTHONPATH": folders}
        return subprocess.check_output([sys.executable, "-c", text], env=environment)

    assert run(script) == run(script.replace("300", "0"))


@pytest.mark.parametrize("duplicate", [lambda f: pickle.loads(pickle.dumps(f)), copy.deepcopy])
def test_a_pickle_has_its_own_state_and_the_same_mode(duplicate, monkeypatch):
    monkeypatch.setenv("CROTON_CC", "no-such-compiler")
    f = counter()
    f([1.0])
    g = duplicate(f)
    assert (g([2.0]), g([2.0]), f([0.0])) == (3, 5, 1)
    assert copy.copy(f).shared[0] is f.shared[0]


def test_a_stream_holds_several_functions_and_may_move_few_bytes_at_a_time():
    class Trickle(io.RawIOBase):
        def __init__(self):
            self.held = bytearray()

        def write(self, data):
            self.held += data[:7]
            return len(data[:7])

        def read(self, count):
            taken = bytes(self.held[: min(count, 7)])
            del self.held[: len(taken)]
            return taken

    f, stream = counter(), Trickle()
    for _ in range(2):
        f([1.0])
        f.save(stream)
    assert [ct.load(stream, mode="interpret")([0.0]) for _ in range(2)] == [1, 2]
    assert not stream.held


def test_saving_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / ("ü" * 125), tmp_path / "link"
    link.symlink_to(target.name)
    f = counter()
    f.save(link)
    target.chmod(0o640)
    f([4.0])
    f.save(os.fsencode(link))
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
    assert ct.load(str(target), mode="interpret")([0.0]) == 4
    assert sorted(tmp_path.iterdir()) == [link, target]


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "f.croton"
    counter().save(path)
    before = path.read_bytes()
    large = ct.function([], ct.shared(np.ones(10_000)))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(ct.Error, match=r"cannot write .*f\.croton': File too large"):
            large.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_wrong_destinations_and_sources(tmp_path):
    for use in (counter().save, ct.load):
        for wrong, error, message in [
            (tmp_path / "no" / "f", ct.Error, "no/f': No such file"),
            (tmp_path, ct.Error, "Is a directory"),
            (f"{tmp_path}/a\0b", ct.Error, "NUL"),
            (io.StringIO(), ct.DTypeError, "a path or a binary file, not StringIO"),
            (3, ct.DTypeError, "not int"),
        ]:
            with pytest.raises(error, match=message):
                use(wrong)
    assert not list(tmp_path.iterdir())
