"""Safetensors files, weights and checkpoints."""

import json
import os
import resource
import signal
import struct

import numpy as np
import pytest
from folders import FIXTURES

import croton as ct
from croton import nn, solvers

FIXTURE = FIXTURES / "checkpoint1.safetensors"
TYPES = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
         "float16", "float32", "float64"]  # fmt: skip


def assert_same(got, want):
    assert got.keys() == want.keys()
    for name in want:
        a, b = np.asarray(got[name]), np.asarray(want[name])
        assert (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes()), name


def test_files_agree_with_the_reference_library(tmp_path, rng):
    reference = pytest.importorskip("safetensors.numpy")
    arrays = {name: rng.integers(0, 99, (3, 1)).astype(name) for name in TYPES}
    arrays |= {"scalar": np.array(np.nan), "empty": np.zeros((0, 2)), 'é"\n.': np.ones(1)}
    nn.save_safetensors(tmp_path / "ours", arrays, {"note": "ünï"})
    assert_same(reference.load_file(tmp_path / "ours"), arrays)
    assert nn.load_safetensors(tmp_path / "ours").metadata == {"note": "ünï"}
    reference.save_file(arrays, tmp_path / "theirs")
    assert_same(nn.load_safetensors(tmp_path / "theirs").arrays, arrays)
    nn.save_safetensors(tmp_path / "none", {})
    assert nn.load_safetensors(tmp_path / "none") == ({}, {})


