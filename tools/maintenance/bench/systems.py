"""Each system turns a workload into a call, with the arrays already in its own form."""

import importlib
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from workloads import Arrays, Workload

Call = Callable[[], Any]

SAME_NAMES = "exp log mean reshape sqrt stack sum tanh"


def namespace(module: ModuleType, **others: Any) -> SimpleNamespace:
    return SimpleNamespace(**{name: getattr(module, name) for name in SAME_NAMES.split()}, **others)


def load_croton(cache: Path, threads: int | None = None) -> None:
    os.environ["CROTON_CACHE_DIR"] = str(cache)
    if threads:
        os.environ["CROTON_THREADS"] = str(threads)


def croton(workload: Workload, arrays: Arrays) -> Call:
    function = workload.function(arrays)
    return lambda: function(*arrays)


def load_jax(cache: Path) -> None:
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def start_jax() -> None:
    import jax

    jax.devices()


def jax(workload: Workload, arrays: Arrays) -> Call:
    import jax
    from jax import lax, nn
    from jax import numpy as jnp

    def pool(x: Any, window: tuple[int, int]) -> Any:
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
    def compute(*xs: Any) -> Any:
        if not workload.learned:
            return workload.compute(m, *xs)
        learned = range(1, workload.learned + 1)
        cost, slopes = jax.value_and_grad(workload.compute, learned)(m, *xs)
        return [cost, *slopes]

    inputs = [jax.device_put(array) for array in arrays]

    def call() -> Any:
        results = compute(*inputs)
        results[-1].block_until_ready()  # They are ready together, and each wait takes time.
        return results

    return call


def load_torch(cache: Path) -> None:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache)
    importlib.import_module("torch")


def torch(
    workload: Workload, arrays: Arrays, *, device: str = "cpu", compiled: bool = False
) -> Call:
    import torch
    from torch.nn import functional

    def scan(step: Callable[..., Any], carry: Any, xs: Any) -> tuple[Any, Any]:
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

    def call() -> Any:
        results = compute(m, *inputs)
        return [results.detach(), *torch.autograd.grad(results, learned)] if learned else results

    return call


def load_torch_compile(cache: Path) -> None:
    load_torch(cache)
    importlib.import_module("torch._inductor.compile_fx")
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    if not pick_vec_isa():
        raise RuntimeError("torch.compile found no vector instructions, so it would be too slow")


def torch_compile(workload: Workload, arrays: Arrays) -> Call:
    if workload.loops:
        raise NotImplementedError("it would unroll the loop, and compile for minutes")
    return torch(workload, arrays, compiled=True)


def load_pytensor(back_end: str, cache: Path) -> None:
    # Without garbage collection, it keeps its intermediate arrays from one call to the next.
    os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={cache},allow_gc=False"
    importlib.import_module("pytensor.tensor")
    importlib.import_module(f"pytensor.link.{back_end}")


def pytensor(mode: str, workload: Workload, arrays: Arrays) -> Call:
    import pytensor
    from pytensor import tensor as pt

    def scan(step: Callable[..., Any], carry: Any, xs: Any) -> tuple[Any, Any]:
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
        function = pytensor.function(inputs, results, mode=mode, trust_input=True)
    return lambda: function(*arrays)


class System(NamedTuple):
    title: str
    #: Imports it, given the folder for its cache. Processes are forked afterwards.
    load: Callable[[Path], None]
    build: Callable[[Workload, Arrays], Call]
    #: The rest of its start, which makes threads and so cannot come before a fork.
    start: Callable[[], None] | None = None
    compiles: bool = True
    #: From one workload to the next. That can only help it, and saves minutes of a run.
    keeps_cache: bool = False


CROTON = System("Croton", load_croton, croton)
CROTON_ON_ONE_THREAD = System("Croton on one thread", partial(load_croton, threads=1), croton)
PEERS = {
    "jax": System("JAX", load_jax, jax, start_jax),
    "torch": System("PyTorch", load_torch, torch, compiles=False),
    "torch.compile": System("torch.compile", load_torch_compile, torch_compile, keeps_cache=True),
    "pytensor-c": System(
        "PyTensor C", partial(load_pytensor, "c.cvm"), partial(pytensor, "CVM"), keeps_cache=True
    ),
    "pytensor-numba": System(
        "PyTensor Numba",
        partial(load_pytensor, "numba.dispatch"),
        partial(pytensor, "NUMBA"),
        keeps_cache=True,
    ),
}
