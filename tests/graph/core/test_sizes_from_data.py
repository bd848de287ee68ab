"""Sizes that come from tensors, leave loops and branches, or belong to shared values."""

import copy
import pickle
import threading

import numpy as np
import pytest
from emitted import run_statements

import croton as ct

pytestmark = pytest.mark.parametrize("mode", ["interpret", "compile"])
X = np.array([3.0, -1, 4, -1.5, 5, 9, -2.5])


def count(name="n"):
    return ct.scalar(name, "int64")


def saved_and_loaded(f, folder, mode):
    f.save(folder / "f.croton")
    return ct.load(folder / "f.croton", mode=mode)


def test_a_tensor_is_a_size(mode, tmp_path):
    x, n = ct.vector("x"), count()
    powers = ct.scan(lambda c, _: (2 * c, c), x[0], length=n)[1]
    outputs = [ct.ones((n, 2)), ct.arange(2 * n).reshape(n, -1), powers, ct.eye(n) @ powers]
    f = ct.function([x, n], outputs, mode=mode)
    for g in f, saved_and_loaded(f, tmp_path, mode):
        for size in 2, 300, 1, 40:
            doubled = 3 * 2.0 ** np.arange(size)
            expected = [np.ones((size, 2)), np.arange(2 * size).reshape(size, 2), doubled, doubled]
            for got, wanted in zip(g(X, size), expected, strict=True):
                np.testing.assert_array_equal(got, wanted, strict=True)


def test_slices_and_ranges_take_any_sign(mode):
    x, a, b = ct.vector("x"), count("a"), ct.scalar("b", "int32")
    forms = [
        lambda x, a, b: x[:b],
        lambda x, a, b: x[a:],
        lambda x, a, b: x[a:b:2],
        lambda x, a, b: x[a:b:-1],
        lambda x, a, b: x[-3:b],
        lambda x, a, b: x[:b:-3],
    ]
    ranges = [ct.arange(b), ct.arange(b, 3), ct.arange(9, b, -2)]
    f = ct.function([x, a, b], [form(x, a, b) for form in forms] + ranges, mode=mode)
    for low in -(2**63), -9, -2, 0, 3, 7, 2**63 - 1:
        for high in -20, -7, -1, 0, 4, 50:
            expected = [form(X, low, high) for form in forms]
            expected += [np.arange(high), np.arange(high, 3), np.arange(9, high, -2)]
            for got, wanted in zip(f(X, low, np.int32(high)), expected, strict=True):
                np.testing.assert_array_equal(got, wanted)


def test_bad_sizes_leave_the_state_alone(mode):
    n, total = count(), ct.shared(0.0)
    f = ct.function([n], [], updates={total: total + 1 + ct.sum(ct.ones(n))}, mode=mode)
    for size, message in (-1, "cannot be negative, but is -1"), (2**62, "no memory"):
        with pytest.raises(ct.ShapeError, match=message):
            f(size)
    f(1000)
    assert total.get_value() == 1001
    with pytest.raises(ct.DTypeError, match="must be an integer"):
        ct.ones(ct.scalar())
    with pytest.raises(ct.ShapeError, match="must be a scalar"):
        ct.arange(ct.vector("v", "int64"))


def test_a_call_that_is_made_again_prints_once(mode, capfd):
    n = count()
    ct.function([n], ct.arange(ct.debug_print(n, "n")), mode=mode)(500)
    assert capfd.readouterr().err.count("500") == 1


def test_room_is_made_for_the_size_and_not_its_bound(mode):
    x = ct.tensor("x", (300_000,))
    chosen = x[x > 0]
    f = ct.function([x], chosen[:, None] * chosen, mode=mode)
    for kept in 3, 200, 0:
        values = np.zeros(x.shape)
        values[np.arange(kept) * 1000] = 2
        np.testing.assert_array_equal(f(values), np.full((kept, kept), 4.0))


def test_a_size_leaves_a_branch(mode, tmp_path):
    x, flag = ct.vector("x"), ct.scalar("flag", "bool")
    chosen = ct.cond(flag, lambda: x[x > 0] ** 2, lambda: x)
    shorter = ct.cond(flag, lambda: x[2:], lambda: ct.concat([x, x]))
    f = ct.function([x, flag], [chosen, shorter, ct.grad(ct.sum(chosen), x)], mode=mode)
    for g in f, saved_and_loaded(f, tmp_path, mode):
        for v in X, np.tile(X, 9):
            for taken, expected in [
                (True, [v[v > 0] ** 2, v[2:], 2 * v * (v > 0)]),
                (False, [v, np.tile(v, 2), np.ones_like(v)]),
            ]:
                for got, wanted in zip(g(v, taken), expected, strict=True):
                    np.testing.assert_array_equal(got, wanted)


def test_a_carry_shrinks(mode):
    x = ct.vector("x")
    top = ct.while_loop(lambda c: c.shape[0] > 2, lambda c: c[c > ct.mean(c)], x)
    f = ct.function([x], [top, ct.grad(ct.sum(top**2), x)], mode=mode)
    values = kept = np.random.default_rng(0).normal(size=100)
    while len(kept) > 2:
        kept = kept[kept > kept.mean()]
    got, slope = f(values)
    np.testing.assert_array_equal(got, kept)
    np.testing.assert_array_equal(slope, 2 * values * np.isin(values, kept))


