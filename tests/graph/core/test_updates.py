"""Updates made inside a graph happen in order, on the path taken, and at each step of a loop."""

import io

import numpy as np
import pytest
from helpers import assert_close

import croton as ct
from croton import nn


def append(log, x):
    """Gives `x`, and makes it the last digit of `log`, which so records the order of the calls."""
    return nn.with_update(x, log, 10 * log + x)


@pytest.fixture
def log():
    return ct.shared(0.0)


def test_updates_follow_the_order_in_which_they_were_written(log, mode):
    x = ct.scalar("x")
    first, second, third = append(log, x), append(log, x + 1), append(log, x + 2)
    f = ct.function([x], [third * first, ct.grad(second * first, x)], mode=mode)
    assert f(1) == [3, 3]
    assert log.get_value() == 123
    f(4)
    assert log.get_value() == 123456


def test_only_the_updates_that_the_results_need_happen(log):
    x = ct.scalar("x")
    first, _, third = append(log, x), append(log, x + 1), append(log, x + 2)
    ct.function([x], first + third)(1)
    assert log.get_value() == 13


def test_an_earlier_result_keeps_the_state_that_it_read(log):
    x = ct.scalar("x")
    first = nn.with_update(x + log, log, log + 5)
    assert ct.function([x], append(log, first))(1) == 1
    assert log.get_value() == 51


def test_an_update_sees_those_of_other_buffers_before_it():
    a, b = ct.shared(1.0), ct.shared(2.0)

    def advance(x):
        return nn.with_update(nn.with_update(x, a, b), b, a + b)

    def fibonacci(x):
        total = a + b
        return nn.with_update(nn.with_update(x, a, b), b, total)

    x = ct.scalar("x")
    ct.function([x], fibonacci(fibonacci(x)))(0)
    assert (a.get_value(), b.get_value()) == (3, 5)
    ct.function([x], advance(advance(x)))(0)
    assert (a.get_value(), b.get_value()) == (10, 20)


WAYS_TO_CALL = {
    "plainly": lambda call: call,
    "in a branch": lambda call: lambda x: ct.cond(x > 0, lambda: call(x), lambda: x),
    "in a loop": lambda call: lambda x: ct.scan(lambda c, _: (call(c), None), x, length=1)[0],
    "in a checkpoint": ct.checkpoint,
    "as a function": lambda call: (lambda z: ct.function([z], call(z)))(ct.scalar("z")),
}


@pytest.mark.parametrize("first", WAYS_TO_CALL)
@pytest.mark.parametrize("second", WAYS_TO_CALL)
def test_a_result_and_its_gradient_read_what_earlier_calls_left(first, second):
    count, x = ct.shared(2.0), ct.scalar("x")

    def call(x):
        return nn.with_update(x * count, count, count + 1)

    y = WAYS_TO_CALL[second](call)(WAYS_TO_CALL[first](call)(x))
    f = ct.function([x], [y, ct.grad(y, x), count, count + 0], mode="interpret")
    assert f(1) == [6, 6, 2, 4]
    assert f(1) == [20, 20, 4, 6]
    saved = io.BytesIO()
    f.save(saved)
    assert ct.load(io.BytesIO(saved.getvalue()))(1) == [42, 42, 6, 8]


def test_a_value_that_is_used_for_two_updates_counts_twice():
    count, x = ct.shared(0.0), ct.scalar("x")
    following = count + 1
    ct.function([x], nn.with_update(nn.with_update(x, count, following), count, following))(0)
    assert count.get_value() == 2


def test_layers_give_in_one_function_what_they_give_call_by_call(rng):
    def make():
        ct.random.seed(0)
        return nn.Sequential(
            nn.spectral_norm(nn.Linear(3, 3), n_power_iterations=1), nn.BatchNorm(3)
        )

    x, batch = ct.tensor("x", (4, 3), "float32"), rng.normal(size=(4, 3)).astype("float32")
    together, apart = make(), make()
    for model in (together, apart):
        model.get("0.weight_u").set_value(np.float32([1, 0, 0]))
    modes = [True, True, False]
    results = ct.function([x], [together(x, training=mode) for mode in modes])(batch)
    for result, mode in zip(results, modes, strict=True):
        assert_close(result, ct.function([x], apart(x, training=mode))(batch))


def test_no_update_sees_one_that_is_written_later():
    a, b, x = ct.shared(1.0), ct.shared(0.0), ct.scalar("x")
    y = nn.with_update(nn.with_update(x, b, b + 1), b, a)
    ct.function([x], nn.with_update(y, a, a + 1))(0)
    assert (a.get_value(), b.get_value()) == (2, 1)


def test_an_update_cannot_be_copied_into_a_loop(log):
    x = ct.scalar("x")
    y = append(log, x)
    with pytest.raises(ct.Error, match="cannot copy an update"):
        ct.scan(lambda c, row: (c, ct.replace(y, {x: row})), 0.0, ct.vector("xs"))


