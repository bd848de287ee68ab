"""What each rank runs for test_distributed.py: the function that the first argument names."""

import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import croton as ct
from croton.distributed import all_reduce, barrier, broadcast, data_parallel, rank, size


def train(batch_size):
    """The weights after two epochs, from a start that only rank 0 has right."""
    rng = np.random.default_rng(0)
    loader = ct.data.Loader([rng.normal(size=(44, 5)), rng.integers(0, 3, 44)], batch_size)
    shapes = [(5, 40), (40,), (40, 3), (3,)]
    weights = [ct.shared(rng.normal(size=shape) + rank()) for shape in shapes]
    broadcast(weights)
    x, y = ct.tensor("x", ("batch", 5)), ct.tensor("y", ("batch",), "int64")
    logits = ct.checkpoint(ct.tanh)(x @ weights[0] + weights[1]) @ weights[2] + weights[3]
    loss = data_parallel(ct.mean(ct.cross_entropy(logits, y)), weights, bucket_bytes=1400)
    updates = ct.solvers.SGD(0.5, momentum=0.5, clip_norm=1).updates(loss, weights)
    step = ct.function([x, y], loss, updates=updates)
    for batch in [*loader, *loader]:
        step(*batch)
    return step, np.concatenate([w.get_value().ravel() for w in weights])


def check_values(mode):
    everyone = np.array([[1.0, -2, 5, np.nan], [3, -2, 4, 0]])
    x = ct.tensor("x", (4,))
    some = x[:3]
    exact = [
        (all_reduce(x), everyone.sum(0)),
        (all_reduce(x, "mean"), everyone.mean(0)),
        (all_reduce(x, "max"), everyone.max(0)),
        (all_reduce(x, "min"), everyone.min(0)),
        (all_reduce(some.astype("float16")), [4, -4, 9]),
        (all_reduce(some.astype("int8"), "min"), [1, -2, 4]),
        (all_reduce(some > 2), [1, 0, 2]),
        (all_reduce(some > 2, "min"), [False, False, True]),
        (all_reduce(x[:0]), []),
        # Only rank 0 could fold, merge or drop these.
        (all_reduce(ct.constant(rank())) + 10 * all_reduce(ct.constant(0)), 1),
        (ct.where(rank() == 0, 7, all_reduce(x[0])), [7, 4][rank()]),
        (ct.vmap(lambda item: all_reduce(item * item))(some), [10, 8, 41]),
        (ct.scan(lambda c, _: (all_reduce(c) + all_reduce(x[0]), None), x[2], some)[0], 64),
        (ct.grad(all_reduce(x[0] ** 2) * (rank() + 1), x)[0], 6 * everyone[rank(), 0]),
        (ct.grad(ct.sum(all_reduce(some, "max")), some), [[0, 1, 2], [2, 1, 0]][rank()]),
        (ct.jvp(all_reduce(x[0] ** 2), x, 1), 8),
        (ct.grad(data_parallel(x[0] ** 2, [x], weight=[1, 3][rank()]), x)[0], 5),
    ][:: -1 if rank() else 1]
    results = ct.function([x], [tensor for tensor, _ in exact], mode=mode)(everyone[rank()])
    for result, (tensor, expected) in zip(results, exact, strict=True):
        np.testing.assert_array_equal(result, expected)
        assert result.dtype == tensor.dtype


def check_integers():
    """Long enough for MPI's vector code, and over each type's whole range."""
    rng = np.random.default_rng(0)
    types = [np.iinfo(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
    everyone = [rng.integers(t.min, t.max, (2, 1001), t.dtype, endpoint=True) for t in types]
    xs = [ct.tensor(str(t.dtype), (1001,), t.dtype) for t in types]
    for op, combine in [("sum", np.add), ("max", np.maximum), ("min", np.minimum)]:
        f = ct.function(xs, all_reduce(xs, op), mode="interpret")
        for result, both in zip(f(*(both[rank()] for both in everyone)), everyone, strict=True):
            np.testing.assert_array_equal(result, combine(*both), strict=True)


def begin_with(what, folder):
    """Either must find the other rank, though nothing has asked for it yet."""
    if what == "a loader":
        rows = ct.data.Loader(np.arange(4), 2, shuffle=False).next()
        assert rows.tolist() == [2 * rank(), 2 * rank() + 1]
    else:
        own = float(os.environ["PMIX_RANK"])
        assert ct.load(Path(folder, "mean.croton"), mode="interpret")(own) == 0.5
    assert size() == 2 and ct.distributed.local_rank() == rank() == int(os.environ["PMIX_RANK"])


def succeed(folder):
    assert size() == 2 and ct.distributed.local_rank() == rank()
    assert broadcast({"a": np.full(3, rank())}, root=1)["a"].tolist() == [1, 1, 1]
    check_values("interpret")
    check_values("compile")
    check_integers()
    step, weights = train(4)
    np.save(Path(folder, f"{rank()}.npy"), weights)
    # The number of ranks, then the three small weights, then the large one.
    assert step.source().count("->all_reduce(") == 3
    with pytest.raises(ct.Error, match="other ranks"):
        step.emit(folder)
    with pytest.raises(ct.DeviceError, match="CPU"):
        ct.function(step.inputs, step.outputs, updates=step.updates, device="cuda").source()
    x = ct.scalar("x")
    # The derivative's copy of the cost shares its all-reduce.
    cost = ct.sin(all_reduce(x))
    assert ct.function([x], [cost, ct.grad(cost, x)]).source().count("->all_reduce(") == 2
    loaded = ct.load(Path(folder, "mean.croton"), mode="interpret")
    assert loaded(rank()) == 0.5 == ct.function([x], loaded(x), mode="interpret")(rank())
    barrier()


def fail(how):
    if how == "never starts" and os.environ["OMPI_COMM_WORLD_RANK"] == "1":
        return
    x = ct.vector("x")
    total = ct.function([x], all_reduce(x), mode="interpret")
    total([1.0])
    if rank() == 0:
        total([1.0])
    elif how == "raises":
        raise ValueError("spoilt")
    elif how == "is killed":
        os.kill(os.getpid(), signal.SIGKILL)
    elif how == "has another shape":
        total([1.0, 2.0])
    elif how == "is stuck":
        time.sleep(600)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
