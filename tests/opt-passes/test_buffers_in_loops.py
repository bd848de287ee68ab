"""Loops over buffers, and gradients of indexing, cost only the elements that they touch."""

import re

import numpy as np
import pytest

import croton as ct

N = 301


def steps(step, start, first=1, count=N):
    return ct.scan(lambda b, i: (step(b, i), None), start, ct.arange(first, count))[0]


def until(step, start):
    return ct.while_loop(lambda c: c[0] < N, lambda c: (c[0] + 1, step(c[1], c[0])), (1, start))[1]


def recurrence(x):
    return lambda b, i: b.at[i].set(ct.sin(b[i - 1]) + x[i])


def two_writes(x):
    def step(b, i):
        b = b.at[i].add(x[i] * b[i - 1])
        return b.at[i - 1].set(ct.tanh(b[i]) + b[0])

    return step


def sometimes(x, step):
    return lambda b, i: ct.cond(x[i] > 0, lambda: step(b, i), lambda: b)


def table(x):
    def row(t, i):
        def cell(t, j):
            return t.at[i, j].set(ct.logaddexp(t[i - 1, j], t[i, j - 1]) * x[j])

        return steps(cell, t, count=7)

    return steps(row, ct.broadcast_to(x[:, None], (N, 7)))


def reads_before_and_after(x):
    def step(b, i):
        after = b.at[i].set(x[i] ** 2)
        return after, ct.sin(after[i - 1]) * b[i]

    return ct.scan(step, x, ct.arange(1, N))[1]


def two_buffers(x):
    def step(c, i):
        return c[0].at[i].set(ct.sin(c[1][i - 1])), c[1].at[i].set(c[0][i] * c[0][i - 1])

    return steps(step, (x, 2 * x))[0]


def mapped(step):
    return lambda x: ct.vmap(lambda y: steps(sometimes(y, step(y)), y))(ct.stack([x, -x, x * x]))


