"""What the passes make of typical programs: kernel counts and memory, never time."""

import os
import subprocess
import sys

import numpy as np
import pytest

import croton as ct


def matrices(count, shape=(512, 300)):
    return [ct.tensor(f"x{i}", shape=shape, dtype="float32") for i in range(count)]


def passes_over_memory(f):
    return f.explain().count("kernel over")


def test_an_update_of_several_outputs_is_one_kernel_in_place():
    (g,) = matrices(1)
    m, v = (ct.shared(np.zeros(g.shape, "float32")) for _ in range(2))
    new_v = 0.9 * v + g * g
    f = ct.function([g], [], updates={m: m - g / ct.sqrt(new_v), v: new_v})
    assert (f.report.kernels, f.report.workspace_bytes()) == (1, 0)


def test_a_softmax_loss_and_its_gradient_share_one_trip_through_memory():
    for shape in (512, 300), ("rows", "columns"):
        x, t = matrices(2, shape)
        loss = -ct.sum(ct.log_softmax(x) * t)
        f = ct.function([x, t], [loss, ct.grad(loss, x)])
        assert passes_over_memory(f) == 1
        sizes = {"rows": 512, "columns": 300} if shape[0] == "rows" else {}
        assert f.report.workspace_bytes(**sizes) < 512 * 300 * 4 / 10


def test_a_normalisation_and_its_gradients_share_one_trip_through_memory():
    x, t = matrices(2)
    gain = ct.tensor("gain", shape=(300,), dtype="float32")
    centred = x - ct.mean(x, axis=1, keepdims=True)
    cost = ct.sum(centred / ct.sqrt(ct.mean(centred**2, axis=1, keepdims=True)) * gain * t)
    assert passes_over_memory(ct.function([x, t, gain], [cost, *ct.grad(cost, [x, gain])])) == 1


def test_buffers_are_reused_along_a_chain():
    (x,) = matrices(1, (256, 256))
    y = x
    for _ in range(20):
        y = ct.tanh(y @ x)
    assert ct.function([x], y).report.workspace_bytes() < 4 * 256 * 256 * 4


def test_a_recurrence_keeps_one_product_per_step_and_direction():
    w, u = matrices(2, (64, 64))
    xs = ct.tensor("xs", shape=("steps", 16, 64), dtype="float32")
    states = ct.scan(
        lambda h, x: (ct.tanh(x @ u + h @ w),) * 2, ct.zeros((16, 64), dtype="float32"), xs
    )[1]
    cost = ct.sum(states * states)
    steps = ct.function([w, u, xs], [cost, *ct.grad(cost, [w, u])]).explain()
    assert (steps.count("\n    contract"), steps.count("\n  scan")) == (2, 2)


def test_small_dynamics_become_one_block_of_scalars():
    s = ct.tensor("s", shape=(6,))
    y = s + 0.1 * ct.stack([s[i] * s[(i + 1) % 6] for i in range(6)])
    f = ct.function([s], ct.jacobian(y * y, s))
    assert (f.report.kernels, passes_over_memory(f)) == (1, 0)


def test_a_long_chain_is_split_into_functions_of_bounded_size():
    x = ct.tensor("x", shape=(9,))
    y, wanted, slope = x, np.linspace(0, 1, 9), np.ones(9)
    for i in range(1000):
        y = ct.sin(y) * (1 + i * 1e-6)
        wanted, slope = np.sin(wanted) * (1 + i * 1e-6), slope * np.cos(wanted) * (1 + i * 1e-6)
    f = ct.function([x], [y, ct.grad(ct.sum(y), x)])
    np.testing.assert_allclose(f(np.linspace(0, 1, 9)), [wanted, slope], rtol=1e-9)
    assert max(function.count("\n") for function in f.source().split("\n}\n")) < 3000


THREADED = """
import croton as ct, hashlib, numpy as np
x = ct.matrix("x", dtype="float32")
f = ct.function([x], [ct.sum(x), ct.sum(ct.softmax(x), axis=0), x.T @ x, ct.sort(x)])
results = f(np.random.default_rng(0).normal(size=(3001, 257)).astype("float32"))
print(hashlib.sha256(b"".join(r.tobytes() for r in results)).hexdigest())
"""


@pytest.mark.threads
def test_results_do_not_depend_on_the_number_of_threads():
    digests = {
        subprocess.check_output(
            [sys.executable, "-c", THREADED], env=os.environ | {"CROTON_THREADS": count}
        )
        for count in ("1", "2", "5")
    }
    assert len(digests) == 1
