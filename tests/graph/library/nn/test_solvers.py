"""Solvers against their papers' formulas, schedules, clipping and mixed precision."""

import numpy as np
import pytest
from helpers import assert_close, evaluate

import croton as ct
from croton import nn, solvers

RATE, DECAY = 0.1, 0.05

# Each formula takes the weight, the gradient, the step from 1, and two accumulators, at first 0.


def nesterov(w, g, t, m, v):
    m = 0.9 * m + g + DECAY * w
    return w - RATE * (g + DECAY * w + 0.9 * m), m, v


def momentum(w, g, t, m, v):
    m = g if t == 1 else 0.5 * m + 0.8 * g
    return w - RATE * m, m, v


def adagrad(w, g, t, m, v):
    return w - RATE / (1 + 0.1 * (t - 1)) * g / (np.sqrt(1 + v + g**2) + 1e-10), m, v + g**2


def rmsprop(w, g, t, m, v):
    m, v = 0.99 * m + 0.01 * g, 0.99 * v + 0.01 * g**2
    return w - RATE * g / (np.sqrt(v - m**2) + 1e-8), m, v


def corrected(t, m, v, eps):
    return m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + eps)


def adam(w, g, t, m, v, decay=DECAY):
    m, v = 0.9 * m + 0.1 * (g + decay * w), 0.999 * v + 0.001 * (g + decay * w) ** 2
    return w - RATE * corrected(t, m, v, 1e-8), m, v


def adamw(w, g, t, m, v):
    moved, m, v = adam(w, g, t, m, v, decay=0)
    return moved - RATE * 0.01 * w, m, v


def adabelief(w, g, t, m, v):
    m = 0.9 * m + 0.1 * g
    v = 0.999 * v + 0.001 * (g - m) ** 2 + 1e-4
    return w - RATE * (corrected(t, m, v, 1e-4) + DECAY * w), m, v


def lamb(w, g, t, m, v):
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
    change = corrected(t, m, v, 1e-6) + DECAY * w
    trust = np.linalg.norm(w) / np.linalg.norm(change) if w.any() else 1
    return w - RATE * trust * change, m, v


SOLVERS = {
    nesterov: lambda: solvers.SGD(RATE, 0.9, nesterov=True, weight_decay=DECAY),
    momentum: lambda: solvers.SGD(RATE, 0.5, dampening=0.2),
    adagrad: lambda: solvers.AdaGrad(RATE, lr_decay=0.1, initial_accumulator_value=1),
    rmsprop: lambda: solvers.RMSprop(RATE, centered=True),
    adam: lambda: solvers.Adam(RATE, weight_decay=DECAY),
    adamw: lambda: solvers.AdamW(RATE),
    adabelief: lambda: solvers.AdaBelief(RATE, eps=1e-4, weight_decay=DECAY),
    lamb: lambda: solvers.LAMB(RATE, weight_decay=DECAY),
}


@pytest.mark.parametrize("formula", SOLVERS)
def test_each_solver_follows_its_formula(formula, rng, mode):
    states = [(rng.normal(size=(3, 11)), 0, 0), (np.zeros(2), 0, 0)]
    weights = [ct.shared(w) for w, _, _ in states]
    target = ct.scalar("target")
    loss = sum(ct.sum((w - target) ** 4) for w in weights)
    step = ct.function([target], [], SOLVERS[formula]().updates(loss, weights), mode=mode)
    for t, value in enumerate(rng.uniform(-0.2, 0.2, 6), 1):
        step(value)
        states = [formula(w, 4 * (w - value) ** 3, t, m, v) for w, m, v in states]
    for weight, (want, _, _) in zip(weights, states, strict=True):
        assert_close(weight.get_value(), want, rtol=1e-9)


def test_gradients_are_clipped_by_value_and_then_by_norm(mode):
    a, b = ct.shared(np.zeros(2)), ct.shared(np.ones(1))
    ga, gb = ct.tensor("ga", (2,)), ct.tensor("gb", (1,))
    solver = solvers.SGD(1, clip_value=4, clip_norm=2.5, weight_decay=0.5)
    step = ct.function([ga, gb], [], solver.updates([ga, gb], [a, b], no_decay=[a]), mode=mode)
    step([3, 0], [-40])
    assert_close(np.r_[a.get_value(), b.get_value()], np.array([-1.5, 0, 2.5]), rtol=1e-6)
    step([0, 1], [0])
    assert_close(np.r_[a.get_value(), b.get_value()], np.array([-1.5, -1, 1.25]), rtol=1e-6)


