"""What a call accepts, and what it gives back."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import croton as ct

DTYPES = [np.dtype(code) for code in "?bhilBHILefd"]
VALUES = np.arange(24.0).reshape(4, 6)


def identity(dtype="float64", ndim=1, mode="interpret"):
    x = ct.tensor("x", [None] * ndim, dtype)
    return ct.function([x], x, mode=mode)


class Producer:
    """Offers DLPack and nothing else."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


def misaligned(array):
    copy = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@pytest.fixture(scope="module")
def doubled():
    x = ct.matrix("x")
    return ct.function([x], 2 * x, mode="interpret")


@pytest.fixture(scope="module")
def sum_and_difference():
    a, b = ct.vector("a"), ct.vector("b")
    return ct.function([a, b], [a + b, a - b], mode="interpret")


def test_every_type_passes_through_as_a_fresh_array(mode):
    arrays = [np.arange(5).astype(dtype) for dtype in DTYPES] + [np.arange(5, dtype=np.longlong)]
    inputs = [ct.vector(dtype=array.dtype) for array in arrays]
    for got, given in zip(ct.function(inputs, inputs, mode=mode)(*arrays), arrays, strict=True):
        assert type(got) is np.ndarray and got.flags.writeable and got.dtype == given.dtype
        assert not np.shares_memory(got, given)
        assert_array_equal(got, given)


@pytest.mark.parametrize(
    "array",
    [
        VALUES.T,
        VALUES[::-1, ::2],
        VALUES[:0],
        VALUES.astype(">f8"),
        VALUES.astype(">i2").T,
        VALUES.astype("float32"),
        np.broadcast_to(VALUES[0], (3, 6)),
        np.frombuffer(VALUES.tobytes()).reshape(4, 6),
        misaligned(VALUES),
        VALUES.tolist(),
        memoryview(VALUES),
    ],
)
def test_any_layout_is_accepted(doubled, array):
    assert_array_equal(doubled(array), 2 * np.asarray(array))


@pytest.mark.parametrize("array", [VALUES, VALUES.T, VALUES[::-1, ::2], VALUES.astype("int32")])
def test_dlpack_producers_are_accepted(doubled, array):
    assert_array_equal(doubled(Producer(array)), 2 * array)


def test_dense_arguments_are_not_copied():
    x = ct.vector("x")
    total = ct.function([x], ct.sum(x)).compile()
    values = np.ones(1 << 20)
    values.flags.writeable = False

    def peak_bytes(*arguments, **named):
        tracemalloc.start()
        total(*arguments, **named)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(values) < 10_000
    assert peak_bytes(x=values) < 10_000
    assert peak_bytes(values[::-1]) >= values.nbytes


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("float32", 0.1),
        ("float32", np.float64(0.1)),
        ("float32", [1, 2.5, np.inf, np.nan]),
        ("float16", 3),
        ("float64", 10**30),
        ("float64", range(3)),
        ("int8", [-128, 127]),
        ("int32", 2.0),
        ("int64", -(2**63)),
        ("int64", []),
        ("uint64", [2**64 - 1, 1]),
        ("bool", [0, 1]),
        ("bool", True),
    ],
)
def test_lists_and_numbers_take_the_input_type(dtype, value):
    got = identity(dtype, np.ndim(value))(value)
    assert got.dtype == dtype
    assert_array_equal(got, np.array(value, dtype))


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("int32", 2.5),
        ("int32", [np.nan]),
        ("int8", [1, 128]),
        ("uint64", -1),
        ("uint64", [2**64 - 1, -1]),
        ("int64", 2**63),
        ("int64", [2.0**63]),
        ("bool", 2),
        ("float32", 1e300),
        ("float64", 1j),
        ("float64", [None]),
        ("float64", [[1], [2, 3]]),
        ("float64", "1.5"),
        ("float64", None),
    ],
)
def test_lists_and_numbers_that_would_change_are_refused(dtype, value):
    with pytest.raises(ct.DTypeError, match="for x"):
        identity(dtype, int(isinstance(value, list)))(value)


def test_an_unsafe_array_is_refused_with_the_fix(mode):
    with pytest.raises(ct.DTypeError, match="astype"):
        identity("float32", mode=mode)(np.ones(3))


def test_arguments_go_by_position_or_name(sum_and_difference):
    f = sum_and_difference
    for results in (f([3.0], [1.0]), f([3.0], b=[1.0]), f(b=[1.0], a=[3.0])):
        assert type(results) is list
        assert_array_equal(results, [[4], [2]])


