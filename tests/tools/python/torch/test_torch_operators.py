"""The table of operators gives eager PyTorch's results and gradients."""

import pytest
from torch_helpers import check, torch

from croton.torch._table import RULES, decompositions, rule_for
from croton.torch._translation import _SPECIAL

F, aten, linalg = torch.nn.functional, torch.ops.aten, torch.linalg
# The tests of models and of calls run generated code. Here it would only take time.
INTERPRET = {"mode": "interpret"}


def elementwise(x, y, i):
    small, positive = x.tanh() / 2, x.abs() + 1.1
    return (
        [f(small) for f in (torch.acos, torch.asin, torch.atanh, torch.erfinv, torch.tan)],
        [f(positive) for f in (torch.acosh, torch.log2, torch.rsqrt, torch.lgamma, torch.digamma)],
        [f(x) for f in (F.gelu, F.silu, F.elu, F.relu6, F.leaky_relu, F.softplus, F.logsigmoid)],
        [x.i0(), torch.special.i0e(x), torch.igamma(positive.detach(), y.abs())],
        [f(x, y) for f in (torch.atan2, torch.hypot, torch.fmod, torch.remainder, torch.maximum)],
        [F.gelu(x, approximate="tanh"), x.clamp(y, y + 1), x.round(decimals=1), x.sign()],
        [
            torch.sub(x, y, alpha=3),
            2 - x,
            positive**y,
            2**x,
            x.masked_fill(i > 2, -1),
            x.lerp(y, 0.3),
        ],
    )


def types(x, y, i):
    byte, flag = i.to(torch.uint8), i > 1
    return (
        [i / 2, i * 0.5, (i - 2) // 3, torch.div(i - 2, -3, rounding_mode="trunc"), (i - 2) % -3],
        [byte - 3, byte + i[0, 0], byte << 7, ~byte, byte > -1, i.sqrt(), i.floor(), i**2],
        [
            flag + flag,
            flag * flag,
            flag ^ True,
            flag.sum(),
            flag.cumsum(1),
            byte.sum(),
            flag.any(0),
        ],
        [
            x.half() * 1e-8 * 1e4,
            x + y.double()[0, 0],
            x.double() + y,
            (3 * x).int(),
            x.bool(),
            i == x,
        ],
        [
            torch.where(flag, x, 0),
            torch.arange(0.5, 2, 0.25),
            torch.full([2], 3.7, dtype=torch.int8),
        ],
    )


def shapes(x, y, i):
    z = x.clone()
    z[1:, ::2] = y[:3, :3]
    z[0] = 1
    z.diagonal(1).mul_(3)
    return (
        [z, x.flip(0), x.roll(2, 1), x.repeat(2, 1, 2), x.tril(-1), x.triu(1), x.unfold(1, 3, 2)],
        [*x.split([1, 4], 1), *x.unbind(), torch.stack([x, i], 1), torch.cat([x, torch.ones(0)])],
        [F.pad(x[None], [2, -1, 0, 1], mode) for mode in ("constant", "reflect", "replicate")],
        [(x + 1).as_strided([3, 3], [2, 5], 1), x.diag_embed(), x[0, 0].t().expand(2, 2) + 1],
    )


def indexing(x, y, i):
    rows = torch.tensor([3, 0, 3])
    return (
        [x[rows], x[:, -rows], x[rows[:, None], rows], x.gather(1, i[:2]), x.index_select(1, rows)],
        [x.index_put((rows,), y[:3], accumulate=True), x.index_add(0, rows, y[:3]), x.take(i)],
        [x.scatter(1, i[:, :1], 2.0), x.scatter_add(1, i, y), x.masked_scatter(i > 2, y)],
        [
            x.scatter_reduce(1, i, y, how, include_self=how == "sum")
            for how in ("sum", "mean", "amax")
        ],
        [F.embedding(i, x.t(), padding_idx=1, scale_grad_by_freq=True), F.one_hot(i, 5)],
        [
            F.embedding_bag(i[0], x.t(), torch.tensor([0, 2, 2]), mode=how)
            for how in ("mean", "max")
        ],
        F.embedding_bag(i, x.t(), mode="sum", per_sample_weights=y, padding_idx=2),
    )


def reductions(x, y, i):
    return (
        [x.sum(), x.mean(0, True), x.prod(1), x.amax([0, 1]), x.var(1), x.std(0, correction=0)],
        [
            x.max(1),
            x.min(0, True),
            x.argmax(),
            x.logsumexp(1),
            x.norm(),
            x.norm(1, 0),
            x[0, 0].sum(0),
        ],
        [
            x.cumsum(1),
            x.cummax(1),
            x.sort(0, descending=True),
            x.topk(2),
            x.median(1),
            x.kthvalue(2),
        ],
        [torch.searchsorted(x.sort().values, y), torch.bucketize(x, torch.tensor([0.0, 1.0]))],
    )


def linear_algebra(x, y, i):
    square = x @ x.t() + torch.eye(4)
    return (
        [
            torch.addmm(square, x, y.t(), beta=0.5, alpha=2),
            x @ y[0],
            torch.einsum("ij,kj->ik", x, y),
        ],
        [torch.cdist(x, y, 3), F.pdist(x), F.bilinear(x, y, x[:2, :, None] * y[0])],
        [linalg.cholesky(square), linalg.inv(square), linalg.eigvalsh(square), linalg.svdvals(x)],
        [linalg.solve_triangular(square, y, upper=True), linalg.pinv(x), linalg.qr(x.t())],
        [linalg.solve(square + y[:, :4], y), linalg.slogdet(x[:, :4]), linalg.matrix_exp(y[:, :4])],
    )


def complex_numbers(x, y, i):
    z, fft = torch.complex(x, y), torch.fft
    return (
        [z * z.conj() + 1j, z.abs(), z.angle(), z.tanh(), z.imag, z @ z.mH, torch.polar(x, y)],
        [fft.fft2(z), fft.ifft(z, 7, norm="ortho"), fft.rfft(x, dim=0), fft.irfft2(z, [4, 7])],
    )


def losses(x, y, i):
    labels, weight = i[:, 0], torch.arange(1.0, 6)
    return (
        [F.cross_entropy(x, labels, weight, ignore_index=2), F.cross_entropy(x[0], labels[0])],
        [F.cross_entropy(x, labels, reduction="none", label_smoothing=0.1), F.mse_loss(x, y)],
        [F.cross_entropy(x.t()[None, :, None], labels[None, None]), F.huber_loss(x, y)],
        [F.binary_cross_entropy_with_logits(x, y.sigmoid()), F.cosine_similarity(x, y)],
    )


def normalisation(x, kernel):
    weight, bias = kernel[0, :, 0, 0], kernel[1, :, 0, 0]
    q, k, v = x, x[:, :2] * 0.5, x[:, 2:]
    mask = torch.arange(6) < torch.arange(6)[:, None]  # The first query sees nothing.
    return (
        [F.layer_norm(x, [6, 7], x[0, 0], x[0, 1]), F.rms_norm(x, [7]), F.instance_norm(x)],
        [F.group_norm(x, 2, weight, bias), F.batch_norm(x, None, None, weight, bias, True)],
        F.batch_norm(x, torch.ones(4), torch.full([4], 2.0), weight, bias),
        [x.softmax(1), x.log_softmax(-1), F.scaled_dot_product_attention(q, q, q, mask)],
        F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=0.3, enable_gqa=True),
    )


