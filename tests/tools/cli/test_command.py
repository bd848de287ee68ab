"""The `croton` command, run as a user would."""

import io
import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from command import MODULE, PROGRAM, croton

import croton as ct

X, B = np.arange(6.0).reshape(2, 3), np.array([0.5, -1, 2])


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, b = ct.tensor("x", shape=("batch", 3)), ct.tensor("b", shape=(3,))
    calls = ct.shared(np.int32(0), name="calls")
    ct.function([x, b], [x + b, ct.sum(x > 1)], updates={calls: calls + 1}).save("m.croton")
    np.save("x.npy", X)
    np.save("b.npy", B)
    np.savez("both.npz", x=X, b=B, unused=np.array([None]))


def test_run_takes_files_by_name_and_archives():
    croton("run", "--input", "b=b.npy", "m.croton", "-i", "x=x.npy", "--output", "out0=a=b.npy")
    np.testing.assert_array_equal(np.load("a=b.npy"), X + B, strict=True)
    croton("run", "m.croton", "-i", "both.npz", "-o", "all.npz", "-o", "out1=one.npz")
    with np.load("all.npz") as found, np.load("one.npz") as one:
        np.testing.assert_array_equal(found["out0"], X + B, strict=True)
        assert (found["out1"].shape, found["out1"], dict(one)) == ((), 4, {"out1": 4})


@pytest.mark.parametrize("program", [PROGRAM, MODULE])
def test_run_prints_a_summary(program):
    text = croton("run", "m.croton", "-i", "x=both.npz", "-i", "b=b.npy", program=program)
    assert text == "out0: float64[2, 3] = 0.5, 0, 4, 3.5, 3, 7\nout1: int64[] = 4\n"
    text = croton("run", "x.npy", status=1, program=program)
    assert text == "croton: load: 'x.npy' is not a Croton file\n"


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_every_type_order_endianness_and_version(compression, rng, monkeypatch):
    arrays = [
        np.asarray(rng.integers(0, 120, shape).astype(endian + code), order=order)
        for code in ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
        for endian in "<>"
        for shape, order in [((2, 3, 4), "C"), ((2, 3, 4), "F"), ((), "C"), ((3, 0), "F")]
    ]
    inputs = [ct.tensor("", shape=(None,) * a.ndim, dtype=a.dtype.name) for a in arrays]
    ct.function(inputs, inputs).save("same.croton")
    # Sizes and offsets above this limit get zip64's records.
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 200)
    with zipfile.ZipFile("in.npz", "w", compression) as archive:
        for i, array in enumerate(arrays):
            with archive.open(f"in{i}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, version=(i % 3 + 1, 0))
    croton("run", "same.croton", "-i", "in.npz", "-o", "out.npz", "--mode", "interpret")
    with np.load("out.npz") as found:
        for i, array in enumerate(arrays):
            np.testing.assert_array_equal(
                found[f"out{i}"], array.astype(array.dtype.name), strict=True
            )


def test_one_input_needs_no_name_and_bfloat16_travels_as_float32():
    x = ct.vector("a=b", dtype="bfloat16")
    ct.function([x], x * 2).save("half.croton")
    np.save("in.npy", np.full(400_000, 1.5, "float32"))
    for option in ("in.npy", "a=b=in.npy"):
        croton("run", "half.croton", "-i", option, "-o", "out.npy")
        np.testing.assert_array_equal(np.load("out.npy"), np.load("in.npy") * 2, strict=True)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 2, "Subcommands"),
        ("fly", 2, "fly"),
        ("run", 2, "model is required"),
        ("cache", 2, "subcommand"),
        ("cache prune --limit lots", 2, "whole number"),
        ("run m.croton --mode fast", 2, "fast"),
        ("run m.croton -i y=x.npy", 2, "no input is named 'y': the function's inputs are 'x', 'b'"),
        ("run m.croton -i x=x.npy", 2, "input 'b' is missing"),
        ("run m.croton -i x.npy", 2, "write --input NAME=x.npy"),
        ("run m.croton -i x=", 2, "names no file"),
        ("run m.croton -i both.npz -i x=x.npy", 2, "input 'x' is given twice"),
        ("run m.croton -i both.npz -o out2=o.npy", 2, "outputs are 'out0', 'out1'"),
        ("run m.croton -i both.npz -o out0=o.npy -o out1=o.npy", 2, "only one output"),
        ("emit m.croton -i both.npz", 2, "--self-test"),
        ("run none.croton", 1, "cannot read 'none.croton': No such file"),
        ("run m.croton -i x=m.croton", 1, "'m.croton' is not a NumPy file"),
        ("run m.croton -i x=b.npy -i b=b.npy -o o.npz", 1, "input 'x'"),
        ("run m.croton -i both.npz -o no/o.npz", 1, "cannot write 'no/o.npz'"),
    ],
)
def test_mistakes_are_named_and_write_nothing(words, status, message):
    before = set(os.listdir())
    assert message in croton(*words.split(), status=status)
    assert set(os.listdir()) == before


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def run_on(contents, status=1):
    Path("given").write_bytes(contents)
    return croton("run", "m.croton", "-i", "x=given", "-i", "b=b.npy", status=status)