@pytest.mark.parametrize(
    ("positional", "named", "message"),
    [
        (1, [], "'b' is missing"),
        (3, [], "2 arguments, not 3"),
        (2, ["a"], "'a' is given twice"),
        (1, ["c"], "no input is named 'c'"),
    ],
)
def test_wrong_argument_counts_are_refused(sum_and_difference, positional, named, message):
    with pytest.raises(TypeError, match=message) as raised:
        sum_and_difference(*[np.ones(1)] * positional, **dict.fromkeys(named, np.ones(1)))
    assert isinstance(raised.value, ct.Error)


def test_results_take_the_form_of_the_outputs():
    x = ct.scalar("x")
    one, listed, none = (ct.function([x], y, mode="interpret")(2.0) for y in (x, [x], []))
    assert type(one) is np.ndarray and one.shape == ()
    assert listed == [2.0] and none == []


def test_many_arguments(mode):
    inputs = [ct.scalar() for _ in range(40)]
    assert ct.function(inputs, sum(inputs), mode=mode)(*map(np.array, np.arange(40.0))) == 780


def test_large_results_are_fresh_and_outlive_the_function(mode):
    f = identity(mode=mode)
    results = [f(np.full(100_000, float(i))) for i in range(3)]
    del f
    for i, result in enumerate(results):
        assert result.flags.writeable
        assert_array_equal(result, i)


def test_out_receives_the_results(sum_and_difference):
    out = [np.zeros(3), np.zeros(6, ">f8")[::2]]
    results = sum_and_difference([4, 5, 6], [1, 2, 3], out=out)
    assert results[0] is out[0] and results[1] is out[1]
    assert_array_equal(out, [[5, 7, 9], [3, 3, 3]])


def test_out_may_overlap_an_argument(mode):
    x = ct.vector("x")
    values = np.arange(100.0)
    assert ct.function([x], x[::-1], mode=mode)(values, out=values) is values
    assert_array_equal(values, np.arange(100.0)[::-1])


def test_unfit_arrays_for_out_are_refused(sum_and_difference):
    good = np.zeros(2)
    for error, out in [
        (ct.ShapeError, [good, np.zeros(3)]),
        (ct.DTypeError, [good, np.zeros(2, "float32")]),
        (ct.DTypeError, [good, np.broadcast_to(0.0, 2)]),
        (ct.DTypeError, [good, [0.0, 0.0]]),
        (ct.DTypeError, [good, good]),
        (ct.DTypeError, good),
    ]:
        with pytest.raises(error, match="out"):
            sum_and_difference([1, 2], [3, 4], out=out)


def test_out_is_refused_where_its_shape_depends_on_the_data():
    x, calls = ct.vector("x"), ct.shared(0)
    f = ct.function([x], x[x > 0], updates={calls: calls + 1}, mode="interpret")
    with pytest.raises(ct.DTypeError, match="depends on the data"):
        f([1.0, -1.0], out=np.zeros(2))
    assert calls.get_value() == 0


def test_bfloat16_results_are_croton_arrays(mode):
    f = identity("bfloat16", mode=mode)
    result = f([1.0, 3.140625, -2.0])
    assert type(result) is ct.Array and result.shape == (3,) and result.dtype == "bfloat16"
    assert np.asarray(result).dtype == np.float32
    assert_array_equal(result.astype("int8"), [1, 3, -2])
    out = ct.Array(np.zeros(3), "bfloat16")
    for again in (f(result), f(Producer(result)), f(result, out=out), out):
        assert_array_equal(np.asarray(again), [1.0, 3.140625, -2.0])


def test_croton_arrays_share_their_elements_through_dlpack():
    array = ct.Array([[1, 2], [3, 4]], "int16")
    assert_array_equal(np.from_dlpack(array), [[1, 2], [3, 4]])
    assert np.shares_memory(np.from_dlpack(array), np.asarray(array))


def test_a_function_called_with_tensors_gives_tensors(sum_and_difference):
    x = ct.tensor("x", 2)
    total, difference = sum_and_difference(x * x, b=np.array([1.0, 2.0]))
    assert total.shape == (2,)
    slope = ct.function([x], ct.grad(ct.sum(total * difference), x), mode="interpret")
    assert_array_equal(slope([1, 2]), [4, 32])
