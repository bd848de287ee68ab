"""The passes that change how data is laid out or looped over: their results, and their kernels."""

import numpy as np
import pytest
from helpers import assert_close, evaluate, inputs_like

import croton as ct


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


def loops(f):
    return f.explain().count("kernel over")


@pytest.mark.parametrize("width", [2, 3, 7])
def test_pairwise_forces_need_no_array_of_pairs(rng, width):
    def energy(x):
        gaps = x[:, None] - x[None]
        return ct.sum(1 / ct.sqrt(ct.sum(gaps * gaps, axis=-1) + 0.1))

    compiled_and_checked(with_gradients(energy), rng.normal(size=(41, width)))
    x = ct.tensor("x", shape=(2000, width))
    assert ct.function([x], with_gradients(energy)(x)).report.workspace_bytes() < 2000 * 2000


def test_two_short_axes_of_a_mixture_are_unrolled(rng):
    def likelihood(means, x):
        return ct.sum(ct.logsumexp(-ct.sum((x[:, None] - means) ** 2, axis=-1), axis=-1))

    arrays = rng.normal(size=(3, 2)), rng.normal(size=(203, 2))
    assert "203, 3" not in compiled_and_checked(with_gradients(likelihood), *arrays).explain()


def dynamics(s):
    count = s.shape[-1]
    for _ in range(3):
        rates = [s[..., i - 1] * ct.sin(s[..., i]) - s[..., (i + 2) % count] for i in range(count)]
        s = s + 0.1 * ct.stack(rates, axis=-1) / 3
    return s


def test_a_dense_jacobian_loops_over_its_directions_alone(rng):
    f = compiled_and_checked(lambda s: [ct.jacobian(dynamics(s), s)], rng.normal(size=9))
    assert loops(f) == f.explain().count("kernel over [9]:") == 2
    compiled_and_checked(lambda s: [ct.hessian(ct.sum(dynamics(s) ** 2), s)], rng.normal(size=9))


def test_a_batch_of_states_is_vectorised_over_the_batch(rng):
    f = compiled_and_checked(
        with_gradients(lambda s: ct.sum(dynamics(s))), rng.normal(size=(77, 9))
    )
    assert f.explain().count("[77, 9]") <= 1


@pytest.mark.parametrize("static", [True, False])
def test_the_gradient_of_a_stencil_is_gathered(rng, static):
    def roughness(u):
        bend = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]
        return ct.sum(bend * bend)

    f = compiled_and_checked(with_gradients(roughness), rng.normal(size=(53, 61)), static=static)
    assert not static or loops(f) == 3


@pytest.mark.parametrize("size", [(14, 14), (9, 37), (6, 64)])
def test_the_gradient_of_pooling_is_written_in_one_loop(rng, size):
    x = rng.normal(size=(3, 5, *size)).astype("float32")
    cost = with_gradients(lambda x: ct.sum(ct.max_pool(x, (2, 2)) ** 2))
    assert loops(compiled_and_checked(cost, x, rtol=1e-5)) <= 3


def test_a_short_first_size_does_not_keep_rows_from_being_shared_out(rng):
    x = rng.normal(size=(2, 3, 40, 700))
    mask = rng.normal(size=(2, 1, 1, 700))
    f = compiled_and_checked(lambda x, mask: [ct.softmax(x + mask)], x, mask, static=False)
    assert "flat = begin" in f.source()


def test_results_too_large_for_the_cache_are_streamed(rng):
    x = ct.tensor("x", shape=(2**22 + 3,))
    f, values = ct.function([x], x * 2 + 1), rng.normal(size=2**22 + 4)
    assert "ct_stream" in f.source()
    np.testing.assert_allclose(f(values[1:]), values[1:] * 2 + 1, rtol=1e-15)
    np.testing.assert_array_equal(f(np.ones(x.shape), out=values[1:]), 3)


@pytest.mark.parametrize(
    ("dtype", "columns"), [("float32", 96), ("float32", 1000), ("float64", 272)]
)
def test_read_only_weights_are_prepared_until_they_change(rng, dtype, columns):
    w = ct.shared(rng.normal(size=(columns, 350)).astype(dtype))
    x = ct.tensor("x", shape=("rows", 350), dtype=dtype)
    f, double = ct.function([x], x @ ct.tanh(w).T), ct.function([], [], updates={w: 2 * w})
    assert f.explain().count("\nonce, ") == 1
    assert "ct_tanh" not in f.source()
    for rows, change in (1, double), (13, lambda: w.set_value(-w.get_value())), (40, double):
        values = rng.normal(size=(rows, 350)).astype(dtype)
        for _ in range(2):
            wanted = values @ np.tanh(w.get_value()).T
            assert_close(f(values), wanted, rtol=0, atol=2000 * np.finfo(dtype).eps)
            change()


