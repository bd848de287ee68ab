"""Runs each example, the networks only briefly. SciPy finds the other results another way."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from folders import ROOT
from helpers import assert_close
from onnx_helpers import run_in_onnxruntime
from scipy import integrate, optimize, special, stats

EXAMPLES = ROOT / "examples"


def run(name, capsys):
    """The example's names, and the numbers that it printed, by line."""
    names = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    lines = capsys.readouterr().out.replace(")", "").splitlines()
    numbers = [[float(word) for word in line.split() if word[-1].isdigit()] for line in lines]
    return SimpleNamespace(**names), np.array(numbers)


def test_logistic_regression(capsys):
    example, printed = run("logistic_regression", capsys)
    x, y = example.simulate()
    weights = optimize.root(lambda w: x.T @ (special.expit(x @ w) - y), np.zeros(4)).x
    p = special.expit(x @ weights)
    errors = np.sqrt(np.diag(np.linalg.inv(x.T * (p * (1 - p)) @ x)))
    assert_close(printed[:, :2], np.column_stack([weights, errors]), atol=5e-4)


def test_eight_schools(capsys):
    example, printed = run("eight_schools", capsys)
    # Each school's effect integrates out, which leaves two dimensions for quadrature.
    mu, tau = np.meshgrid(np.linspace(-20, 30, 101), np.arange(0.05, 100, 0.1))
    spread = np.hypot(example.ERRORS, tau[..., None])
    density = stats.norm.pdf(example.EFFECTS, mu[..., None], spread).prod(axis=-1)
    density *= stats.norm.pdf(mu, scale=5) * stats.halfcauchy.pdf(tau, scale=5)
    for row, values in zip(printed, [mu, tau], strict=True):
        mean = np.average(values, weights=density)
        deviation = np.average((values - mean) ** 2, weights=density) ** 0.5
        assert_close(row, [mean, deviation], atol=0.15)


def test_ode_fit(capsys):
    example, printed = run("ode_fit", capsys)
    counts = example.simulate()
    times = example.STEP * np.arange(0, example.STEPS, example.OBSERVED_EVERY)

    def residuals(r):
        def slope(y, _):
            return y * [r[0] - r[1] * y[1], r[2] * y[0] - r[3]]

        path = integrate.odeint(slope, example.START, times, rtol=1e-11, atol=1e-11)
        return np.log(path / counts).ravel()

    assert_close(printed[:, 0], optimize.least_squares(residuals, example.TRUE_RATES).x, atol=1e-4)
    assert_close(printed[:, 0], example.TRUE_RATES, rtol=0.05)


def main_of(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"]


@pytest.mark.skipif(not Path("/usr/share/datasets/fashion-mnist").exists(), reason="needs the data")
def test_fashion_cnn_learns_and_resumes(tmp_path, capsys):
    words = ["--images=2000", "--epochs=2", f"--checkpoint={tmp_path / 'run'}"]
    accuracy = main_of("fashion_cnn")(words)
    assert accuracy > 0.75 and "epoch 2" in capsys.readouterr().out
    assert main_of("fashion_cnn")(words) == accuracy and "epoch" not in capsys.readouterr().out


def test_char_transformer_beats_the_frequencies_of_characters():
    losses, written = main_of("char_transformer")(["--steps=100", "--depth=1"])
    text = " ".join((EXAMPLES.parent / "LICENSE").read_text().split())
    entropy = stats.entropy(np.unique(list(text), return_counts=True)[1])
    assert losses[0] > entropy > np.mean(losses[-10:]) + 0.5
    assert len(written) == 300 and set(written) <= set(text)


def test_onnx_fine_tuning(capsys):
    example, printed = run("onnx_fine_tuning", capsys)
    losses = printed[:, 1]
    assert (np.diff(losses) < 0).all() and losses[-1] < losses[0] / 100
    (found,) = run_in_onnxruntime(example.tuned, [example.POINTS])
    assert_close(np.mean((found - example.TARGETS) ** 2, dtype=float), losses[-1], atol=2e-6)
