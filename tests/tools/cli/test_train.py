"""`croton train`, run as a user would."""

import gzip
import os
import pty
import signal
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command import MPIRUN, PACKAGE_ROOT, PROGRAM, croton
from helpers import assert_close
from scipy import special

import croton as ct

RNG = np.random.default_rng(0)
X = RNG.integers(0, 9, (40, 4)).astype("uint8")
LABELS = np.argmax(X[:, :3], axis=1)
START = RNG.normal(size=(4, 3)) / 10
DATA = ["-i", "x.npy", "--target", "labels.npy"]
SGD = ["--solver", "sgd", "--learning-rate", "0.05", "--batch-size", "16", "--epochs", "2"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE_ROOT))
    x, w = ct.tensor("x", ("batch", 4)), ct.shared(START, "w")
    ct.function([x], x @ w + ct.shared(np.zeros(3), "running_mean")).save("m.croton")
    noise = ct.random.Stream(1).normal(x.shape, scale=0.1)
    ct.function([x], (x + noise) @ w).save("noisy.croton")
    np.save("x.npy", X)
    np.save("labels.npy", LABELS)


def train(*words, model="m.croton", folder="run", **options):
    return croton("train", model, "--output", folder, *words, **options)


def weights(folder="run"):
    values = ct.load(f"{folder}/model.croton").shared
    return {value.name: value.get_value() for value in values}


def by_numpy(rows=40):
    """The weights after SGD, and each step's loss."""
    w, losses = START.copy(), []
    loader = ct.data.Loader([X[:rows], LABELS[:rows]], 16)
    for x, labels in [*loader, *loader]:
        p = special.softmax(x @ w, axis=1)
        losses.append(-np.log(p[np.arange(len(x)), labels]).mean())
        w -= 0.05 * x.T @ (p - np.eye(3)[labels]) / len(x)
    return w, losses


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        for bit in range(8):
            crc = (crc >> 1) ^ (0x82F63B78 * ((crc ^ (byte >> bit)) & 1))
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", (((crc >> 15) | (crc << 17)) + 0xA282EAD8) % 2**32)


def logged(tag):
    """The tag's values. Each ends its record, after the byte that says it is a float."""
    (path,) = Path("run").glob("events.out.tfevents.*")
    rest, values = path.read_bytes(), []
    while rest:
        end = 12 + int.from_bytes(rest[:8], "little")
        assert rest[8:12] == masked_crc(rest[:8]) and rest[end : end + 4] == masked_crc(
            rest[12:end]
        )
        if rest[: end - 4].endswith(tag.encode() + b"\x15"):
            values += struct.unpack("<f", rest[end - 4 : end])
        rest = rest[end + 4 :]
    return values


def test_it_takes_the_steps_of_the_formula_and_validates():
    printed = train(*DATA, *SGD, "--validation-split", "0.25")
    w, losses = by_numpy(30)
    assert_close(weights()["w"], w, atol=1e-12)
    assert not weights()["running_mean"].any()
    scores = special.log_softmax(X[30:] @ w, axis=1)
    loss, accuracy = (
        -scores[np.arange(10), LABELS[30:]].mean(),
        np.mean(scores.argmax(1) == LABELS[30:]),
    )
    assert f"validation loss {loss:.4g} accuracy {accuracy:.4g}\nwrote run/model.croton" in printed
    np.testing.assert_allclose(logged("step/loss"), losses, rtol=1e-6)
    np.testing.assert_allclose(logged("validation/loss")[1], loss, rtol=1e-6)


def test_tensorboard_reads_the_log():
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    train(*DATA, *SGD[:-1], "1")
    train(*DATA, *SGD, "--resume")
    found = events.EventAccumulator("run").Reload().Scalars("step/loss")
    assert [event.step for event in found] == [1, 2, 3, 4, 5, 6]
    np.testing.assert_allclose([event.value for event in found], by_numpy()[1], rtol=1e-6)