def file_of(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(shape=(1,), offsets=(0, 4), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def test_bfloat16_weights_load_into_float32(tmp_path):
    (tmp_path / "w").write_bytes(
        file_of({"weight": entry([1, 2], dtype="BF16")}, b"\x80\x3f\x20\xc0")
    )
    layer = nn.Linear(2, 1, bias=False)
    layer.load(tmp_path / "w")
    assert layer.weight.get_value().tolist() == [[1, -2.5]]
    layer.cast("bfloat16").save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes().endswith(b"\x80\x3f\x20\xc0")


BAD_FILES = [
    (b"", "truncated, or not a safetensors file"),
    (b"weights,bias\n1,2\n", "is not a safetensors file"),
    (b"PK\3\4" + bytes(20), "as torch.save writes"),
    (struct.pack("<Q", 1 << 40) + b"{}", "the limit is 100000000"),
    (file_of({"a": entry()})[:-2], "truncated within its header"),
    (file_of(b'{"a": }'), "header is not JSON"),
    (file_of(b'{"a": ' + b"[" * 100_000 + b"]" * 100_000 + b"}"), "deeper than the limit of 16"),
    (file_of(b'{"\\"' + b"[" * 99 + b'": ' + b"[" * 15 + b"]" * 15 + b"}"), "lacks a shape"),
    (file_of({"__metadata__": {"epoch": 3}}), "metadata holds more than text"),
    (file_of({"a": entry([-1])}), "lacks a shape or offsets of whole numbers"),
    (file_of({"a": entry(dtype=4)}), "has no type"),
    (file_of({"a": entry(dtype="F8_E4M3")}), "F8_E4M3, a type that Croton lacks"),
    (file_of({"a": entry([1] * 65)}), "65 axes, and the limit is 64"),
    (file_of({"a": entry([1 << 62, 4], [0, 0])}), "larger than any memory"),
    (file_of({"a": entry([2])}, bytes(4)), "offsets that do not fit"),
    (file_of({"a": entry(), "b": entry()}, bytes(4)), "overlaps another"),
    (file_of({"a": entry([1 << 40], [0, 4 << 40])}, bytes(4)), "truncated within the array 'a'"),
    (file_of({"a": entry()}, bytes(5)), "goes on after its end"),
]


@pytest.mark.parametrize(("contents", "message"), BAD_FILES, ids=[text for _, text in BAD_FILES])
def test_bad_files_are_refused(tmp_path, contents, message):
    (tmp_path / "bad").write_bytes(contents)
    with pytest.raises(ct.FormatError, match=f"bad' .*{message}"):
        nn.load_safetensors(tmp_path / "bad")


def test_loading_weights_is_all_or_nothing():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    before = model.state()
    ones = {name: np.ones_like(value) for name, value in before.items()}
    with pytest.raises(ct.ShapeError, match=r"'1.bias' has shape \[2\] here, but \[3\]"):
        model.load_state(ones | {"1.bias": np.ones(3)})
    ones["2.bias"] = ones.pop("1.bias")
    with pytest.raises(ct.Error, match=r"it lacks '1.bias'; nothing takes '2.bias'"):
        model.load_state(ones)
    assert_same(model.state(), before)
    assert model.load_state(ones, strict=False) == (["1.bias"], ["2.bias"])
    assert model[1].weight.get_value().tolist() == [[1, 1], [1, 1]]

    model[1].load_state(before, prefix="0.")
    assert_same(model[1].state(), {"weight": before["0.weight"], "bias": before["0.bias"]})
    model[1].weight = model[0].weight
    del before["0.weight"]
    assert model.load_state(before) == ([], [])


class Batches:
    """Stands for a loader of data."""

    def __init__(self):
        self.position = 0

    def next(self):
        self.position += 1
        return np.sin(np.arange(12, dtype="float32") * self.position).reshape(4, 3)

    def state(self):
        return {"position": np.array(self.position)}

    def load_state(self, state):
        self.position = int(state["position"])


class Run:
    """Everything that has state: statistics, two streams, moments, a schedule and a loss scale."""

    def __init__(self, seed, path=None, mode="compile"):
        ct.random.seed(seed)
        self.model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm(4), nn.Dropout(), nn.Linear(4, 1))
        self.solver = solvers.Adam(
            0.1, schedule=solvers.warmup(5), loss_scale=solvers.LossScale(4, growth_interval=2)
        )
        self.data, self.notes = Batches(), {"best": np.inf}
        self.groups = dict(vars(self))
        if path:
            nn.load_checkpoint(path, **self.groups)
        x = ct.tensor("x", (4, 3), "float32")
        noise = ct.random.Stream(seed + 1).normal(x.shape, "float32")
        loss = nn.mse_loss(self.model(x + noise, training=True), 1)
        updates = self.solver.updates(loss, self.model.parameters())
        self.step = ct.function([x], loss, updates, mode=mode)

    def train(self, steps):
        losses = [float(self.step(self.data.next())) for _ in range(steps)]
        self.notes["best"] = min(self.notes["best"], *losses)
        return losses

    def state(self):
        return self.model.state() | self.solver.state() | self.data.state() | self.notes


@pytest.mark.parametrize("before_building", [False, True])
def test_resuming_gives_the_same_bits(tmp_path, before_building):
    path = tmp_path / "run.safetensors"
    first = Run(seed=1)
    first.train(3)
    nn.save_checkpoint(path, **first.groups)
    losses, state = first.train(4), first.state()
    second = Run(seed=2, path=path if before_building else None)
    if not before_building:
        second.train(1)
        nn.load_checkpoint(path, **second.groups)
    assert second.train(4) == losses and type(second.notes["best"]) is float
    assert_same(second.state(), state)


def test_streams_and_shared_values_are_groups_too(tmp_path):
    stream, count = ct.random.Stream(5), ct.shared(0)
    draw = ct.function(
        [], [stream.normal(), ct.random.normal(), count], {count: count + 1}, mode="interpret"
    )
    nn.save_checkpoint(tmp_path / "c", noise=stream, count=count, nothing=nn.Flatten())
    drawn = draw()
    nn.load_checkpoint(tmp_path / "c", noise=stream, count=count, nothing=nn.Flatten())
    assert draw() == drawn != draw()


def test_version_1_still_resumes():
    """The fixture is Run(seed=1) after three steps, with the losses of the next four."""
    run, recorded = Run(seed=2, mode="interpret"), {}
    nn.load_checkpoint(FIXTURE, recorded=recorded, **run.groups)
    assert run.solver.steps.get_value() == run.data.position == 3
    np.testing.assert_allclose(run.train(4), recorded["losses"], rtol=1e-4)


def test_a_checkpoint_that_does_not_fit_changes_nothing(tmp_path):
    path, run = tmp_path / "c", Run(seed=3, mode="interpret")
    before = run.state()

    def refused(message, file=FIXTURE, **changes):
        with pytest.raises(ct.Error, match=message):
            nn.load_checkpoint(file, **run.groups | changes)
        assert_same(run.state(), before)

    refused("the state is not this SGD's: nothing takes", solver=solvers.SGD())
    refused("does not fit the module.*\nin the group 'model'", model=nn.Linear(3, 4))
    refused("has no group 'teacher', only 'data', 'model'", teacher=run.model)
    refused("must be a dict, a shared value", epoch=3)
    refused("cannot read .*No such file", path)
    run.model.save(path)
    refused("is no checkpoint", path)
    contents = FIXTURE.read_bytes()
    path.write_bytes(contents[:-1] + bytes([contents[-1] ^ 1]))
    refused("fails its checksum", path)
    path.write_bytes(contents.replace(b'"croton_checkpoint":"1"', b'"croton_checkpoint":"2"'))
    refused("from a newer Croton", path)

    other = nn.Linear(5, 5)
    solver = solvers.Adam(loss_scale=solvers.LossScale())
    nn.load_checkpoint(FIXTURE, solver=solver)
    with pytest.raises(ct.ShapeError, match=r"'0.exp_avg' has shape \[5, 5\] here, but \[4, 3\]"):
        solver.updates(other.weight.sum(), [other.weight])


def test_a_write_that_fails_leaves_the_last_checkpoint(tmp_path):
    path = tmp_path / "c"
    nn.save_checkpoint(path, notes={"epoch": 1})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(ct.Error, match="cannot write"):
            nn.save_checkpoint(path, notes={"epoch": 2, "large": np.zeros(4096)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    nn.load_checkpoint(path, notes=(notes := {"epoch": 0}))
    assert notes == {"epoch": 1} and os.listdir(tmp_path) == ["c"]