@pytest.mark.parametrize("loop", ["scan", "while_loop"])
def test_a_carry_grows(mode, loop, tmp_path):
    a, n = ct.scalar("a"), count()

    def append(rows):
        return ct.concat([rows, a * rows[-1:] + 1])

    if loop == "scan":
        rows = ct.scan(lambda c, _: (append(c), None), ct.zeros((1, 2)), length=n)[0]
    else:
        rows = ct.while_loop(lambda c: c.shape[0] <= n, append, ct.zeros((1, 2)))
    f = ct.function([a, n], [rows, ct.grad(ct.sum(rows[-1]), a)], mode=mode)
    for g in f, saved_and_loaded(f, tmp_path, mode):
        for steps in 0, 70, 3:
            got, slope = g(1.0, steps)
            np.testing.assert_array_equal(got, np.arange(steps + 1.0).repeat(2).reshape(-1, 2))
            assert slope == steps * (steps - 1)


def test_steps_stack_a_size_that_they_share(mode):
    x, n = ct.matrix("x"), count()
    stacked = ct.scan(lambda c, row: (c, row[:n] * ct.arange(n)), 0.0, x)[1]
    f = ct.function([x, n], [stacked, ct.grad(ct.sum(stacked), x)], mode=mode)
    got, slope = f(np.ones((2, 4)), 3)
    np.testing.assert_array_equal(got, [[0, 1, 2]] * 2)
    np.testing.assert_array_equal(slope, [[0, 1, 2, 0]] * 2)
    with pytest.raises(ct.ShapeError, match="may differ from one step"):
        ct.scan(lambda c, row: (c, row[row > 0]), 0.0, x)
    with pytest.raises(ct.ShapeError, match=r"must have shape \[1\], but has \[3\]"):
        ct.scan(lambda c, row: (c + ct.ones(3), None), ct.zeros(1), x)


def test_a_shared_value_changes_its_size(mode, tmp_path):
    log, row = ct.shared(np.zeros((0, 2)), "log", shape=(None, 2)), ct.tensor("row", (2,))
    record = ct.function([row], ct.sum(log), {log: ct.concat([log, row[None]])}, mode=mode)
    forget = ct.function([], [], {log: log[log[:, 0] > 1]}, mode=mode)
    assert [record([i, i]) for i in (1, 2, 3)] == [0, 2, 6]
    forget()
    np.testing.assert_array_equal(log.get_value(), [[2, 2], [3, 3]])
    for other in copy.deepcopy(record), pickle.loads(pickle.dumps(record)):
        assert [other([1, 0]), other([0, 0])] == [10, 11]
    assert saved_and_loaded(record, tmp_path, mode)([0, 0]) == 10
    log.set_value(np.ones((5, 2)))
    with pytest.raises(ct.ShapeError, match="has shape"):
        log.set_value(np.ones((5, 3)))
    threads = [
        threading.Thread(target=lambda: [record([0, 0]) for _ in range(50)]) for _ in range(3)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert log.get_value().shape == (155, 2)


def test_emitted_code_asks_for_room(mode, tmp_path):
    n = count()
    f = ct.function([n], ct.cumsum(ct.arange(n)), mode=mode)
    f.emit(tmp_path, self_test=[np.int64(40)])
    statements = """
      int64_t n = 1000, rooms[MODEL_ROOMS] = {0}, *y = NULL, length;
      void *workspace = NULL;
      int error, calls = 0;
      do {
        workspace = realloc(workspace, model_workspace_bytes(rooms) + 1);
        y = realloc(y, model_out0_capacity(rooms) * sizeof *y + 1);
        error = model(&n, y, &length, rooms, workspace);
        ++calls;
      } while (error == 6);
      assert(!error && calls == 2 && length == 1000 && y[999] == 999 * 500);
      free(y), free(workspace);
    """
    run_statements(tmp_path, statements)


def test_what_other_calls_needed_does_not_make_one_fail(mode):
    a, b = count("a"), count("b")
    f = ct.function([a, b], ct.arange(a)[:, None] * ct.arange(b), mode=mode)
    for shape in (300_000, 1), (1, 300_000), (2, 2):
        assert f(*shape).shape == shape
    with pytest.raises(MemoryError):
        f(2**40, 2)
    assert f(3, 3)[2, 2] == 4
    assert "each room" in ct.function([a], ct.sort(ct.sin(ct.arange(a)))[0]).explain()

    def limited():
        return ct.function(
            [a], ct.sum(ct.sort(ct.sin(ct.arange(a)))), memory_limit=1 << 20, mode=mode
        )

    after_another = limited()
    after_another(29_000)
    assert after_another(30_000) == limited()(30_000)


def test_more_that_takes_a_tensor_as_a_size(mode):
    x, n, counts = ct.vector("x"), count(), ct.vector("counts", "int32")
    shrunk = ct.scan(lambda c, _: (x[x > 0] * c[0], None), x, length=2)[0]
    nothing = ct.cond(n > 5, lambda: x, lambda: ct.zeros(0))
    outputs = [ct.pad(x, (n, 1)), ct.repeat(x, n), ct.repeat(x, counts), shrunk, nothing]
    f, times = ct.function([x, n, counts], outputs, mode=mode), np.int32([0, 1, 2, 0, 3, 1, 1])
    expected = [np.pad(X, (2, 1)), np.repeat(X, 2), np.repeat(X, times), 9 * X[X > 0], []]
    for got, wanted in zip(f(X, 2, times), expected, strict=True):
        np.testing.assert_array_equal(got, wanted)
    with pytest.raises(ct.Error, match="negative"):
        f(X, 2, times - 1)
