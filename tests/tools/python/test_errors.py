"""Errors reach Python as the right class, with the user's line, and change nothing."""

import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import croton as ct


def this_line():
    return f"{__file__}:{inspect.currentframe().f_back.f_lineno}: "


@pytest.mark.parametrize(
    ("error", "builtin"),
    [
        (ct.ShapeError, ValueError),
        (ct.DTypeError, TypeError),
        (ct.IndexError, IndexError),
        (ct.FormatError, ValueError),
        (ct.CompileError, RuntimeError),
        (ct.DeviceError, RuntimeError),
    ],
)
def test_classes(error, builtin):
    assert issubclass(error, ct.Error) and issubclass(error, builtin)
    assert type(pickle.loads(pickle.dumps(error("why")))) is error


@pytest.mark.parametrize(
    ("error", "build"),
    [
        (ct.ShapeError, lambda x: x @ x),
        (ct.ShapeError, lambda x: np.ones(4) + x),
        (ct.ShapeError, lambda x: x.sum(axis=2)),
        (ct.ShapeError, lambda x: ct.linalg.inv(x)),
        (ct.ShapeError, lambda x: ct.grad(x, x)),
        (ct.ShapeError, lambda x: ct.scan(lambda c, row: (row, None), x[0, 0], x)),
        (ct.IndexError, lambda x: x[2]),
        (ct.DTypeError, lambda x: x & x),
        (ct.DTypeError, lambda x: x.astype("text")),
        (ct.DTypeError, lambda x: ct.function([x], x, mode="fast")),
    ],
)
def test_building_names_the_line(error, build):
    with pytest.raises(error) as raised:
        build(ct.tensor("x", (2, 3)))
    assert str(raised.value).startswith(f"{__file__}:{build.__code__.co_firstlineno}: ")


def test_a_failed_call_names_the_line_that_built_the_operation(mode):
    x, i = ct.vector("x"), ct.scalar("i", "int64")
    picked, line = x[i], this_line()
    with pytest.raises(ct.IndexError) as raised:
        ct.function([x, i], ct.exp(picked) + 1, mode=mode)([1.0, 2.0], 2)
    assert str(raised.value).startswith(line)


def test_operations_in_a_callback_name_their_own_line():
    lines = []

    def step(carry, row):
        return lines.append(this_line()) or (carry + row, None)

    with pytest.raises(ct.ShapeError) as raised:
        ct.scan(step, ct.zeros(2), ct.zeros((4, 3)))
    assert str(raised.value).startswith(lines[0] + "add")


@pytest.mark.parametrize(
    "run",
    [
        lambda fail, x: ct.scan(fail, x, x),
        lambda fail, x: ct.while_loop(fail, fail, x),
        lambda fail, x: ct.cond(x[0] > 0, lambda: x, fail),
        lambda fail, x: ct.vmap(fail)(x),
        lambda fail, x: ct.grad(ct.custom_gradient(ct.sum, fail)(x), x),
        lambda fail, x: ct.verify_grad(fail, [np.ones(2)]),
    ],
)
def test_exceptions_in_callbacks_pass_through(run):
    thrown = KeyError("mine")

    def fail(*_):
        raise thrown

    with pytest.raises(KeyError) as raised:
        run(fail, ct.tensor("x", 3))
    assert raised.value is thrown


def test_a_failed_call_changes_no_shared_value(mode):
    x, i, total = ct.tensor("x", 2, "float32"), ct.scalar("i", "int32"), ct.shared(np.zeros(2))
    f = ct.function([x, i], x[i], updates={total: total + x}, mode=mode)
    for error, call in [
        (ct.IndexError, lambda: f([1, 2], 2)),
        (ct.ShapeError, lambda: f([1, 2, 3], 0)),
        (ct.ShapeError, lambda: f([1, 2], 0, out=np.zeros(1, "float32"))),
        (ct.DTypeError, lambda: f(np.ones(2), 0)),
        (ct.DTypeError, lambda: f([1, 2])),
    ]:
        with pytest.raises(error):
            call()
        assert_array_equal(total.get_value(), 0)
    assert f([1, 2], 1) == 2
    assert_array_equal(total.get_value(), [1, 2])


def test_a_file_name_that_is_not_utf8():
    with pytest.raises(ct.ShapeError, match=r"caf\\xe9.py:1: "):
        eval(compile("ct.zeros(2) + ct.zeros(3)", "caf\udce9.py", "eval"))
