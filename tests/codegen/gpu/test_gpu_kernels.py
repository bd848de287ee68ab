"""Each way in which fused kernels, products and loops are laid out on a GPU."""

import devices
import numpy as np
import pytest
from on_gpu import ORDERS, agrees, needs_device, threads_in, whole

import croton as ct

pytestmark = needs_device


def softmax_and_slope(x):
    y = ct.softmax(x, axis=-1)
    return [y, ct.grad(ct.sum(y * y), x), ct.sum(y, axis=0)]


@pytest.mark.parametrize("shape", [(70, 9), (11, 131), (3, 1030), (2, 9001)])
def test_rows_by_part_of_a_warp_up_to_scratch(rng, shape):
    agrees(softmax_and_slope, (rng.normal(size=shape),), atol=1e-15)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("width", [8, 100, 768, 1001, 8192])
def test_rows_that_stay_in_registers(rng, dtype, width):
    def each(x, gain):
        centred = x - ct.max(x, axis=1, keepdims=True)
        y = centred * ct.min(centred, axis=1, keepdims=True) * gain
        return [y, ct.max(y, axis=1), ct.max(y, axis=0)]

    agrees(each, (whole(rng, 5, width, dtype=dtype), whole(rng, width, dtype=dtype)), rtol=0)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float64])
@pytest.mark.parametrize("shape", [(2, 64, 32), (3, 40, 72), (1, 67, 35)])
def test_transposes_in_tiles_and_column_sums_in_packs(rng, dtype, shape):
    def each(x):
        return [x.mT * 2, x.transpose(2, 1, 0) + x[0].T[..., None], ct.max(x, axis=(0, 1))]

    agrees(each, (abs(whole(rng, *shape)).astype(dtype),), rtol=0)


def test_rows_of_run_time_sizes(rng):
    shapes = [(5, 37), (0, 4), (9, 1), (2, 700)]
    agrees(softmax_and_slope, *[(rng.normal(size=s),) for s in shapes], static=False, atol=1e-15)


def test_rows_that_read_each_other_backwards(rng):
    def each(x):
        y = ct.exp(x - ct.mean(x, axis=1, keepdims=True))
        z = y[:, ::-1] / ct.sum(y, axis=1, keepdims=True)
        return [z, ct.sum(z), ct.max(z, axis=0)]

    agrees(each, (rng.normal(size=(19, 45)),))
    agrees(each, (rng.normal(size=(2, 1100)),))


def sums(x):
    return {
        "rows": ct.sum(x, axis=1),
        "columns": ct.sum(x, axis=0),
        "all": ct.sum(x),
        "map": x * 2,
    }


@pytest.mark.parametrize("shape", [(3, 5), (7, 300), (17000, 17), (3, 17001), (70, 70)])
def test_row_and_column_sums_in_one_kernel(rng, shape):
    agrees(sums, (whole(rng, *shape),))


def test_sums_of_run_time_sizes(rng):
    shapes = [(3, 5), (0, 5), (5, 0), (0, 0), (1, 1), (2, 4500), (4500, 2)]
    agrees(sums, *[(whole(rng, *shape),) for shape in shapes], static=False)


def test_chunks_of_more_rows_than_slots():
    x = ct.tensor("x", (16, 1), ct.float32)
    y = ct.tensor("y", (1 << 20,), ct.float32)
    z = ct.sqrt(x * x + y)  # Too costly to compute twice, so one kernel makes both results.
    f = devices.function([x, y], [ct.sum(z, axis=1), ct.max(z, axis=0)], device="cuda")
    rows, columns = devices.on_host(f(np.float32([range(16)]).T, np.zeros(1 << 20, np.float32)))
    np.testing.assert_array_equal(rows, np.arange(16) << 20)
    np.testing.assert_array_equal(columns, 15)


@pytest.mark.parametrize("static", [True, False])
def test_reductions_over_every_set_of_axes(rng, static):
    subsets = [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2)]

    def each(x):
        turned = x.transpose(2, 0, 1)
        return [ct.sum(x, axis=axes) for axes in subsets] + [
            ct.max(turned, axis=axes) for axes in subsets
        ]

    agrees(each, (whole(rng, 21, 3, 35),), static=static)


@pytest.mark.parametrize("shape", [(600, 3), (2100, 33), (40, 1)])
def test_sums_across_neighbouring_rows(rng, shape):
    agrees(lambda x: [ct.sum(x, axis=0), ct.argmax(x, axis=0)], (whole(rng, *shape),))


