"""Tensors, types and sizes as Python objects."""

import copy
import operator

import numpy as np
import pytest
from helpers import check, evaluate
from numpy.testing import assert_array_equal

import croton as ct

INTERPRETED = {"modes": ["interpret"]}


@pytest.mark.parametrize("spelling", ["float32", "f4", np.float32, np.dtype(">f4"), ct.float32])
def test_spellings_of_a_type(spelling):
    assert ct.scalar(dtype=spelling).dtype is ct.float32


def test_types_equal_numpys_and_their_names():
    assert [ct.scalar(dtype=t).dtype for t in (bool, int, float)] == [ct.bool, ct.int64, ct.float64]
    for same in ("int16", np.int16, np.dtype("int16")):
        assert ct.int16 == same and same == ct.int16 and ct.int32 != same
    assert ct.bfloat16 != np.dtype("float16") and ct.bfloat16.itemsize == 2
    assert np.zeros(1, ct.uint8).dtype == np.uint8
    with pytest.raises(ct.DTypeError, match="float128"):
        ct.scalar(dtype="float128")


def test_shapes_hold_ints_and_sizes():
    x = ct.tensor("x", (np.int32(3), "n", None, ct.Size("n") * 1))
    three, n, unnamed, again = x.shape
    assert type(three) is int and type(n) is ct.Size
    assert n == again == "n" and n != unnamed and {n: 1}[again] == 1
    assert ct.tensor("y", "n").shape == (n,) and ct.tensor("z", 4).shape == (4,)
    assert repr(ct.tensor("x", ("n", 2), "int8")) == "Tensor('x', int8[n, 2])"


def test_integer_arithmetic_keeps_sizes():
    n = ct.Size("n")
    assert 2 * (n + 1) - n == n + np.int64(2) and n - n == 0 and n**2 == n * n
    assert type(n // 2) is type(7 % n) is type(ct.maximum(n, 1)) is ct.Size
    for refused in (int, bool, range):
        with pytest.raises(ct.DTypeError, match="run time"):
            refused(n)


def test_other_arithmetic_makes_sizes_weak_tensors():
    def fn(x):
        n = x.shape[0]
        return [x / n, n * x, x * (n / 2), x + (0.5 + n), x * n**-0.5, x * (n > 3)]

    x = np.arange(4, dtype="float32")
    check(fn, [x], [x / 4, 4 * x, x * 2, x + 4.5, x / 2, x], **INTERPRETED)


@pytest.mark.parametrize("name", [
    "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul",
    "and_", "or_", "xor", "lshift", "rshift", "lt", "le", "gt", "ge", "eq", "ne",
])  # fmt: skip
def test_operators_in_both_orders(name):
    apply = getattr(operator, name)
    a, b = np.array([5, 3, 2]), np.array([1, 3, 4])
    others = [b, b.tolist()] + ([] if name == "matmul" else [3, np.int64(3)])

    def both_orders(x):
        return [apply(*pair) for other in others for pair in ((x, other), (other, x))]

    check(both_orders, [a], both_orders(a), **INTERPRETED)


def test_methods_match_numpys():
    def fn(x):
        return [
            *(-x, +x, abs(x), ~(x > 0), *divmod(x, 2), x.T, x.reshape(3, 2), x.reshape((-1,))),
            *(x.transpose(1, 0), x.transpose(), x.astype("int8"), x.flatten(), x.clip(-1, 1)),
            *(x.sum(0), x.mean(axis=1, keepdims=True), x.max(), x.argmin(1), x.std(ddof=1)),
            *(x.cumsum(1), x.dot(x.T), x.swapaxes(0, 1), np.exp(x), np.maximum(0.0, x), *x),
        ]

    x = np.array([[1.5, -2.0, 0.25], [4.0, -0.5, 3.0]])
    check(fn, [x], fn(x), static=[True], **INTERPRETED)


def test_python_indices_translate():
    def fn(x):
        return [
            *(x[1], x[np.int8(-1), ::-2], x[..., None], x[: 10**30], x[-(10**30) :], x[()], x[[]]),
            *(x[[2, 0], [1, 1]], x[np.array(1)], x[[True, False, True]], x[True], x[np.True_]),
            *(x[x > 6], x[x.shape[0] - 1], x[:, : x.shape[0]], x[:, (0, 2)]),
        ]

    x = np.arange(12).reshape(3, 4)
    check(fn, [x], fn(x), **INTERPRETED)


def test_updates_by_index():
    def fn(x):
        at = x.at[[0, 0, 2]]
        values = [5, 7, 1]
        return [at.set(values), at.add(values), at.multiply(2), at.max(4), at.min(2), at.get()]

    expected = [[7, 2, 1], [13, 2, 4], [4, 2, 6], [4, 2, 4], [1, 2, 2], [1, 1, 3]]
    check(fn, [np.array([1, 2, 3])], expected, **INTERPRETED)


def test_only_python_numbers_are_weak():
    x = ct.scalar(dtype="float32")
    assert (x * 0.1).dtype == (2 * x).dtype == (x + True).dtype == "float32"
    for strong in (np.float64(0.1), np.array(0.1), [0.1], ct.constant(0.1)):
        assert (x * strong).dtype == (strong * x).dtype == "float64"


def test_the_largest_python_ints():
    assert evaluate(lambda x: x ^ (2**64 - 1), np.uint64(1)) == 2**64 - 2
    assert evaluate(lambda x: x * 10**30, 1.0) == 1e30
    with pytest.raises(ct.Error, match="300"):
        ct.scalar(dtype="int8") + 300


def test_lists_of_tensors_are_stacked():
    result = evaluate(lambda t: ct.asarray([[t, 0.0], [0.5, 1]]) @ (1, t), np.float32(2))
    assert result.dtype == np.float32
    assert_array_equal(result, [2, 2.5])


def test_constants_and_shared_values_copy():
    values = np.ones(2)
    constant, operand, shared = ct.constant(values), ct.zeros(2) + values, ct.shared(values)
    values[:] = 5
    shared.get_value()[:] = 6
    assert_array_equal(evaluate(lambda: [constant, operand, shared]), 1)
    shared.set_value(values)
    values[:] = 7
    assert_array_equal(shared.get_value(), 5)


def test_set_value_converts_numbers_but_not_unsafe_arrays():
    rate = ct.shared(np.float32(1), name="rate")
    rate.set_value(0.1)
    with pytest.raises(ct.DTypeError):
        rate.set_value(np.array(0.2))
    assert rate.get_value() == np.float32(0.1) and rate.name == "rate"


def test_a_tensor_is_one_object_wherever_it_comes_back():
    x, w = ct.scalar("x"), ct.shared(1.0)
    y = x * w
    f = ct.function([x], y, updates={w: y})
    assert f.inputs[0] is x and f.outputs[0] is y and f.shared[0] is w and f.updates[w] is y
    assert {x: 1, y: 2}[f.outputs[0]] == 2 and copy.deepcopy(x) is x
    del w
    assert type(f.shared[0]) is ct.Shared


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (bool, "where or croton.cond"),
        (float, "no value"),
        (np.asarray, "no value"),
        (len, "run time"),
        (list, "run time"),
        (lambda x: operator.setitem(x, 0, 1), r"\.at\["),
        (lambda x: x[x[0] :], "must be an integer"),
        (lambda x: x["n"], "'n'"),
        (lambda x: x + None, "None"),
        (lambda x: ct.sum(x, axis=0.5), "sum: expected an int .* for axis, not 0.5"),
    ],
)
def test_misuse_says_what_to_do(misuse, message):
    with pytest.raises(ct.Error, match=message):
        misuse(ct.vector("x"))
