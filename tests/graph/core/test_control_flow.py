"""scan, while_loop and cond, against plain Python loops and finite differences."""

import numpy as np
import pytest
from helpers import check, check_grad, check_vmap

import croton as ct

RNG = np.random.default_rng(0)
MODES = ["compile", "interpret"]


def cell(h, xs, w, reverse=False):
    (last, count), ys = ct.scan(
        lambda c, x: ((ct.tanh(c[0] @ w + x @ w.T), c[1] + 1), c[0] * c[1]),
        (h, 0.0),
        xs,
        reverse=reverse,
    )
    return [last, ys, count]


@pytest.mark.parametrize(
    ("steps", "width", "reverse"), [(0, 3, False), (4, 3, True), (3, 24, False)]
)
def test_scan_matches_a_loop(steps, width, reverse):
    h, xs, w = (
        RNG.normal(size=(17, width)),
        RNG.normal(size=(steps, 17, width)),
        RNG.normal(size=(width, width)) / 4,
    )
    last, ys = h, np.zeros_like(xs)
    for count, t in enumerate(reversed(range(steps)) if reverse else range(steps)):
        last, ys[t] = np.tanh(last @ w + xs[t] @ w.T), last * count
    check(lambda *a: cell(*a, reverse), [h, xs, w], [last, ys, float(steps)], atol=1e-12)
    check_grad(
        lambda *a: cell(*a, reverse)[:2], [h, xs, w], order=2, static=False, rtol=1e-5, atol=1e-5
    )


def test_nested_scans_capture_outer_values():
    def nested(x, scale):
        def outer(total, row):
            inner = ct.scan(lambda c, v: (ct.sin(c) * scale + v * total, c), total, row)
            return inner[0], inner[1]

        return ct.scan(outer, scale, x)[1]

    check_grad(nested, [RNG.normal(size=(3, 4)), np.array(0.7)], order=3, rtol=1e-5, atol=1e-5)
    check_vmap(nested, [RNG.normal(size=(2, 3, 4)), np.array(0.7)], in_axes=(0, None))
    check_vmap(nested, [RNG.normal(size=(3, 4)), RNG.normal(size=5)], in_axes=(None, 0))


def test_a_length_may_be_a_run_time_size():
    def powers(x):
        return ct.scan(lambda c, _: (2 * c, c), ct.sum(x), None, length=x.shape[0] + 1)[1]

    check(powers, [np.ones(3)], [3, 6, 12, 24])


def test_a_carry_is_updated_in_place_by_index():
    def histogram(bins):
        return ct.scan(lambda c, i: (c.at[i].add(1.0), c[i]), ct.zeros(100), bins)

    counts = np.bincount([5, 99, 5, 5], minlength=100).astype("float64")
    check(lambda b: list(histogram(b)), [np.array([5, -1, 5, 5])], [counts, [0, 0, 1, 2]])


def newton_root(x, max_steps=None):
    return ct.while_loop(
        lambda r: ct.abs(r * r - x) > 1e-13, lambda r: (r + x / r) / 2, x, max_steps=max_steps
    )


def test_while_loop_has_derivatives_of_any_order():
    def derivatives(x):
        first = ct.grad(newton_root(x), x)
        return [first, ct.grad(first, x), ct.jvp(newton_root(x), x, 1.0)]

    check(derivatives, [np.array(9.0)], [1 / 6, -1 / 108, 1 / 6], rtol=1e-7)
    check_vmap(lambda x: ct.grad(newton_root(x), x), [np.array([2.0, 1.0, 400.0])])
    check(lambda x: newton_root(x, max_steps=1), [np.array(9.0)], 5.0)


def test_the_gradient_of_a_long_while_loop_spans_blocks():
    def growth(rate):
        return ct.grad(
            ct.while_loop(lambda c: c[0] < 10_000, lambda c: (c[0] + 1, c[1] * rate), (0, 1.0))[1],
            rate,
        )

    check(growth, [np.array(1.0001)], 10_000 * 1.0001**9999, rtol=1e-9, modes=["compile"])


def guarded(x, i):
    return ct.cond(i < x.shape[0], lambda: x[i] ** 3, lambda: ct.sum(x))


def test_cond_runs_only_its_branch():
    x = np.array([1.0, 2.0, 3.0])
    check(guarded, [x, np.array(1)], 8.0)
    check(guarded, [x, np.array(7)], 6.0)
    check_vmap(guarded, [x, np.array([0, 9, 2])], in_axes=(None, 0))
    check_vmap(guarded, [np.stack([x, -x]), np.array(2)], in_axes=(0, None))
    check_grad(guarded, [x, np.array(1)], order=3)