def test_schedules(mode):
    t = np.arange(12.0)
    cosine = 0.5 + 0.5 * np.cos(np.pi * np.minimum(t, 8) / 8)
    schedules = [
        (solvers.exponential_decay(0.9), 0.9**t),
        (solvers.step_decay(3, 0.5), 0.5 ** (t // 3)),
        (solvers.multi_step_decay([2, 7]), np.select([t < 2, t < 7], [1, 0.1], 0.01)),
        (solvers.cosine_decay(8, end=0.2), 0.2 + 0.8 * cosine),
        (solvers.cosine_decay(8, restart=True), np.r_[cosine[:8], cosine[:4]]),
        (solvers.polynomial_decay(10, power=2), np.maximum(1 - t / 10, 0) ** 2),
        (solvers.warmup(4), np.minimum((t + 1) / 4, 1)),
        (solvers.warmup(0), np.ones(12)),
        (solvers.warmup(2, solvers.cosine_decay(8)), np.r_[0.5, 1, cosine[:10]]),
        (lambda step: 1 / (1 + step), 1 / (1 + t)),
    ]
    weights = [ct.shared(0.0) for _ in schedules]
    each = [solvers.SGD(2, schedule=schedule) for schedule, _ in schedules]
    updates = {
        k: v for s, w in zip(each, weights, strict=True) for k, v in s.updates(-w, w).items()
    }
    step = ct.function([], [solver.current_rate for solver in each], updates, mode=mode)
    want = 2 * np.array([factors for _, factors in schedules])
    assert_close(np.array([step() for _ in t]).T, want, atol=1e-15)
    assert_close(np.array([w.get_value() for w in weights]), want.sum(1))


def test_the_rate_changes_without_compiling():
    def build(rate):
        w = ct.shared(np.zeros(3, "float32"))
        solver = solvers.SGD(rate)
        return w, solver, ct.function([], [], solver.updates(-w.sum(), [w]))

    w, solver, step = build(1)
    step()
    solver.set_learning_rate(0.25)
    step()
    assert w.get_value()[0] == 1.25 and solver.steps.get_value() == 2
    assert build(0.3)[2].report.cache_hit

    rate = ct.scalar("rate", "float32")
    ct.function([rate], [], solvers.SGD(rate).updates(w.sum(), [w]), mode="interpret")(2)
    assert w.get_value()[0] == -0.75


def test_a_parameter_that_joins_later_starts_afresh():
    early, late = ct.shared(0.0), ct.shared(0.0)
    solver = solvers.Adam(1)
    first = ct.function([], [], solver.updates(early, [early]), mode="interpret")
    for _ in range(5):
        first()
    ct.function([], [], solver.updates(early + late, [early, late]), mode="interpret")()
    assert_close(np.r_[early.get_value(), late.get_value()], np.array([-6.0, -1]), rtol=1e-6)
    assert [solver.state()[name] for name in ("steps", "0.step", "1.step")] == [6, 6, 1]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_parameters_gather_small_steps_in_float32(dtype, mode):
    w = ct.shared(ct.Array([1, 1], dtype))
    solver = solvers.SGD(2**-13)
    step = ct.function([], [], solver.updates(w.sum(), [w]), mode=mode)
    for _ in range(64):
        step()
    assert np.asarray(w.get_value()).tolist() == [1 - 2**-7] * 2
    w.set_value([3, 1 - 2**-7])
    step()
    assert solver.state()["0.master"].tolist() == [3 - 2**-13, 1 - 2**-7 - 2**-13]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_autocast_rounds_products_and_their_derivatives(dtype, rng, mode):
    def rounded(values):
        return np.asarray(ct.Array(values, dtype), "float32")

    # Sums of these are exact, so only the roundings show.
    x, w = (rng.integers(2**11, 2**12, n).astype("float32") / 2**11 for n in [(4, 2), (2, 3)])

    def run(x, w):
        looped = ct.scan(lambda carry, row: (carry, row @ w), 0, x)[1]
        convolved = ct.conv(x[..., None], w.T[..., None])[..., 0]
        results = nn.autocast([x @ w / 3, looped / 3, convolved / 3], dtype)
        return [*results, ct.grad(results[0].sum(), w)]

    *products, slope = evaluate(run, x, w, mode=mode)
    for got in products:
        assert_close(got, rounded(rounded(x) @ rounded(w)) / 3)
        assert not np.allclose(got, x @ w / 3, rtol=1e-5)
    assert_close(slope, rounded(rounded(x).T @ rounded(np.full((4, 3), 1 / 3))))


def test_loss_scaling_saves_gradients_that_float16_would_lose():
    def trained(**options):
        w = ct.shared(np.zeros(2, "float32"))
        loss = nn.autocast(np.eye(2, dtype="float32") @ w, "float16").sum() * 2**-30
        ct.function([], [], solvers.SGD(2**30, **options).updates(loss, [w]))()
        return w.get_value().tolist()

    assert trained() == [0, 0] and trained(loss_scale=solvers.LossScale()) == [-1, -1]


def test_a_step_that_overflows_changes_only_the_scale_and_the_stream(rng, mode):
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm(4), nn.Dropout(0.1), nn.Linear(4, 1))
    x = ct.tensor("x", (8, 3), "float32")
    loss = nn.autocast(nn.mse_loss(model(x, training=True), 1), "float16")
    solver = solvers.Adam(clip_value=1, loss_scale=solvers.LossScale(64, growth_interval=2))
    step = ct.function([x], loss, solver.updates(loss, model.parameters()), mode=mode)
    good = rng.normal(size=(8, 3)).astype("float32")
    scales = []
    for batch in [good, good * 1e6, good, good, good]:
        before = model.state() | solver.state()
        step(batch)
        after = model.state() | solver.state()
        changed = {name for name in after if not np.array_equal(after[name], before[name])}
        if batch is good:
            assert changed >= {"0.weight", "0.exp_avg", "1.running_var", "steps"}
        else:
            assert changed == {"loss_scale", "good_steps", "random.0"}
        scales.append(solver.loss_scale.get_value())
    assert scales == [64, 32, 32, 64, 64] and solver.steps.get_value() == 4


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("whole", [False, True])
def test_mixed_precision_learns_as_float32_does(dtype, whole, rng):
    points = rng.normal(size=(64, 2)).astype("float32")
    labels = (points[:, 0] * points[:, 1] > 0).astype(int)

    def trained(mixed):
        ct.random.seed(0)
        model = nn.Sequential(nn.Linear(2, 16), ct.tanh, nn.LayerNorm(16), nn.Linear(16, 2))
        x = ct.constant(points, dtype if mixed and whole else "float32")
        loss = nn.cross_entropy_loss(model.cast(x.dtype)(x), labels)
        loss = nn.autocast(loss, dtype) if mixed else loss
        solver = solvers.Adam(0.02, loss_scale=solvers.LossScale(2**20) if mixed else None)
        step = ct.function([], loss, solver.updates(loss, model.parameters()), mode="interpret")
        losses = [step() for _ in range(200) if solver.steps.get_value() < 60]
        return losses[-1], len(losses)

    (plain, _), (mixed, calls) = trained(False), trained(True)
    assert plain < 0.2 and abs(mixed - plain) < 0.02
    assert calls > 60 if dtype == "float16" else calls == 60


W = ct.shared(np.ones(2), "w")
WRONG = {
    "the learning rate must be finite and at least 0": lambda: solvers.SGD(-1),
    "the learning rate must have shape": lambda: solvers.SGD(W),
    "nesterov needs momentum": lambda: solvers.SGD(nesterov=True),
    "LAMB: betas must be at least 0 and below 1": lambda: solvers.LAMB(betas=(0.9, 1)),
    "clip_norm must be finite and above 0": lambda: solvers.RMSprop(clip_norm=0),
    "expected a LossScale": lambda: solvers.Adam(loss_scale=128),
    "backoff_factor must be": lambda: solvers.Adam(loss_scale=solvers.LossScale(backoff_factor=2)),
    "steps must be at least 1": lambda: solvers.Adam(schedule=solvers.cosine_decay(0)),
    "no parameters to train": lambda: solvers.Adam().updates(W.sum(), []),
    "is listed twice": lambda: solvers.Adam().updates(W.sum(), [W, W]),
    "is not a shared value": lambda: solvers.Adam().updates(W.sum(), [2 * W]),
    r"such as model\.parameters\(\)": lambda: solvers.Adam().updates(W.sum(), nn.Linear(1, 1)),
    r"parameters\(\), not a Sequential": lambda: solvers.Adam().updates(W.sum(), nn.Sequential()),
    "the cost must be a scalar": lambda: solvers.Adam().updates(W, [W]),
    "does not depend on 'w'": lambda: solvers.Adam().updates(ct.scalar(), [W]),
    "there are 2 gradients for 1": lambda: solvers.Adam().updates([W, W], [W]),
    r"gradient 0 must have shape \[2\]": lambda: solvers.Adam().updates([W[:1]], [W]),
    "must be float16 or bfloat16": lambda: nn.autocast(W, "float32"),
}


@pytest.mark.parametrize("message", WRONG)
def test_wrong_calls_name_the_line_and_the_cause(message):
    with pytest.raises(ct.Error, match=rf"test_solvers\.py:\d+: .*{message}"):
        WRONG[message]()