@pytest.mark.parametrize("seed", range(12))
def test_random_chains_of_reductions(seed):
    """Integers wrap alike in any order, so every schedule must give the same bits."""
    rng = np.random.default_rng(seed)
    shape = rng.choice([2, 3, 9, 33, 70, 300, 1100, 4500], 2 + seed % 2)
    while shape.prod() > 30000:
        shape[shape.argmax()] //= 3
    axes = range(len(shape))

    def some_axes():
        return tuple(axis for axis in axes if rng.random() < 0.5) or (axes[-1],)

    def chain(x):
        pool = [x]
        for _ in range(8):
            a, b = pool[-1], pool[rng.integers(len(pool))]
            along = (slice(None),) * rng.integers(len(shape))
            choices = [
                a * b + 1,
                a - ct.sum(b, axis=some_axes(), keepdims=True, dtype=x.dtype),
                a ^ ct.sum(a * b, axis=-1, keepdims=True, dtype=x.dtype),
                a + ct.flip(b, some_axes()),
                a.at[*along, 1:].add(b[*along, :-1]),
                ct.concatenate([a[*along, 1:], b[*along, :1]], axis=len(along)),
            ]
            pool.append(choices[rng.choice(6, p=[0.2, 0.25, 0.3, 0.1, 0.075, 0.075])])
        totals = [ct.sum(pool[-k], axis=some_axes(), dtype=x.dtype) for k in (1, 1, 2, 4)]
        return totals + pool[-1:] * (seed % 4 < 2)

    kinds = [None if rng.random() < 0.3 else int(size) for size in shape]
    shapes = [shape] + [
        [size if kind else rng.choice([0, 1, 5]) for size, kind in zip(shape, kinds, strict=True)]
        for _ in range(2 * (None in kinds))
    ]
    dtype = (np.int64, np.int32, np.int16)[seed % 3]
    agrees(chain, *[(whole(rng, *sizes, dtype=dtype),) for sizes in shapes], static=[kinds])


def test_reductions_of_every_type(rng):
    types = [np.bool_, np.int8, np.uint16, np.int32, np.int64, np.uint64, np.float16, np.float64]
    x = whole(rng, 2, 1100)
    x[1, 1077] = np.nan

    def each(x):
        clean = ct.abs(ct.nan_to_num(x))
        tensors = [x, *(clean.astype(t) for t in types)]
        kinds = (ct.sum, ct.max, ct.min, ct.any, ct.all)
        return [f(y, axis=1) for y in tensors for f in kinds] + [ct.prod(clean.astype(int) | 1)]

    agrees(each, (x,))


def test_halves_accumulate_in_float32():
    def each(x):
        b = x.astype(ct.bfloat16)
        results = [x.sum(), b.sum(), x @ x, b @ b, ct.cumsum(x), b * b + 1, ct.max(b), ct.sort(b)]
        return [y.astype(ct.float32) for y in results]

    agrees(each, (np.ones(4099, np.float16),), rtol=0)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("static", [True, False])
def test_packs_of_odd_sizes_and_misaligned_views(rng, dtype, static):
    def each(x):
        return [
            x[:, 1:] + x[:, :-1],
            ct.concatenate([x[:, 3:], x * 2], axis=1),
            x.at[1:, 2:].add(x[:-1, :-2]),
            ct.max(x[:, 1:], axis=1),
            ct.full_like(x, 3),
            x[:, ::-1] > x,
        ]

    agrees(each, (abs(whole(rng, 3, 77)).astype(dtype),), static=static)


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize(
    "dtype", [np.bool_, np.int8, np.uint32, np.int64, np.float16, np.float32, np.float64]
)
def test_scatters_with_repeated_indices(rng, dtype, deterministic):
    def each(x, places, values):
        modes = ["set", "add", "multiply", "max", "min"]
        rows = {f"{mode} rows": getattr(x.at[places], mode)(values) for mode in modes}
        flat = {mode: getattr(x[:, 0].at[places], mode)(values[:, 0]) for mode in modes}
        return rows | flat

    def case(count):
        values = rng.choice([1, 1, 1, 1, -1, 2], (count, 3))
        return (
            whole(rng, 40, 3).astype(int).astype(dtype),
            rng.integers(-40, 35, count),
            values.astype(dtype),
        )

    shapes = [(None, 3), ("k",), ("k", 3)]
    agrees(each, case(300), case(0), static=shapes, rtol=0, deterministic=deterministic)


def test_deterministic_scatters_give_the_same_bits_in_any_order(rng):
    x, places = ct.tensor("x", (300,), ct.float32), rng.integers(0, 2, 300)
    start = ct.ones(2, dtype=ct.float32).at[places]
    f = devices.function([x], [start.add(x), start.multiply(x)], device="cuda", deterministic=True)
    values, results = rng.uniform(0.9, 1.1, 300).astype(np.float32), []
    for order in ORDERS:
        with threads_in(order):
            results.append(devices.on_host(f(values)))
    np.testing.assert_array_equal(*results)


def test_atomic_sums_keep_subnormals():
    def each(x, places, values):
        return x.at[places].add(values)

    tiny = np.finfo(np.float32).smallest_subnormal
    values = np.float32([3 * tiny, 4 * tiny, 0, 1, 2**23 * tiny, -(2**23 + 1) * tiny])
    agrees(each, (np.float32([0, tiny, tiny, 0]), np.array([0, 0, 1, 2, 3, 3]), values), rtol=0)