def test_every_format_gives_the_same_weights():
    np.savez("all.npz", x=X, target=LABELS)
    rows = [
        f"r;{label};{';'.join(f'{x},0' for x in row)}" for row, label in zip(X, LABELS, strict=True)
    ]
    Path("all.csv").write_text("\r\n".join(["Export", "#id;class;a;b;c;d", *rows]))
    Path("wide.csv").write_text(Path("all.csv").read_text(), "utf-16")
    header = struct.pack(">2xBB3I", 8, 3, 40, 2, 2)
    Path("x.gz").write_bytes(gzip.compress(header + (2 * X).tobytes()))
    for folder, words in enumerate(
        [
            ["-i", "all.npz", "--validation-input", "all.npz"],
            ["-i", "all.csv", "--target-name", "class", "--csv", "decimal=,"],
            ["-i", "wide.csv", "--target-name", "class", "--csv", "encoding=utf-16"],
            [*DATA, "--mmap", "--csv", "max_bytes=0"],
            ["-i", "x=x.gz", "--scale", "0.5", "--target", "labels.npy"],
        ]
    ):
        train(*words, *SGD, folder=str(folder))
        assert_close(weights(folder)["w"], by_numpy()[0], atol=1e-12)


def write_columns(path, names, order):
    np.savetxt(path, np.c_[X, LABELS][:, order], delimiter=",", header=names)


def test_validation_columns_are_matched_by_name():
    write_columns("train.csv", "a,b,c,d,target", [0, 1, 2, 3, 4])
    write_columns("moved.csv", "target,D,b,more,a,c", [4, 3, 1, 4, 0, 2])
    write_columns("bare.csv", "", [0, 1, 2, 3])
    write_columns("other.csv", "a,b,c,e,target", [0, 1, 2, 3, 4])
    scores = special.log_softmax(X @ by_numpy()[0], axis=1)
    line = f"validation loss {-scores[np.arange(40), LABELS].mean():.4g}"
    words = ["-i", "train.csv", *SGD, "--validation-input"]
    assert line in train(*words, "moved.csv", folder="moved")
    assert line in train(*words, "bare.csv", "--validation-target", "labels.npy", folder="bare")
    said = train(*words, "other.csv", status=1)
    assert "'other.csv' must have the columns of the training data: no column is named 'd'" in said


def test_validation_targets_are_matched_by_name():
    write_columns("y.csv", "p,q,r", [0, 1, 2])
    write_columns("moved.csv", "r,p,q", [2, 0, 1])
    words = ["-i", "x.npy", "--target", "y.csv", "--validation-input", "x.npy"]
    printed = train(*words, "--validation-target", "moved.csv", "--loss", "mse")
    assert f"validation loss {np.mean((X @ weights()['w'] - X[:, :3]) ** 2):.4g}" in printed


def test_two_ranks_give_the_same_weights():
    train(*DATA, *SGD[:4], "--batch-size", "8", "--epochs", "2", program=[*MPIRUN, *PROGRAM])
    assert_close(weights()["w"], by_numpy()[0], atol=1e-12)
    np.testing.assert_allclose(logged("step/loss"), by_numpy()[1], rtol=1e-6)


def test_a_step_that_would_train_each_rank_alone_is_refused():
    x, w = ct.tensor("x", ("batch", 4)), ct.shared(START)
    loss = ct.mean((x @ w) ** 2)
    ct.function([x], loss, updates={w: w - 0.01 * ct.grad(loss, w)}).save("step.croton")
    said = train("-i", "x.npy", model="step.croton", program=[*MPIRUN, *PROGRAM], status=2)
    assert "each rank would train alone" in said