def prepared_copies(f):
    return f.source().split("croton_prepared_bytes[] = {")[1].split("}")[0].count(",")


def test_products_with_one_matrix_share_its_panels(rng):
    def layers(h, w):
        for _ in range(5):
            h = ct.tanh(h @ w)
        return h @ w.T

    x, w = rng.normal(size=(3, 8, 64)), rng.normal(size=(64, 64)) / 8
    f = compiled_and_checked(lambda x: [layers(x, ct.shared(w))], x)
    assert prepared_copies(f) == 2
    f = compiled_and_checked(lambda x, w: ct.scan(lambda h, y: (layers(h, w), y), x[0], x), x, w)
    assert f.report.workspace_bytes() < 4 * w.nbytes


def test_a_broadcast_matrix_is_not_copied(rng):
    w = ct.broadcast_to(ct.shared(rng.normal(size=(64, 64))), (50, 64, 64))
    f = compiled_and_checked(lambda x: [x @ w], rng.normal(size=(50, 4, 64)))
    assert prepared_copies(f) == 0


def test_a_memory_limit_rules_out_prepared_weights(rng):
    w, x = ct.shared(rng.normal(size=(512, 512))), ct.tensor("x", shape=("rows", 512))
    plain, limited = (ct.function([x], x @ ct.tanh(w), memory_limit=n) for n in (None, 2**24))
    assert plain.report.workspace_bytes(rows=4) < 2**21 <= limited.report.workspace_bytes(rows=4)


def test_the_zeros_of_a_small_constant_keep_their_signs():
    def signed(x):
        return [ct.copysign(x + 1, np.array([-0.0, 0.0])), ct.atan2(np.array([0.0, 1.0]) - x, -1.0)]

    signs, angles = evaluate(signed, np.zeros(2), mode="compile")
    assert_close(signs, np.array([-1.0, 1.0]))
    assert_close(angles, np.array([np.pi, 0.75 * np.pi]))


def test_a_slice_reaches_through_any_number_of_concatenations():
    x = grown = ct.tensor("x", shape=(100,))
    for _ in range(30_000):
        grown = ct.concat([grown, x])
    assert loops(ct.function([x], grown[:50])) == 1


def test_a_loop_reads_no_matrix_before_its_index_is_checked():
    w, xs = ct.tensor("w", shape=("count", 64, 64)), ct.tensor("xs", shape=("steps", 8, 64))
    f = ct.function([w, xs], ct.scan(lambda h, x: (h @ w[10**7] + x, x), ct.ones((8, 64)), xs)[0])
    with pytest.raises(ct.IndexError):
        f(np.ones((1, 64, 64)), np.ones((2, 8, 64)))


def test_a_loop_packs_its_matrix_once(rng):
    def cost(w, xs):
        states = ct.scan(lambda h, x: (ct.tanh(h @ w + x),) * 2, xs[0], xs)[1]
        return ct.sum(states * states)

    arrays = rng.normal(size=(48, 48)) / 7, rng.normal(size=(5, 7, 48))
    steps = compiled_and_checked(with_gradients(cost), *arrays).explain()
    assert steps.count("\n  kernel over [6, 48, 8]: ") == 2  # For w, and for its transpose.


@pytest.mark.parametrize(("size", "padding"), [((13, 11), 1), ((26, 27), 0)])
def test_winograd_convolutions_match_direct_ones_even_at_infinity(rng, size, padding):
    x = rng.normal(size=(2, 64, *size)).astype("float32")
    kernel = (rng.normal(size=(96, 64, 3, 3)) / 24).astype("float32")
    data, weights = inputs_like([x, kernel])
    direct = ct.function([data, weights], ct.conv(data, weights, padding=padding))
    fast = ct.function([data], ct.conv(data, ct.shared(kernel), padding=padding))
    assert "cond" in fast.explain()
    assert_close(fast(x), direct(x, kernel), rtol=0, atol=2e-5)
    x[1, 5, 4, 4] = np.inf
    assert np.isinf(fast(x)).sum() == 9 * 96
    assert_close(fast(x), direct(x, kernel), rtol=0, atol=2e-5)


@pytest.mark.parametrize(("size", "stride", "groups"), [(7, 1, 1), (13, 2, 1), (5, 1, 2)])
def test_small_images_are_vectorised_along_prepared_channels(rng, size, stride, groups):
    x = rng.normal(size=(2, 12 * groups, size, size))
    kernel = rng.normal(size=(64, 12, 3, 3))
    options = {"padding": 1, "stride": stride, "groups": groups}
    (data,) = inputs_like([x])
    f = ct.function([data], ct.conv(data, ct.shared(kernel), **options))
    assert f.explain().count("\nonce, ") == 1
    assert_close(f(x), evaluate(lambda x, k: ct.conv(x, k, **options), x, kernel), atol=1e-12)