@pytest.mark.parametrize("mode", MODES)
def test_a_branch_checks_its_sizes_only_when_taken(mode):
    x, y, add = ct.vector("x"), ct.vector("y"), ct.scalar("add", dtype="bool")
    f = ct.function([x, y, add], ct.cond(add, lambda: x + y, lambda: x), mode=mode)
    np.testing.assert_array_equal(f(np.ones(2), np.ones(3), False), [1, 1])
    np.testing.assert_array_equal(f(np.ones(2), np.ones(2), True), [2, 2])
    with pytest.raises(ct.ShapeError, match=r"test_control_flow.py:\d+: add"):
        f(np.ones(2), np.ones(3), True)


@pytest.mark.parametrize("mode", MODES)
def test_a_failure_in_a_loop_changes_no_shared_value(mode):
    table, picks = ct.shared(np.arange(50.0)), ct.vector("picks", dtype="int64")
    total = ct.scan(lambda c, i: (c + table[i], c), 0.0, picks)[0]
    f = ct.function([picks], total, updates={table: table + 1}, mode=mode)
    with pytest.raises(ct.IndexError, match="index 50 is out of range for an axis of size 50"):
        f(np.array([1, 50]))
    np.testing.assert_array_equal(table.get_value(), np.arange(50.0))


def test_sizes_may_depend_on_data_inside_a_body():
    def positive_sums(x):
        return ct.scan(
            lambda c, row: (c + ct.sum(row[row > 0] ** 2), ct.sum(row[row > c])), 0.0, x
        )[0]

    x = RNG.normal(size=(4, 9))
    check(positive_sums, [x], np.sum(x[x > 0] ** 2))
    check_grad(positive_sums, [x], order=2)
    check_vmap(lambda row: ct.sum(row[row > 0]), [x])


def test_wrong_bodies_are_refused():
    x = ct.tensor("x", shape=(3, 2), dtype="float32")
    with pytest.raises(ct.ShapeError, match=r"test_control_flow.py:\d+: scan: carry 0"):
        ct.scan(lambda c, row: (ct.stack([c, row]), c), x[0], x)
    with pytest.raises(ct.DTypeError, match="carry 0 after a step must be float32"):
        ct.scan(lambda c, row: (c.astype("float64"), row), x[0], x)
    with pytest.raises(ct.ShapeError, match="depends on data"):
        ct.scan(lambda c, row: (c, row[row > 0]), 0.0, x)
    with pytest.raises(ct.ShapeError, match="must be a scalar"):
        ct.cond(x > 0, lambda: x, lambda: -x)
    with pytest.raises(ct.ShapeError, match="each branch"):
        ct.cond(x[0, 0] > 0, lambda: x, lambda: x[0])


def test_a_number_among_the_carries_takes_its_type_from_another():
    def positions(xs):
        return ct.scan(lambda c, x: ((c[0] + c[1], c[1] + x), c[0]), (0, 0), xs)[1]

    check(positions, [np.float32([0.5] * 4)], np.float32([0, 0, 0.5, 1.5]), modes=["interpret"])


@pytest.mark.parametrize("mode", MODES)
def test_an_index_in_a_loop_is_checked_before_anything_reads_it(mode):
    w, xs = ct.vector("w"), ct.vector("xs")
    total, _ = ct.scan(lambda c, x: (c + x * ct.exp(w[10**12]), None), 0.0, xs)
    f = ct.function([w, xs], total, mode=mode)
    assert f(np.ones(2), np.ones(0)) == 0
    with pytest.raises(ct.IndexError, match="out of range for an axis of size 2"):
        f(np.ones(2), np.ones(3))


@pytest.mark.parametrize("mode", MODES)
def test_the_gradient_of_a_loop_checks_its_indices(mode):
    w, xs = ct.vector("w"), ct.vector("xs")
    total, _ = ct.scan(lambda c, x: (c + w[2], None), 0.0, xs)
    f = ct.function([w, xs], ct.grad(total, w), mode=mode)
    np.testing.assert_array_equal(f(np.ones(3), np.ones(4)), [0, 0, 4])
    with pytest.raises(ct.IndexError, match="out of range for an axis of size 2"):
        f(np.ones(2), np.ones(4))
