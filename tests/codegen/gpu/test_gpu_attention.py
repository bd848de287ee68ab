"""Fused attention on a GPU, against the interpreter, which stores the weights."""

import devices
import numpy as np
import pytest
from helpers import inputs_like
from on_gpu import ORDERS, needs_device, on_stand_in, threads_in

import croton as ct

pytestmark = needs_device

attention = ct.nn.scaled_dot_product_attention


def operands(rng, batch=(2, 2), queries=70, keys=70, depth=16, width=16):
    shapes = (queries, depth), (keys, depth), (keys, width), (queries, width)
    # Small multiples of a quarter are the same in every type.
    return [(rng.integers(-6, 7, (*batch, *shape)) / 4).astype("float32") for shape in shapes]


def with_gradients(attend, inputs, dtype):
    q, k, v, seed, *masks = inputs
    y = attend(*(x.astype(dtype) for x in (q, k, v)), *masks).astype("float32")
    return [y, *ct.grad(ct.sum(ct.where(seed != 0, y * seed, 0)), [q, k, v])]


def fused(attend, arrays, dtype="bfloat16", static=True, **options):
    """Compares the output and the gradients with those in float32, and gives the function."""
    inputs = inputs_like(arrays, True) if static is True else static
    oracle = devices.function(inputs, with_gradients(attend, inputs, "float32"), mode="interpret")
    f = devices.function(inputs, with_gradients(attend, inputs, dtype), device="cuda", **options)
    plan = f.explain()
    assert plan.count("attention") >= 2 and "contract" not in plan, plan
    tolerance = {"bfloat16": 2e-2, "float16": 3e-3, "float32": 1e-5}[dtype]
    wanted = oracle(*arrays)
    for order in ORDERS:
        with threads_in(order):
            results = devices.on_host(f(*arrays))
        for got, want in zip(results, wanted, strict=True):
            np.testing.assert_array_equal(np.isfinite(got), np.isfinite(want))
            errors = np.abs(got - want, where=np.isfinite(want), out=np.zeros_like(want))
            assert errors.max() <= tolerance * np.abs(want[np.isfinite(want)]).max()
    return f


def causal(q, k, v):
    return attention(q, k, v, is_causal=True)


def masked(q, k, v, mask):
    return attention(q, k, v, attn_mask=mask)


def scores_of(q, k):
    return (q @ ct.swapaxes(k, -1, -2)).astype("float32")


def later_keys(scores):
    return ct.arange(scores.shape[-1]) > ct.arange(scores.shape[-2])[:, None]


def mixed(scores, v):
    return ct.softmax(scores).astype(v.dtype) @ v


SPELLINGS = {
    "plain": attention,
    "causal": causal,
    "divided": lambda q, k, v: mixed(scores_of(q, k) / 3, v),
    "filled": lambda q, k, v: mixed(ct.where(later_keys(s := scores_of(q, k)), -1e9, s * 0.2), v),
    "added": lambda q, k, v: mixed((s := scores_of(q, k)) + later_keys(s) * np.float32(-1e9), v),
    "einsum": lambda q, k, v: ct.einsum(
        "bhqk,bhkf->bhqf", ct.softmax(ct.einsum("bhkf,bhqf->bhqk", k, q * 0.25)), v
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_however_it_is_spelled(rng, spelling):
    f = fused(SPELLINGS[spelling], operands(rng, (1, 2)))
    assert (f.report.gpu_counts.cudnn_calls, f.report.gpu_counts.fallbacks) == (4, 0)
    assert ("causal" in f.explain()) == (spelling in ("causal", "filled", "added"))


@pytest.mark.parametrize("attend", [attention, causal])
@pytest.mark.parametrize(
    ("batch", "queries", "keys", "depth", "width"),
    [((), 130, 40, 5, 70), ((3,), 20, 135, 20, 3), ((2, 1, 2), 17, 3, 1, 1)],
)
def test_generated_kernels_take_what_cudnn_declines(
    rng, attend, batch, queries, keys, depth, width
):
    f = fused(attend, operands(rng, batch, queries, keys, depth, width), "float16")
    assert f.report.gpu_counts.cudnn_calls == 0


def test_lengths_may_be_known_only_at_run_time(rng):
    shapes = [("n", 2, length, 8) for length in ("queries", "keys", "keys", "queries")]
    inputs = [ct.tensor(f"x{i}", shape, "float32") for i, shape in enumerate(shapes)]
    for dtype in ("float32", "bfloat16"):
        fused(causal, operands(rng, (1, 2), 66, 20, 8, 8), dtype, inputs)


def test_heads_may_share_their_keys(rng):
    q, k, v, seed = operands(rng, (1, 2, 3), 20, 20)
    fused(causal, [q, k[:, :, :1], v[:, :, :1], seed])


@pytest.mark.parametrize("shape", [(2, 1, 1, 24), (24, 24), (1, 2, 24, 24)])
def test_masks(rng, shape):
    arrays = operands(rng, queries=24, keys=24)
    seen = rng.random(shape) < 0.7
    for mask in (seen, np.where(seen, rng.normal(size=shape), -np.inf).astype("float32")):
        assert fused(masked, [*arrays, mask]).report.gpu_counts.cudnn_calls == 4


def test_a_query_that_sees_no_key(rng):
    arrays = operands(rng, queries=24, keys=24)
    seen = rng.random((24, 24)) < 0.7
    seen[5] = False
    fused(masked, [*arrays, seen])
    fused(lambda q, k, v, m: attention(q, k, v, attn_mask=m, is_causal=True), [*arrays, seen])
    fused(lambda q, k, v, m: mixed(ct.where(m, scores_of(q, k) / 4, -1e9), v), [*arrays, seen])


def test_hidden_keys_have_no_part_even_if_they_are_not_finite(rng):
    q, k, v, seed = operands(rng, (1, 1))
    k[..., 60, 3], v[..., 66, 0] = np.nan, np.inf
    seen = ~np.isin(np.arange(70), [60, 66])
    fused(masked, [q, k, v, seed, seen])
    seed[..., 60:, :] = 0
    fused(causal, [q, k, v, seed])


def test_the_same_bits_on_request(rng):
    f = fused(causal, operands(rng, (1, 1)), deterministic=True)
    assert (f.report.gpu_counts.cudnn_calls, f.report.gpu_counts.fallbacks) == (2, 2)


@on_stand_in
def test_an_older_cudnn_is_passed_over(rng, monkeypatch):
    monkeypatch.setenv("STAND_IN_LIBRARIES", "version=90500")
    assert fused(causal, operands(rng, (1, 1), 18, 18)).report.gpu_counts.cudnn_calls == 0


def test_the_layer_is_fused_unless_its_weights_are_wanted():
    layer = ct.nn.MultiheadAttention(32, 2, batch_first=True)
    x = ct.tensor("x", (2, 40, 32), "float32")
    output, weights = layer(x, x, x, is_causal=True)
    loss = ct.nn.autocast(ct.sum(output**2), "bfloat16")
    assert "40, 40]" not in ct.function([x], ct.grad(loss, layer.parameters())).explain()
    assert "40, 40]" in ct.function([x], [loss, weights]).explain()


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_memory_is_linear_in_the_length(dtype):
    inputs = [ct.tensor(f"x{i}", (2, 4, "n", 16), "float32") for i in range(4)]
    report = ct.function(inputs, with_gradients(causal, inputs, dtype)).report
    assert report.workspace_bytes(n=8192) < 10 * report.workspace_bytes(n=1024)
