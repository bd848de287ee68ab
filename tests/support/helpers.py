"""Checks against independent oracles.

Each takes `fn`, which maps one tensor per array to a tensor, or to a list or dict of them.
Compiling is what takes the time, so return many results from one `fn`: a dict's keys name the
one that fails.
"""

import itertools

import numpy as np

import croton as ct

MODES = ("interpret", "compile")


def inputs_like(arrays, static=True):
    """One input per array. Only a static 1 broadcasts, so sizes of 1 always stay static."""
    return [
        ct.tensor(f"x{i}", [n if static or n == 1 else None for n in a.shape], a.dtype)
        for i, a in enumerate(arrays)
    ]


def labelled(results):
    """One result, a list or a dict, as a dict."""
    if isinstance(results, dict):
        return results
    return dict(enumerate(results)) if isinstance(results, list | tuple) else {0: results}


def evaluate(fn, *arrays, mode="interpret", static=True):
    """The values of `fn(*arrays)`, in the form that `fn` gives them."""
    arrays = [a if isinstance(a, ct.Array) else np.asarray(a) for a in arrays]
    inputs = inputs_like(arrays, static)
    outputs = fn(*inputs)
    if not isinstance(outputs, dict):
        return ct.function(inputs, outputs, mode=mode)(*arrays)
    values = ct.function(inputs, list(outputs.values()), mode=mode)(*arrays)
    return dict(zip(outputs, values, strict=True))


def assert_close(got, want, label="", rtol=None, atol=0.0):
    """Shapes must match, and so must types if `want` is NumPy's. Integers must be equal."""
    if isinstance(want, np.ndarray | np.generic) and not isinstance(got, ct.Array):
        assert got.dtype == want.dtype, f"{label}: got {got.dtype}, not {want.dtype}"
    is_inexact = ct.isdtype(got.dtype, ("real floating", "complex floating"))
    kind = ct.finfo(got.dtype) if is_inexact else None
    got, want = np.asarray(got), np.asarray(want)
    assert got.shape == want.shape, f"{label}: got shape {got.shape}, not {want.shape}"
    if kind is None:
        np.testing.assert_array_equal(got, want, err_msg=str(label))
    else:
        rtol = {16: 2, 32: 32, 64: 4096}[kind.bits] * kind.eps if rtol is None else rtol
        np.testing.assert_allclose(got, want, rtol=rtol, atol=atol, err_msg=str(label))


def check(fn, arrays, expected, *, rtol=None, atol=0.0, modes=MODES, static=(True, False)):
    """Compares `fn(*arrays)` with `expected` in each mode, with static and run-time sizes."""
    for mode, is_static in itertools.product(modes, static):
        results = evaluate(fn, *arrays, mode=mode, static=is_static)
        wanted = {0: expected} if not isinstance(results, list | dict) else labelled(expected)
        results = labelled(results)
        assert results.keys() == wanted.keys()
        for key, got in results.items():
            label = f"result {key} ({mode}, {'static' if is_static else 'run-time'} sizes)"
            assert_close(got, wanted[key], label, rtol, atol)


def check_grad(fn, arrays, *, order=1, rtol=1e-6, atol=1e-7, step=1e-6, modes=MODES, static=True):
    """Compares derivatives up to `order` with central differences along random directions.

    Differentiates every float result for every float64 array.
    """
    arrays = [np.asarray(a) for a in arrays]
    varied = [i for i, a in enumerate(arrays) if a.dtype == np.float64]
    assert varied, "finite differences need a float64 array"
    rng = np.random.default_rng(1)
    directions = {i: rng.uniform(-1, 1, arrays[i].shape) for i in varied}
    weights = {
        key: rng.uniform(0.5, 1.5, value.shape)
        for key, value in labelled(evaluate(fn, *arrays)).items()
        if ct.isdtype(value.dtype, "real floating")
    }
    assert weights, "there is no float result"

    inputs = inputs_like(arrays, static)
    results = labelled(fn(*inputs))
    costs = {f"result {key}": ct.sum(results[key] * w) for key, w in weights.items()}
    for _ in range(order):
        slopes = {}
        for label, cost in costs.items():
            gradients = ct.grad(cost, [inputs[i] for i in varied], disconnected="zero")
            for i, gradient in zip(varied, gradients, strict=True):
                slopes[label, i] = ct.sum(gradient * directions[i])

        value = ct.function(inputs, list(costs.values()), mode="interpret")
        differences = {}
        for i in varied:
            above, below = (
                value(*arrays[:i], arrays[i] + h * directions[i], *arrays[i + 1 :])
                for h in (step, -step)
            )
            for label, a, b in zip(costs, above, below, strict=True):
                differences[label, i] = float(a - b) / (2 * step)

        for mode in modes:
            values = ct.function(inputs, list(slopes.values()), mode=mode)(*arrays)
            for (label, i), got in zip(slopes, values, strict=True):
                assert np.isfinite(got), f"{label}, for x{i} ({mode}): the derivative is {got}"
                assert_close(got, differences[label, i], f"{label}, for x{i} ({mode})", rtol, atol)
        costs = {f"the slope of {label}": sum(slopes[label, i] for i in varied) for label in costs}


def check_vmap(fn, batches, *, in_axes=0, rtol=None, atol=0.0, modes=MODES, static=(True,)):
    """Compares `vmap(fn, in_axes)(*batches)` with a loop over the slices."""
    batches = [np.asarray(batch) for batch in batches]
    axes = in_axes if isinstance(in_axes, list | tuple) else [in_axes] * len(batches)
    pairs = list(zip(batches, axes, strict=True))
    count = next(batch.shape[axis] for batch, axis in pairs if axis is not None)

    def each(*tensors):
        return labelled(fn(*tensors))

    rows = [
        evaluate(each, *(a if axis is None else a.take(k, axis) for a, axis in pairs))
        for k in range(count)
    ]
    expected = {key: np.stack([row[key] for row in rows]) for key in rows[0]}
    mapped = ct.vmap(each, in_axes=tuple(axes))
    check(mapped, batches, expected, rtol=rtol, atol=atol, modes=modes, static=static)


def slope(fn, order=1):
    def derivative(x, *rest):
        y = fn(x, *rest)
        for _ in range(order):
            y = ct.grad(ct.sum(y), x)
        return y

    return derivative


def compiled_and_checked(fn, *arrays, static=True, rtol=1e-9):
    """The function, once it has matched the interpreter."""
    inputs = inputs_like(arrays, static)
    f = ct.function(inputs, fn(*inputs))
    for got, want in zip(f(*arrays), evaluate(fn, *arrays), strict=True):
        assert_close(got, want, rtol=rtol, atol=rtol)
    return f


def with_gradients(fn):
    def both(*xs):
        cost = fn(*xs)
        return [cost, *ct.grad(cost, list(xs))]

    return both