def test_ctrl_c_loses_nothing(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    np.save("x.npy", np.tile(X, (500, 1)))
    np.save("labels.npy", np.tile(LABELS, 500))
    words = [*DATA, "--batch-size", "2", "--warmup", "50", "--clip-norm", "1"]
    terminal, device = pty.openpty()
    command = [*PROGRAM, "train", "noisy.croton", "-o", "run", *words, "--epochs", "1000"]
    with subprocess.Popen(command, stdout=device, stderr=device) as process:
        os.close(device)
        shown = b""
        while b"/10000 loss" not in shown:
            shown += os.read(terminal, 1000)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 1
    assert b"add --resume" in os.read(terminal, 10000)
    os.close(terminal)
    steps = ct.nn.load_safetensors("run/checkpoint.safetensors").arrays["progress.step"]
    words += ["--epochs", str(steps // 10000 + 1)]
    assert "earlier run" in train(*words, model="noisy.croton", status=1)
    resumed = train(*words, "--resume", model="noisy.croton")
    whole = train(*words, model="noisy.croton", folder="whole")
    assert weights()["w"].tobytes() == weights("whole")["w"].tobytes()
    assert resumed.splitlines()[-2] == whole.splitlines()[-2]


@pytest.mark.parametrize("resume", [[], ["--resume"]])
def test_the_original_in_the_output_folder_is_kept(resume):
    original = Path("m.croton").rename("model.croton").read_bytes()
    assert "would overwrite" in train(*DATA, *resume, model="model.croton", folder=".", status=1)
    assert Path("model.croton").read_bytes() == original


def test_weights_that_are_not_finite_replace_no_checkpoint():
    # The first step takes w to 0, where the loss is finite and its slope is not.
    x, w = ct.tensor("x", ("batch", 4)), ct.shared(1.0, "w")
    mask = ct.shared(-np.inf, "mask")
    ct.function([x], ct.sqrt(w) + ct.exp(mask) * ct.mean(x)).save("root.croton")
    words = ["-i", "x.npy", "--solver", "sgd", "--learning-rate", "2", "--batch-size", "40"]
    printed = train(*words, "--only", "w", "--epochs", "2", model="root.croton", status=1)
    assert "'w' is not finite after step 2" in printed
    assert weights()["w"] == 0
    assert ct.nn.load_safetensors("run/checkpoint.safetensors").arrays["progress.step"] == 1


def test_regression_with_frozen_weights():
    x = ct.tensor("x", (8, 4), "float32")
    w, b = ct.shared(np.zeros(4, "float32"), "head.w"), ct.shared(np.float32(1), "b")
    ct.function([x], x @ w + b).save("line.croton")
    np.save("labels.npy", (X @ [1, 0, -1, 2] + 1.0)[:, None])
    words = ["--learning-rate", "0.1", "--schedule", "cosine", "--epochs", "200"]
    assert "4 weights with adam, to minimise mse" in train(
        *DATA, *words, "--only", "head.*", model="line.croton"
    )
    assert_close(weights()["head.w"], [1, 0, -1, 2], atol=1e-3)
    assert weights()["b"] == 1


def test_a_saved_step_trains_itself_but_not_in_validation():
    x, calls = ct.tensor("x", ("batch", 4)), ct.shared(0.0, "calls")
    ct.function([x], ct.mean(x), updates={calls: calls + 1}).save("step.croton")
    train("-i", "x.npy", "--validation-input", "x.npy", "--batch-size", "10", model="step.croton")
    assert weights()["calls"] == 4


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["-i", "x.npy"], 2, "there is no target"),
        (["-i", "labels.npy", "--target", "labels.npy"], 1, "shape [], but the model needs [4]"),
        (["-i", "x.npy", "--target", "halves.npy"], 1, "row 1 of 'target' holds 0.5"),
        (["-i", "x.npy", "--target", "few.npy"], 1, "'x' has 40 rows, but 'target' has 3"),
        (["-i", "nan.npy", "--target", "labels.npy"], 1, "the loss is"),
        ([*DATA, "--freeze", "bias"], 2, "'bias' matches no weight"),
        ([*DATA, "--freeze", "w"], 1, "no float shared values left"),
        ([*DATA, "--momentum", "0.9"], 2, "only for sgd"),
        ([*DATA, "--csv", "comma"], 2, "--csv takes"),
        ([*DATA, "--epochs", "0"], 2, "--epochs"),
    ],
)
def test_refusals(words, status, message):
    np.save("halves.npy", LABELS * 0 + 0.5)
    np.save("few.npy", LABELS[:3])
    np.save("nan.npy", X * np.nan)
    assert message in train(*words, status=status)
    assert not Path("run/model.croton").exists()
