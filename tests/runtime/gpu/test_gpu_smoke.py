"""One small check of each mechanism of the GPU, from the plainest up.

The bundle runs each in a process of its own, so the first to fail names what is at fault.
"""

import numpy as np
import pytest
from on_gpu import agrees, needs_device, whole

import croton as ct

pytestmark = needs_device


def test_copies():
    assert ct.Array([1.0, 2.0], device="cuda").numpy().tolist() == [1, 2]


def test_a_map(rng):
    f = agrees(lambda x: 2 * x + 1, (whole(rng, 1001),))
    assert f.report.gpu_counts.launches == 2


def test_maths_functions(rng):
    agrees(lambda x: [ct.exp(x), ct.tanh(x), ct.erf(x)], (rng.normal(size=99).astype("f"),))


def test_halves(rng):
    def each(x):
        return [(x.astype(half) * 3).astype("float32") for half in (ct.float16, ct.bfloat16)]

    agrees(each, (rng.normal(size=99).astype("f"),), rtol=0)


def test_a_reduction_in_a_warp(rng):
    agrees(lambda x: ct.sum(x, axis=1), (whole(rng, 9, 20),))


def test_a_reduction_across_blocks(rng):
    agrees(ct.sum, (whole(rng, 20000),))


def test_rows_of_several_stages(rng):
    agrees(lambda x: ct.softmax(x, axis=1), (rng.normal(size=(9, 200)),))


def test_atomics(rng):
    agrees(lambda x, i: ct.zeros(5).at[i].add(x), (whole(rng, 99), rng.integers(0, 5, 99)))


def test_a_bad_index():
    i = ct.scalar("i", "int64")
    with pytest.raises(IndexError, match="7"):
        ct.function([i], ct.constant(np.arange(3.0))[i])(7)


def test_a_bad_index_in_a_replayed_graph():
    i = ct.scalar("i", "int64")
    f = ct.function([i], ct.sum(ct.constant(np.arange(3.0)) * ct.constant(np.arange(3.0))[i]))
    index = ct.Array(np.int64(7), device="cuda")
    for _ in range(4):
        with pytest.raises(IndexError, match="7"):
            f(index)
    assert f.report.gpu_counts.replays > 0


def test_maps_side_by_side(rng):
    f = agrees(lambda x, y: [x + 1, y * 2], (whole(rng, 1001), whole(rng, 7)))
    assert f.report.gpu_counts.launches == 2


def test_a_loop_that_reads_back():
    def each(x):
        return ct.while_loop(lambda v: ct.sum(v) < 1000, lambda v: 2 * v, x)

    agrees(each, (np.ones(100),))


def test_a_replayed_graph():
    w = ct.shared(np.ones(5000))
    f = ct.function([], [], updates={w: w + ct.max(w)})
    for _ in range(4):
        f()
    assert f.report.gpu_counts.replays == 3
    np.testing.assert_array_equal(w.get_value(), 16)


def test_a_sort(rng):
    agrees(ct.sort, (rng.normal(size=3000),))


def test_a_factorisation(rng):
    agrees(ct.linalg.inv, (rng.normal(size=(9, 9)) + 9 * np.eye(9),), atol=1e-15)


def test_a_generated_product(rng):
    f = agrees(lambda a: a[::2, ::2] @ a[::2, ::2], (whole(rng, 70, 70),))
    assert f.report.gpu_counts.cublas_calls == 0


def test_cublas(rng):
    f = agrees(lambda a: a @ a.T, (whole(rng, 40, 30),))
    assert f.report.gpu_counts.cublas_calls == 2


def test_cudnn_convolution(rng):
    arrays = whole(rng, 2, 3, 9, 9), whole(rng, 4, 3, 3, 3)
    f = agrees(lambda x, k: ct.conv(x, k, stride=2), arrays)
    assert f.report.gpu_counts.cudnn_calls == 2


def test_cudnn_pooling(rng):
    f = agrees(lambda x: ct.avg_pool(x, (2, 2)), (whole(rng, 2, 3, 8, 8),))
    assert f.report.gpu_counts.cudnn_calls == 2


@pytest.mark.parametrize(("features", "cudnn_calls"), [(5, 0), (16, 4)], ids=["generated", "cudnn"])
def test_attention(rng, features, cudnn_calls):
    def each(x):
        y = ct.nn.scaled_dot_product_attention(x, x, x, is_causal=True)
        return [y, ct.grad(ct.sum(y), x)]

    f = agrees(each, (whole(rng, 2, 20, features, dtype=np.float16) / 8,), atol=1e-2)
    assert f.report.gpu_counts.cudnn_calls == cudnn_calls
