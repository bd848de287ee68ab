"""Code for small targets, whose layers work in strips and write over their inputs."""

import numpy as np
import pytest
from emitted import driver_results, write_driver

import croton as ct
from croton import nn


def random_chain(rng):
    ct.random.seed(int(rng.integers(1000)))
    channels = int(rng.integers(1, 4))
    x = y = ct.tensor("x", (1, channels, *map(int, rng.integers(20, 30, 2))), "float32")
    for _ in range(3):
        wider, kernel = int(rng.choice([4, 8, 10])), int(rng.choice([1, 3]))
        stride, padding = int(rng.integers(1, 3)), int(rng.integers(0, 2))
        y = ct.relu(nn.Conv2d(channels, wider, kernel, stride=stride, padding=padding)(y))
        channels = wider
        inner = nn.Conv2d(wider, wider, 3, padding=1, groups=int(rng.choice([1, wider])))(y)
        y = y + inner if rng.random() < 0.5 else inner
    return ct.function([x], y), rng.normal(size=x.shape).astype("float32")


@pytest.mark.parametrize("in_bytes", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_chains_of_layers(seed, in_bytes, tmp_path):
    f, x = random_chain(np.random.default_rng(seed))
    if in_bytes:
        f, _ = ct.to_int8(f, [x])
    f.save(tmp_path / "f.croton")
    expected = ct.load(tmp_path / "f.croton", mode="interpret")(x)
    write_driver(tmp_path, f, [x], [expected], small=True)
    for got in driver_results(tmp_path, "sanitized", [expected] * 2):
        np.testing.assert_allclose(got, expected, atol=1e-5)


def test_a_long_loop_keeps_a_wide_counter(tmp_path):
    x, side = ct.tensor("x", (), "int64"), 50_000
    total = ct.sum(ct.arange(side * side).reshape(side, side) ^ x)
    ct.function([x], total).emit(tmp_path, small=True)
    assert "for (int32_t" not in (tmp_path / "model.c").read_text()