PROGRAMS = {
    "scan": lambda x: steps(recurrence(x), x),
    "while": lambda x: until(recurrence(x), x),
    "two writes": lambda x: steps(two_writes(x), x),
    "two buffers": two_buffers,
    "before and after": reads_before_and_after,
    "branch": lambda x: steps(sometimes(x, two_writes(x)), x),
    "mapped branch": mapped(recurrence),
    "where": lambda x: steps(lambda b, i: ct.where(x[i] > 0, b.at[i].set(b[i - 1] / 2), b), x),
    "where with writes on both sides": lambda x: steps(
        lambda b, i: ct.where(
            x[i] > 0, b.at[i].set(b[i - 1] / 2), b.at[i - 1].add(x[i]).at[i].set(b[0])
        ),
        x,
    ),
    "row of a row": lambda x: steps(
        lambda b, i: b.at[i % 2, i].set(ct.sin(b[(i + 1) % 2][i - 1]) + b[0][i] * b.T[i - 1, 1]),
        ct.stack([x, -x]),
    ),
    "window": lambda x: steps(lambda b, i: b.at[i : i + 2].set(ct.sin(b[i - 2 : i])), x, 2, N - 2),
    "table": table,
    "maximum": lambda x: steps(lambda b, i: b.at[i].max(b[i - 1] * x[i]), x),
    "product": lambda x: steps(lambda b, i: b.at[i].multiply(ct.cos(b[i - 1])), x),
    "repeats": lambda x: steps(lambda b, i: b.at[ct.stack([i, i // 2, i])].set(ct.sin(b[:3])), x),
    "column": lambda x: steps(
        lambda b, i: b.at[i, 1].set(ct.sin(b[i - 1, 1]) + b[i, 0]), ct.stack([x, x], axis=1)
    ),
    "block": lambda x: steps(
        lambda b, i: ct.dynamic_update_slice(b, ct.sin(ct.dynamic_slice(b, [i - 1], (4,))), [i]), x
    ),
    "only reads": lambda x: steps(
        lambda s, i: ct.cond(x[i] > 0, lambda: ct.sin(s * x[i - 1]) + x[i], lambda: s), x[0]
    ),
}


def kernels_in_loops(f, depth=1):
    """The domains of the kernels that lie within so many loops or branches."""
    lines = f.explain().split("kernels:\n")[1].split("buffers:")[0].splitlines()
    pattern = rf" {{{2 + 2 * depth},}}(?:kernel over |scalars)(.*?):"
    return [found[1] for line in lines if (found := re.match(pattern, line))]


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_step_costs_what_its_elements_do(name, rng):
    x = ct.tensor("x", (N,))
    y = PROGRAMS[name](x)
    cost = ct.sum(ct.sin(y))
    point, direction = rng.normal(size=(2, N)) / 2
    forward, slope = ct.function([x], y), ct.function([x], ct.grad(cost, x))
    np.testing.assert_allclose(forward(point), ct.function([x], y, mode="interpret")(point), 1e-9)
    ends = [np.sin(forward(point + step * direction)).sum() for step in (1e-7, -1e-7)]
    assert slope(point) @ direction == pytest.approx((ends[0] - ends[1]) / 2e-7, rel=1e-5)
    # The derivative of a while loop copies its buffer once for each block of steps.
    domains = kernels_in_loops(forward) + ([] if name == "while" else kernels_in_loops(slope))
    assert domains and not [each for each in domains if re.search(r"\d{3}", each)]
    assert slope.report.workspace_bytes() < 8 * N * N / 2


def appended(b, value):
    return ct.concat([b, value[None]])


VARYING = {
    "last row": lambda x: steps(lambda b, i: ct.concat([b, ct.tanh(b[-1:] + x[i])]), x[:1]),
    "sometimes": lambda x: steps(
        sometimes(x, lambda b, i: appended(b, ct.sin(b[-1]) + x[i])), x[:1]
    ),
    "and add": lambda x: steps(lambda b, i: appended(b, x[i]).at[i // 2].add(ct.sin(b[-1])), x[:1]),
    "pop": lambda x: steps(lambda c, i: (c[0][:-1], c[1] / 2 + ct.sin(c[0][-1])), (x, x[0]))[1],
}


@pytest.mark.parametrize("name", VARYING)
def test_a_carry_changes_its_size_in_place(name, rng):
    x = ct.vector("x")
    cost = ct.sum(ct.sin(VARYING[name](x)))
    point, direction = rng.normal(size=(2, N)) / 2
    forward, slope = ct.function([x], cost), ct.function([x], ct.grad(cost, x))
    assert forward(point) == pytest.approx(ct.function([x], cost, mode="interpret")(point), 1e-9)
    change = forward(point + 1e-7 * direction) - forward(point - 1e-7 * direction)
    assert slope(point) @ direction == pytest.approx(change / 2e-7, rel=1e-5)
    assert slope.report.workspace_bytes(x_dim0=N) < 8 * N * N / 8


def test_source_grows_smoothly_with_a_table():
    def length(rows):
        x = ct.tensor("x", (3,))
        e = -((np.linspace(1, 2, rows)[:, None] / x) ** 2)
        return len(ct.function([x], ct.grad(e[0].sum() + ct.exp(e[1:]).sum(), x)).source())

    lengths = [length(rows) for rows in (150, 340, 680, 700, 1400)]
    assert max(lengths) < 3 * min(lengths)


def test_a_buffer_that_is_read_whole_is_undone(rng):
    x = ct.tensor("x", (N,))
    y = steps(lambda b, i: b.at[i].set(ct.mean(b * b) + x[i]).at[0].add(x[i]), x / 2)
    slope = ct.function([x], ct.grad(ct.sum(y * y), x))
    forward, (point, direction) = ct.function([x], ct.sum(y * y)), rng.normal(size=(2, N)) / 9
    change = forward(point + 1e-6 * direction) - forward(point - 1e-6 * direction)
    assert slope(point) @ direction == pytest.approx(change / 2e-6, rel=1e-6)
    assert slope.report.workspace_bytes() < 20 * 8 * N


def test_a_failed_call_leaves_a_buffer_as_it_was():
    b, i = ct.shared(np.arange(500.0)), ct.vector("i", "int64")
    f = ct.function([i], [], {b: ct.scan(lambda c, k: (c.at[k].set(c[k - 1]), None), b, i)[0]})
    with pytest.raises(IndexError):
        f([5, 6, 500])
    np.testing.assert_array_equal(b.get_value(), np.arange(500.0))


@pytest.mark.parametrize("steps_taken", [0, 1, 8, 9, 137, 1400])
def test_a_long_while_loop_by_checkpoints(steps_taken):
    # So large a state is stored 8 steps at a time.
    a, n = ct.scalar("a"), ct.scalar("n", "int64")
    start = 0, ct.ones(3), ct.zeros(600_000, "int8")
    end = ct.while_loop(lambda c: c[0] < n, lambda c: (c[0] + 1, a * c[1], c[2] + 1), start)[1]
    slope = ct.grad(end[0], a)
    f = ct.function([a, n], [slope, ct.grad(slope, a), ct.jvp(end[0], a, 1.0)])
    k = steps_taken
    expected = [k * 1.001 ** (k - 1), k * (k - 1) * 1.001 ** (k - 2), k * 1.001 ** (k - 1)]
    np.testing.assert_allclose(f(1.001, k), expected, 1e-10)


def in_a_loop(w, i):
    return ct.scan(lambda h, k: (ct.tanh(h + w[k]), None), w[i[0]], i)[0]


def with_slices(w, i):
    return ct.tanh(w[i] + w[0]) * w[2:6:2, 3].sum() * w[i, i % 5][:, None]


def clipped(g):
    return g * ct.minimum(1, 0.1 / ct.sqrt(ct.sum(g * g)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("scaled", [lambda g: g, clipped])
@pytest.mark.parametrize(
    "model",
    [lambda w, i: ct.tanh(w[i]), lambda w, i: w[i] * w[i[::-1] // 2], in_a_loop, with_slices],
)
def test_a_step_of_descent_touches_only_its_rows(model, scaled, dtype, rng):
    start = rng.normal(size=(20_000, 24)).astype(dtype)
    i, rate, w = ct.vector("i", "int64"), ct.scalar("rate", dtype), ct.shared(start)
    step = w - rate * scaled(ct.grad(ct.sum(model(w, i)), w))
    f, oracle = (
        ct.function([i, rate], [], {w: step}),
        ct.function([i, rate], step, mode="interpret"),
    )
    rows = rng.integers(0, 40, 30) * 500
    for size in 0.1, np.inf:
        expected = oracle(rows, np.array(size, dtype))
        f(rows, np.array(size, dtype))
        np.testing.assert_allclose(w.get_value(), expected, 1e-5, 1e-6)
    # Only the branch for such a rate has the whole table.
    assert sum("20000" in each for each in kernels_in_loops(f, 0)) == 1
    # Finding repeats takes an integer for each place that an index can pick. Few are touched.
    places = start.size if model is with_slices else len(start)
    assert f.report.workspace_bytes(i_dim0=30) < 16 * places + start.nbytes / 4


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("rows", [(), (5,), (100,)])
def test_products_for_many_steps_take_bounded_memory(rows, reverse, rng):
    x, w = ct.tensor("x", ("t", *rows, 16)), rng.normal(size=(16, 200)) / 4

    def step(carry, chunk):
        y = ct.tanh(carry[0] / 2 + chunk @ w)
        return (y, carry[1] + y.reshape(-1, 200).T @ y.reshape(-1, 200)), None

    start = ct.zeros((*rows, 200)), ct.zeros((200, 200))
    results = list(ct.scan(step, start, x, reverse=reverse)[0])
    f, oracle = ct.function([x], results), ct.function([x], results, mode="interpret")
    assert f.report.workspace_bytes(t=100_000) == f.report.workspace_bytes(t=100)
    for length in 0, 1, 2 if rows == (100,) else 100:
        values = rng.normal(size=(length, *rows, 16))
        for got, wanted in zip(f(values), oracle(values), strict=True):
            np.testing.assert_allclose(got, wanted, 1e-9, 1e-9)


def test_a_scan_that_only_stacks_its_rows_keeps_its_assertion():
    x = ct.vector("x")
    _, rows = ct.scan(lambda c, row: (c, ct.assert_that(row, row > 0, "not positive")), 0.0, x)
    with pytest.raises(ct.Error, match="not positive"):
        ct.function([x], rows)([1, -1])
