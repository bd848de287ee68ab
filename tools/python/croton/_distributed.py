"""The implementation of croton.distributed."""

from __future__ import annotations

import os
import sys
import threading
from typing import TYPE_CHECKING, Any, Literal

from croton import _core, _defaults
from croton._tensor import Tensor
from croton._trees import leaves, rebuild

if TYPE_CHECKING:
    from croton._typing import TensorLike, Tree

__all__ = ["all_reduce", "barrier", "broadcast", "data_parallel", "local_rank", "rank", "size"]

_SECONDS_TO_EXIT = 10


def rank() -> int:
    """This process's number, from 0. The first call waits until every rank has made one."""
    return _core.distributed_rank()


def size() -> int:
    """The number of ranks."""
    return _core.distributed_size()


def local_rank() -> int:
    """This process's number among the ranks on its machine."""
    return _core.distributed_local_rank()


def barrier() -> None:
    """Waits until every rank has called it."""
    _core.distributed_barrier()


def broadcast(values: Tree, root: int = _defaults.broadcast.root) -> Tree:
    """The root's `values`, on every rank. Shared values change in place, and arrays are copied."""

    def from_root(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return _core.distributed_broadcast_array(value, root)
        _core.distributed_broadcast([value], root)
        return value

    return rebuild(values, map(from_root, leaves(values)))


def all_reduce(
    x: Tree,
    op: Literal["sum", "mean", "max", "min"] = _defaults.all_reduce.op,
    *,
    bucket_bytes: int = _defaults.all_reduce.bucket_bytes,
) -> Tree:
    """Each element of a tensor, or of a nest of tensors, combined over all ranks.

    Tensors of one type travel together, up to `bucket_bytes`. Derivatives are those of the sum of
    all ranks' costs.
    """
    return rebuild(x, _core.distributed_all_reduce(leaves(x), op, bucket_bytes))


def data_parallel(
    loss: TensorLike,
    parameters: Tree,
    *,
    weight: TensorLike | None = None,
    bucket_bytes: int = _defaults.data_parallel.bucket_bytes,
) -> Tensor:
    """This rank's loss, whose gradient with respect to `parameters` is the mean of all ranks'.

    `weight` says how much this rank counts, such as the size of its batch.
    """
    return _core.distributed_data_parallel(loss, leaves(parameters), weight, bucket_bytes)


def _exit_soon_after_errors() -> None:
    """Python waits for its threads before it exits, and the other ranks would wait with it."""
    report = sys.excepthook

    def hook(*error: Any) -> None:
        timer = threading.Timer(_SECONDS_TO_EXIT, os._exit, [1])
        timer.daemon = True
        timer.start()
        report(*error)

    sys.excepthook = hook


if _core.distributed_launched() and not sys.flags.interactive:
    _exit_soon_after_errors()
