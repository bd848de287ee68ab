"""Operations of the user's own, as C and as callbacks."""

import gc
import io
import weakref

import numpy as np
import pytest
from emitted import build_and_run
from helpers import check, check_grad, check_vmap

import croton as ct

ROW_SUMS = """
#include <math.h>
for (int64_t i = 0; i < in0_shape[0]; ++i) {
  T total = 0;
  for (int64_t j = 0; j < in0_shape[1]; ++j) total += twice(sin(in0[i * in0_shape[1] + j]));
  out0[i] = total * in1[0];
}
out1[0] = (int32_t)out0_size;
"""


def row_sums(form):
    def results(x, scale):
        return ct.empty(x.shape[:1], x.dtype), ct.empty((), "int32")

    def gradient(inputs, outputs, cotangents):
        (x, scale), seed = inputs, cotangents[0]
        return 2 * scale * ct.cos(x) * seed[:, None], ct.sum(seed * outputs[0]) / scale

    if form == "c":
        header = "static double twice(double x) { return 2 * x; }"
        return ct.Operation("row_sums", results, c=ROW_SUMS, c_header=header, gradient=gradient)
    return ct.Operation("row_sums", results, callback=in_numpy, gradient=gradient)


def in_numpy(x, scale):
    return (2 * np.sin(x).sum(1) * scale).astype(x.dtype), np.int32(len(x))


@pytest.fixture(params=["c", "callback"])
def operation(request):
    return row_sums(request.param)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_values(operation, dtype, rng):
    arrays = [rng.uniform(size=(3, 4)).astype(dtype), np.array(0.5)]
    check(lambda *x: list(operation(*x)), arrays, list(in_numpy(*arrays)))


def test_derivatives_batches_and_loops(operation, rng):
    x = rng.uniform(size=(2, 3, 4))
    check_grad(lambda *each: operation(*each)[0], [x[0], 0.5], order=2)
    check_vmap(lambda *each: list(operation(*each)), [x, 0.5], in_axes=(0, None))

    def fn(x, scale):
        mapped = ct.vmap(ct.vmap(lambda item: operation(item[None], scale)[0]))(x)
        return [mapped, ct.scan(lambda c, item: (operation(item, c)[0][0], None), scale, x)[0]]

    check_grad(fn, [x, 0.5])


def test_a_file_holds_only_the_name(mode):
    for form in "c", "callback":
        x, operation = ct.matrix("x"), row_sums(form)
        ct.function([x], operation(x, 1.0)[0]).save(stored := io.BytesIO())
        assert b"sin" not in stored.getvalue()
        del operation
        gc.collect()
        with pytest.raises(ct.FormatError, match="the operation 'row_sums': make an Operation"):
            ct.load(io.BytesIO(stored.getvalue()))
        operation = row_sums(form)
        loaded = ct.load(io.BytesIO(stored.getvalue()), mode=mode)
        slope = ct.function([x], ct.grad(loaded(x).sum(), x), mode=mode)
        assert loaded([[0.5]]) == pytest.approx(2 * np.sin(0.5)) and slope([[0.0]]) == 2
        del operation, loaded, slope


def test_c_is_emitted_and_a_callback_is_not(tmp_path):
    x = ct.matrix("x")
    ct.function([x], row_sums("c")(x, 2.0)[0] + 1).emit(tmp_path, self_test=[np.ones((2, 3))])
    build_and_run(tmp_path, "-DMODEL_SELF_TEST", "model.c")
    with pytest.raises(ct.Error, match="emitted code cannot call back"):
        ct.function([x], row_sums("callback")(x, 2.0)[0]).emit(tmp_path)


def test_operations_of_one_name_stay_apart(mode):
    x = ct.scalar("x")
    for shift in 1, 2:
        in_c = [ct.Operation("same", c=f"out0[0] = in0[0] + {k * shift};") for k in (1, 2)]
        called = [ct.Operation("same", callback=lambda v, k=k * shift: v + k) for k in (1, 2)]
        f = ct.function([x], [each(y) for each in in_c + called for y in (x, 0.0)], mode=mode)
        assert f(0) == [shift, shift, 2 * shift, 2 * shift] * 2


def test_an_exception_reaches_the_caller_and_changes_nothing(mode):
    def positive(value):
        if value < 0:
            raise KeyError("below zero")
        return value

    x, total, table = ct.vector("x"), ct.shared(0.0), ct.shared(np.zeros(500))
    checked = ct.scan(
        lambda c, v: (c + ct.Operation("positive", callback=positive)(v), None), 0.0, x
    )[0]
    f = ct.function([x], checked, {total: total + 1, table: table.at[3].add(1)}, mode=mode)
    with pytest.raises(KeyError, match="below zero"):
        f([1, -1])
    assert total.get_value() == table.get_value().sum() == 0
    assert f([1, 2]) == 3 and total.get_value() == table.get_value()[3] == 1


@pytest.mark.threads
def test_a_callback_may_call_functions_but_not_use_its_callers_state(mode):
    x, w = ct.scalar("x"), ct.shared(1.0, "w")
    inner = ct.function([x], x * 2, mode=mode)
    assert ct.function([x], ct.Operation("inner", callback=inner)(x), mode=mode)(2) == 4
    for use in lambda v: w.get_value(), w.set_value, ct.function([x], x * w, mode=mode):
        with pytest.raises(ct.Error, match="cannot use the shared value 'w'"):
            ct.function([x], ct.Operation("reads", callback=use)(x), {w: w + 1}, mode=mode)(2)


def test_a_callback_is_freed_with_its_last_function():
    def double(value):
        return 2 * value

    alive, x = weakref.ref(double), ct.scalar("x")
    f = ct.function([x], ct.Operation("double", callback=double)(x))
    del double
    assert f(2) == 4
    del f
    gc.collect()
    assert alive() is None


def test_mistakes_are_named(mode):
    x = ct.vector("x")

    def run(**options):
        return ct.function([x], ct.Operation("wrong", **options)(x), mode=mode)([1, 2])

    for options, error, message in [
        ({"callback": lambda v: v[:1]}, ct.ShapeError, r"must have shape \[2\], but has \[1\]"),
        ({"callback": lambda v: (v, v)}, ct.ShapeError, "must give 1 results, but gave 2"),
        ({"callback": lambda v: v * 1j}, ct.DTypeError, "must be float64, but is complex128"),
        ({"callback": lambda v: None}, ct.DTypeError, "not None"),
        ({"c": "out0[0] = missing;"}, ct.CompileError, "missing"),
        ({}, ct.Error, "either `c` or `callback`"),
    ]:
        with pytest.raises(error, match=message):
            run(**options)
    with pytest.raises(ct.Error, match="must be a C identifier"):
        ct.Operation("*/ x", c=";")
    with pytest.raises(ct.Error, match="'plain' has no gradient"):
        ct.grad(ct.Operation("plain", c=";")(x).sum(), x)
