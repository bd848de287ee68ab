"""Each system turns a workload into a call, with the arrays already in its own form."""

import importlib.util
from types import SimpleNamespace

SAME_NAMES = "exp log mean reshape sqrt stack sum tanh"


def namespace(module, **others):
    return SimpleNamespace(**{name: getattr(module, name) for name in SAME_NAMES.split()}, **others)


def croton(workload, arrays):
    function = workload.function(arrays)
    return lambda: function(*arrays)


def jax(workload, arrays):
    import jax
    from jax import lax, nn
    from jax import numpy as jnp

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)

    def pool(x, window):
        cells = (*x.shape[:2], x.shape[2] // window[0], window[0], -1, window[1])
        return x.reshape(cells).max((3, 5))

    m = namespace(
        jnp,
        **{name: getattr(nn, name) for name in ("log_softmax", "relu", "sigmoid", "softmax")},
        conv=lambda x, k, padding: lax.conv(x, k, (1, 1), "SAME" if padding else "VALID"),
        cross_entropy=lambda x, y: -jnp.take_along_axis(nn.log_softmax(x), y[:, None], 1)[:, 0],
        max_pool=pool,
        permute_dims=jnp.transpose,
        scan=lax.scan,
    )

    @jax.jit
    def compute(*xs):
        if not workload.learned:
            return workload.compute(m, *xs)
        learned = range(1, workload.learned + 1)
        cost, slopes = jax.value_and_grad(workload.compute, learned)(m, *xs)
        return [cost, *slopes]

    inputs = [jax.device_put(array) for array in arrays]
    return lambda: jax.block_until_ready(compute(*inputs))


def torch(workload, arrays, *, device="cpu", compiled=False):
    import torch
    from torch.nn import functional

    def scan(step, carry, xs):
        rows = []
        for x in xs:
            carry, row = step(carry, x)
            rows.append(row)
        return carry, torch.stack(rows)

    m = namespace(
        torch,
        **{name: getattr(torch, name) for name in ("log_softmax", "relu", "sigmoid", "softmax")},
        conv=functional.conv2d,
        cross_entropy=lambda x, y: functional.cross_entropy(x, y, reduction="none"),
        max_pool=functional.max_pool2d,
        permute_dims=torch.permute,
        scan=scan,
    )
    inputs = [torch.as_tensor(array, device=device) for array in arrays]
    learned = [x.requires_grad_() for x in inputs[: workload.learned]]
    compute = torch.compile(workload.compute) if compiled else workload.compute

    def call():
        results = compute(m, *inputs)
        return [results.detach(), *torch.autograd.grad(results, learned)] if learned else results

    return call


def torch_compile(workload, arrays):
    return torch(workload, arrays, compiled=True)


def pytensor(workload, arrays):
    import pytensor
    from pytensor import tensor as pt

    def scan(step, carry, xs):
        stacks = pytensor.scan(lambda x, c: step(c, x), [xs], [carry, None], return_updates=False)
        return stacks[0][-1], stacks[1]

    log_softmax = pt.special.log_softmax
    m = namespace(
        pt,
        cross_entropy=lambda x, y: -log_softmax(x, axis=-1)[pt.arange(y.shape[0]), y],
        log_softmax=log_softmax,
        permute_dims=pt.transpose,
        relu=lambda x: pt.maximum(x, 0),
        scan=scan,
        sigmoid=pt.sigmoid,
        softmax=pt.special.softmax,
    )
    with pytensor.config.change_flags(floatX=workload.dtype):
        inputs = [pt.tensor(dtype=array.dtype.name, shape=array.shape) for array in arrays]
        results = workload.compute(m, *inputs)
        if workload.learned:
            results = [results, *pytensor.grad(results, inputs[: workload.learned])]
        function = pytensor.function(inputs, results, trust_input=True)
    return lambda: function(*arrays)


#: Each with the package that it needs.
SYSTEMS = {
    "croton": (croton, "croton"),
    "jax": (jax, "jax"),
    "torch": (torch, "torch"),
    "torch.compile": (torch_compile, "torch"),
    "pytensor": (pytensor, "pytensor"),
}


def installed_peers():
    return [name for name in list(SYSTEMS)[1:] if importlib.util.find_spec(SYSTEMS[name][1])]
