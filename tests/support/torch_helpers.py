"""Compares what Croton makes of PyTorch's programs with eager PyTorch."""

import pytest

torch = pytest.importorskip("torch")
flat = torch.utils._pytree.tree_leaves


def compiled(fn, **options):
    torch.compiler.reset()
    return torch.compile(fn, backend="croton", fullgraph=True, **options)


def assert_same(got, want, tolerance=1e-5):
    """Elements may differ by that share of their tensor's largest."""
    for place, (ours, theirs) in enumerate(zip(flat(got), flat(want), strict=True)):
        if not torch.is_tensor(theirs):
            assert ours == theirs
            continue
        is_inexact = theirs.is_floating_point() or theirs.is_complex()
        scale = theirs.abs().nan_to_num(0, 0).max().item() if is_inexact and theirs.numel() else 0
        bound = tolerance * max(scale, 1e-2) * is_inexact
        torch.testing.assert_close(
            ours, theirs, rtol=0, atol=bound, equal_nan=True, msg=f"result {place}: {{}}".format
        )


def with_gradients(fn, *inputs):
    """The results, and the gradients of a fixed random sum of them for the float inputs."""
    inputs = [x.detach().requires_grad_(x.is_floating_point()) for x in inputs]
    outputs = flat(fn(*inputs))
    ends = [y for y in outputs if y.requires_grad]
    source = torch.Generator().manual_seed(0)
    weights = [torch.randn(y.shape, dtype=y.dtype, generator=source) for y in ends]
    starts = [x for x in inputs if x.requires_grad]
    if not ends:
        return outputs
    return outputs, torch.autograd.grad(ends, starts, weights, materialize_grads=True)


def check(fn, *inputs, tolerance=1e-5, **options):
    want = with_gradients(fn, *inputs)
    assert_same(with_gradients(compiled(fn, **options), *inputs), want, tolerance)