@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_updates_at_each_step_and_reads_the_state_so_far(log, mode, reverse):
    xs = ct.vector("xs")
    before = append(log, ct.constant(9.0))
    _, seen = ct.scan(lambda c, x: (c + append(log, x), log + 0), 0.0, xs, reverse=reverse)
    f = ct.function([xs], [append(log, before - 1), seen], mode=mode)
    assert_close(f([1, 2, 3])[1], np.array([9321.0, 932, 93] if reverse else [91.0, 912, 9123]))
    assert log.get_value() == (93218 if reverse else 91238)
    f([])
    assert log.get_value() % 1000 == 898


def test_a_while_loop_and_a_branch_within_it(log, mode):
    def step(i):
        return ct.cond(i % 2 == 1, lambda: append(log, i), lambda: i) + 1

    limit = ct.scalar("limit")
    f = ct.function([limit], ct.while_loop(lambda i: i < limit, step, ct.constant(0.0)), mode=mode)
    assert f(8) == 8 and log.get_value() == 1357
    with pytest.raises(ct.Error, match="test cannot update"):
        ct.while_loop(lambda i: append(log, i) < limit, lambda i: i + 1, ct.constant(0.0))


@pytest.mark.parametrize(("first", "wanted"), [(True, (12, 0)), (False, (3, 4))])
def test_a_branch_updates_only_if_it_is_taken(log, mode, first, wanted):
    other, test, x = ct.shared(0.0), ct.scalar("test", "bool"), ct.scalar("x")
    y = ct.cond(
        test,
        lambda: append(log, x) * append(log, x + 1),
        lambda: append(log, x + 2) * append(other, x + 3),
    )
    ct.function([test, x], [y, ct.grad(y, x)], mode=mode)(first, 1)
    assert (log.get_value(), other.get_value()) == wanted


def test_a_derivative_and_a_checkpoint_do_not_update_again(log, mode):
    xs = ct.vector("xs")
    squared = ct.checkpoint(lambda x: append(log, x) ** 2)
    total = ct.scan(lambda c, x: (c + squared(x), None), 0.0, xs)[0] + squared(xs[0])
    slope = ct.function([xs], [total, ct.grad(total, xs), ct.hessian(total, xs)], mode=mode)([2, 3])
    assert_close(slope[1], np.array([8.0, 6]))
    assert log.get_value() == 232


def test_copies_count_once_if_they_are_the_same(log):
    x, z = ct.scalar("x"), ct.scalar("z")
    y = append(log, x) ** 2
    ct.function([z], [ct.replace(y, {x: z}), ct.replace(ct.grad(y, x), {x: z})])(1)
    assert log.get_value() == 1
    ct.function([z], ct.replace(y, {x: z}) + ct.replace(y, {x: z + 1}))(2)
    assert log.get_value() == 123


def test_saved_and_nested_functions_keep_the_order():
    log, x = ct.shared(0.0), ct.scalar("x")
    first, second = append(log, x), append(log, x + 1)
    saved = io.BytesIO()
    ct.function([x], second + first).save(saved)
    loaded = ct.load(io.BytesIO(saved.getvalue()))
    loaded(1)
    ct.function([x], loaded(x) + loaded(x + 2))(3)
    assert loaded.shared[0].get_value() == 123456


def test_a_listed_update_overrides_the_others(log):
    x = ct.scalar("x")
    f = ct.function([x], append(log, append(log, x)), updates={log: log - 1})
    f(5)
    ct.function([x], f(f(x)))(5)
    assert log.get_value() == -3


@pytest.mark.parametrize("momentum", [0.25, None])
@pytest.mark.parametrize("scaled", [False, True])
def test_batch_norm_trains_in_a_loop_as_it_does_call_by_call(rng, momentum, scaled):
    batches = rng.normal(3, 2, (4, 5, 2)).astype("float32")
    looped, plain = (nn.BatchNorm(2, momentum=momentum) for _ in range(2))
    x, xs = ct.tensor("x", (5, 2), "float32"), ct.tensor("xs", batches.shape, "float32")
    one = ct.function([x], plain(x, training=True))
    for batch in batches:
        one(batch)
    ys = ct.scan(lambda c, x: (c, looped(x, training=True)), 0.0, xs[1:3])
    loss = ct.sum(ys[1]) * 0
    loss += ct.sum(looped(xs[3], training=True))
    solver = ct.solvers.SGD(0.0, loss_scale=ct.solvers.LossScale() if scaled else None)
    ct.function([x], looped(x, training=True))(batches[0])
    ct.function([xs], loss, updates=solver.updates(loss, looped.parameters()))(batches)
    for name, value in plain.state().items():
        assert_close(looped.state()[name], value, name)