def convolution(x, kernel):
    return (
        F.conv2d(x, kernel, kernel[:, 0, 0, 0], (2, 1), (1, 2), (1, 2)),
        F.conv_transpose2d(x, kernel[:4], None, 2, 1, 1, groups=2),
        F.conv1d(x[0, :, :4], kernel[:4, :1, 0], padding="same", groups=4),
        F.fold(F.unfold(x, 2, stride=2), [6, 7], 2, stride=2),
    )


def pooling(x, kernel):
    return (
        F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True),
        F.max_pool3d(x, 2, 1, dilation=2),
        [F.avg_pool2d(x, 3, 2, 1, True, False), F.avg_pool2d(x[0], 2, divisor_override=3)],
        [F.adaptive_avg_pool2d(x, size) for size in (1, (3, 7), (4, 3))],
        F.adaptive_max_pool2d(x, (4, 3), return_indices=True),
    )


def resampling(x, kernel):
    grid = kernel[:2, :, :, :2]
    return (
        [F.interpolate(x, scale_factor=2), F.interpolate(x, (5, 9), mode="bilinear")],
        F.grid_sample(x, grid, align_corners=False),
        F.grid_sample(x, grid, "nearest", "border", align_corners=True),
        F.grid_sample(x, grid, padding_mode="reflection", align_corners=False),
    )


@pytest.mark.parametrize(
    "group",
    [elementwise, types, shapes, indexing, reductions, linear_algebra, complex_numbers, losses],
)
def test_on_matrices(group):
    torch.manual_seed(0)
    check(
        group,
        torch.randn(4, 5),
        torch.randn(4, 5),
        torch.randint(5, (4, 5)),
        options=INTERPRET,
        tolerance=1e-4,
    )


@pytest.mark.parametrize("group", [normalisation, convolution, pooling, resampling])
def test_on_images(group):
    torch.manual_seed(0)
    check(group, torch.randn(2, 4, 6, 7), torch.randn(5, 4, 3, 3), options=INTERPRET)


def overloads(namespace, name):
    packet = getattr(getattr(torch.ops, namespace), name)
    return [getattr(packet, overload) for overload in packet.overloads()]


def test_every_core_operator_has_a_rule_or_a_decomposition():
    names = {
        name[6:].split(".")[0]
        for name in torch._C._dispatch_get_all_op_names()
        if name.startswith("aten::")
    }
    core = [op for name in names for op in overloads("aten", name) if torch.Tag.core in op.tags]
    left = {
        op.overloadpacket.__name__
        for op in core
        if not (rule_for(op) or op in decompositions() or op._can_decompose())
        and not (op._schema.is_mutable or str(op.overloadpacket) in _SPECIAL)
    }
    assert len(core) > 180 and {name for name in left if not name.startswith("sym_")} == set()


def test_every_rule_is_for_an_operator_that_exists():
    for name in RULES:
        if not name.startswith("prims."):
            packet, _, overload = name.partition(".")
            assert not overload or hasattr(getattr(aten, packet), overload), name
            assert hasattr(aten, packet), name
