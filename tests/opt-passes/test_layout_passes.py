"""The passes that change how data is laid out or looped over: their results, and their kernels."""

import numpy as np
import pytest
from helpers import assert_close, compiled_and_checked, evaluate, with_gradients

import croton as ct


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