def test_unusable_arrays():
    good = npy(X)
    assert "Python objects" in run_on(npy(np.array([{}])))
    assert "records" in run_on(npy(np.zeros(2, [("a", "f4")])))
    assert "got complex128" in run_on(npy(X * 1j))
    assert "'<c32'" in run_on(npy(X.astype("clongdouble")))
    assert "version 4" in run_on(good.replace(b"NUMPY\1", b"NUMPY\4"))
    for old, new in [(b"(2, 3)", b"(2,-3)"), (b"False", b"Maybe"), (b"}", b" ")]:
        assert "is damaged" in run_on(good.replace(old, new))
    assert "is truncated" in run_on(good.replace(b"(2, 3), }" + b" " * 11, b"(200000000000, 3), }"))
    assert "is damaged" in run_on(good.replace(b"(2, 3), }" + b" " * 18, b"(%d, 3), }" % 2**62))
    for length in range(0, len(good), 9):
        assert "'given' is truncated" in run_on(good[:length])


def test_damaged_archives():
    good = Path("both.npz").read_bytes()
    for length in range(4, len(good), 67):
        assert "'given' is truncated or damaged" in run_on(good[:length])
    assert "CRC" in run_on(good.replace(X.tobytes(), (X + 1).tobytes()))
    assert "no array named 'x'" in run_on(good.replace(b"x.npy", b"y.npy"), status=2)


def test_inspect_needs_no_compiler():
    assert croton("inspect", "m.croton", CROTON_CC="none") == (
        "inputs:\n  x: float64[batch, 3]\n  b: float64[3]\n"
        "outputs:\n  out0: float64[batch, 3]\n  out1: int64[]\n"
        "shared values:\n  calls: int32[], updated\n"
        "sizes:\n  batch: axis 0 of x\n\n" + ct.load("m.croton").explain()
    )


def test_emit_writes_what_the_method_writes():
    options = "--self-test", "-i", "both.npz", "--parallel", "--separate-weights"
    croton("emit", "m.croton", "--name", "digits", "--output", "out", *options)
    ct.load("m.croton").emit(
        "same", name="digits", self_test=[X, B], parallel=True, separate_weights=True
    )
    for name in "digits.c", "digits.h", "digits.weights":
        assert Path("out", name).read_bytes() == Path("same", name).read_bytes()
    assert "has no state" in croton("emit", "m.croton", "--casadi", status=1)


def test_cache(tmp_path):
    private = {"CROTON_CACHE_DIR": str(tmp_path / "cache")}
    for removal in (["prune", "--limit", "1"], ["clear"]):
        croton("run", "m.croton", "-i", "both.npz", **private)
        assert croton("cache", "prune", **private) == "entries removed: 0\n"
        assert f"directory: {tmp_path}/cache\nentries: 1\n" in croton("cache", "info", **private)
        assert croton("cache", *removal, **private) == "entries removed: 1\n"


def test_a_copied_cache_serves_a_machine_with_no_compiler():
    words = "run", "m.croton", "-i", "both.npz"
    expected = croton(*words, CROTON_CACHE_DIR="filled")
    shutil.copytree("filled", "copied")
    assert croton(*words, CROTON_CACHE_DIR="copied", CROTON_CC="none") == expected
    assert "no such program" in croton(*words, status=1, CROTON_CACHE_DIR="new", CROTON_CC="none")


def test_doctor(tmp_path):
    text = croton("doctor", CROTON_LANES="4", CROTON_THREADS="3", CROTON_CACHE_DIR="new/cache")
    for part in ("LLVM plug-in: ", "works, with 4 float32 lanes", "threads: 3,", "on first use"):
        assert part in text
    tmp_path.chmod(0o777)
    text = croton("doctor", status=1, CROTON_CC="none", CROTON_THREADS="x", CROTON_CACHE_DIR=".")
    for part in ("no such program", "must be a whole number", "chmod it to 700"):
        assert part in text


@pytest.mark.parametrize("words", ["", "run", "emit", "inspect", "cache", "cache prune", "doctor"])
def test_help(words):
    assert f"Usage: croton {words}" in croton(*words.split(), "--help")


def test_inspect_draws():
    croton("inspect", "m.croton", "--draw", "m.dot", "--optimized")
    assert Path("m.dot").read_text() == ct.draw(ct.load("m.croton"), optimized=True).dot()


def test_profile_prints_a_table_and_writes_a_trace():
    table = croton("profile", "m.croton", "-i", "both.npz", "--trace", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert events
    assert all(event["name"] in table for event in events)
