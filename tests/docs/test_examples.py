"""Runs each example, the networks only briefly. SciPy finds the other results another way."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from emitted import build_and_run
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


@pytest.mark.skipif(not Path("/usr/share/datasets/fashion-mnist").exists(), reason="needs the data")
def test_an_int8_network_fits_a_cortex_m4_and_keeps_its_accuracy():
    in_floats, on_board = main_of("microcontroller/fashion_int8")(["--images=1500", "--epochs=3"])
    assert in_floats > 0.75 and on_board > in_floats - 0.01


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


def small_gpt2(rng, width=32, words=150):
    matrices = {
        "attn.c_attn": (width, 3 * width),
        "attn.c_proj": (width, width),
        "mlp.c_fc": (width, 4 * width),
        "mlp.c_proj": (4 * width, width),
        "ln_1": (width,),
        "ln_2": (width,),
    }
    layers = {f"h.{i}.{name}": shape for i in range(2) for name, shape in matrices.items()}
    shapes = {"wte.weight": (words, width), "wpe.weight": (80, width)}
    for name, shape in {**layers, "ln_f": (width,)}.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
        arrays = {
            name: rng.normal(size=shape).astype("float32") / 2 for name, shape in shapes.items()
        }
    arrays["wpe.weight"] *= 20  # So that the text does not settle on one token.
    return arrays


def next_token_in_numpy(arrays, tokens, heads):
    def linear(x, name):
        return x @ arrays[f"{name}.weight"] + arrays[f"{name}.bias"]

    def normalized(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * arrays[f"{name}.weight"] + arrays[f"{name}.bias"]

    x = arrays["wte.weight"][tokens].astype("float64") + arrays["wpe.weight"][: len(tokens)]
    for name in "h.0", "h.1":
        parts = linear(normalized(x, f"{name}.ln_1"), f"{name}.attn.c_attn")
        q, k, v = parts.reshape(len(x), 3, heads, -1).transpose(1, 2, 0, 3)
        scores = np.where(np.tri(len(x)), q @ k.mT / np.sqrt(q.shape[-1]), -np.inf)
        mixed = (special.softmax(scores, axis=-1) @ v).swapaxes(0, 1).reshape(x.shape)
        x = x + linear(mixed, f"{name}.attn.c_proj")
        z = linear(normalized(x, f"{name}.ln_2"), f"{name}.mlp.c_fc")
        z = z / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (z + 0.044715 * z**3)))
        x = x + linear(z, f"{name}.mlp.c_proj")
    return int(np.argmax(arrays["wte.weight"] @ normalized(x[-1], "ln_f")))


def test_text_is_generated_in_python_and_in_c(rng, tmp_path):
    example = SimpleNamespace(**runpy.run_path(str(EXAMPLES / "generate_text.py")))
    arrays, prompt, expected = small_gpt2(rng), [3, 149, 20, 7, 7], []
    for _ in range(30):
        expected.append(next_token_in_numpy(arrays, prompt + expected, heads=4))
    assert len(set(expected)) > 3
    f = example.next_token(arrays, heads=4)
    example.emit(f, tmp_path, prompt, 30, [f'"{token}" ' for token in range(150)])
    assert list(example.generate(f, prompt, 30)) == expected
    printed = build_and_run(tmp_path, "main.c", "gpt2.c")
    assert printed.split() == [f'"{token}"' for token in expected]

    arrays["wpe.weight"] = np.zeros((20_000, 32), "float32")
    explained = example.next_token(arrays, heads=4).explain()
    assert "20000, 4, 8" not in explained and "640000" not in explained  # No cache is copied.