def test_sizes_that_depend_on_data(rng):
    def each(x):
        kept = x[x[:, 0] > 0]
        return [*sums(kept).values(), ct.softmax(kept, axis=1), kept.T @ kept, kept @ x[0]]

    x = whole(rng, 700, 9)
    agrees(each, (x,), (-abs(x),), (abs(x) + 1,), atol=1e-7)


@pytest.mark.parametrize("width", [3, 70], ids=["one thread", "host"])
def test_loops_and_branches(rng, width):
    def each(rows):
        def step(carry, row):
            carry = ct.cond(ct.sum(row) > 0, lambda: carry[::-1] + row, lambda: carry * 0.5)
            return carry, ct.max(carry)

        last, peaks = ct.scan(step, ct.zeros(width, dtype=rows.dtype), rows)
        grown = ct.while_loop(lambda x: ct.sum(x) < 1000, lambda x: x * 2, ct.abs(last) + 1)
        return [last, peaks, grown, ct.grad(ct.sum(peaks), rows)]

    cases = [(rng.normal(size=(steps, width)),) for steps in (5, 0)]
    agrees(each, *cases, static=[(None, width)], atol=1e-13)


def test_a_small_loop_within_one_on_the_host(rng):
    def each(rows):
        def step(carry, row):
            doubled = ct.while_loop(lambda x: x < 50, lambda x: x * 2, ct.abs(row[0]) + 1)
            total, parts = ct.scan(lambda c, x: (c + x, c * x), doubled, row)
            return carry + parts * total, total

        return list(ct.scan(step, ct.zeros(70, dtype=rows.dtype), rows))

    agrees(each, (whole(rng, 3, 70),))


def test_an_error_leaves_shared_values_whole(rng):
    start = whole(rng, 9, 9)
    weights, summed, count = ct.shared(start), ct.shared(start), ct.shared(np.int64(0))
    i = ct.tensor("i", (None,), ct.int64)
    picked = weights[i]
    updates = {weights: picked.T @ picked, summed: ct.cumsum(summed, axis=0), count: count + 1}
    f = devices.function([i], ct.sum(picked), updates=updates, device="cuda")
    with pytest.raises(IndexError, match="1000000"):
        f(np.array([1, 1000000]))
    for value, want in [(weights, start), (summed, start), (count, 0)]:
        np.testing.assert_array_equal(value.get_value(), want)
    f(np.array([1, -1]))
    np.testing.assert_array_equal(weights.get_value(), start[[1, -1]].T @ start[[1, -1]])
    assert count.get_value() == 1


def test_an_error_ends_a_loop():
    links = ct.tensor("links", (None,), ct.int64)
    end = ct.while_loop(lambda at: at != 0, lambda at: links[at], ct.constant(np.int64(1)))
    f = devices.function([links], end, device="cuda")
    with pytest.raises(IndexError, match="7"):
        f(np.array([0, 2, 7]))
    assert devices.on_host(f(np.array([0, 2, 0]))) == 0


def test_masked_products_let_zero_beat_infinity(rng):
    def slope(a, b, keep):
        return ct.grad(ct.sum(ct.where(keep, a @ b, 0)), a)

    b = whole(rng, 5, 70)
    spoilt = b.copy()
    spoilt[:, 66] = np.inf
    keep = np.arange(70) != 66
    agrees(slope, (whole(rng, 67, 5), b, keep), (whole(rng, 67, 5), spoilt, keep))


@pytest.mark.parametrize("dtype", [np.int32, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("static", [True, False])
def test_products_that_cublas_cannot_do(rng, dtype, static):
    def each(a, b):
        return [
            ct.einsum("aibj,jcik->kabc", a, b),
            a[0, ::2, 0, ::2] @ b[::2, 0, 0, ::-1],
            ct.einsum("aibj,jaik->aik", a[:2], b[:, :2]),
        ]

    sizes = [(23, 17, 3, 33, 2, 35)] + ([] if static else [(2, 2, 1, 0, 2, 3), (2, 2, 1, 2, 2, 0)])
    cases = [
        (whole(rng, a, i, b, j, dtype=dtype, bound=1), whole(rng, j, c, i, k, dtype=dtype, bound=1))
        for a, i, b, j, c, k in sizes
    ]
    shapes = static or [("a", "i", "b", "j"), ("j", "c", "i", "k")]
    agrees(each, *cases, static=shapes, rtol=0)


def test_products_with_a_long_or_an_empty_depth(rng):
    def each(a):
        return [a.T @ a, a[::2, ::2].T @ a[::2, ::2], (a > -9).T @ (a > -9)]

    agrees(each, *[(whole(rng, depth, 5),) for depth in (1280, 0, 3)], static=[(None, 5)])
