"""Graphs that can be called."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, NamedTuple

from croton import _core, _defaults
from croton._errors import DTypeError, Error, located
from croton._pickling import snapshot
from croton._profile import Profile
from croton._tensor import Tensor
from croton._trees import pairs_of

if TYPE_CHECKING:
    from croton._typing import ArrayLike, Pairs, Shared, TensorLike

__all__ = ["Footprint", "Function", "GpuCounts", "Profile", "Report", "function", "load"]


class Footprint(NamedTuple):
    """The bytes that emitted code needs, apart from its instructions and its stack.

    `flash` holds the weights and tables. `ram` holds the workspace and the state, and is None if
    that depends on run-time sizes.
    """

    flash: int
    ram: int | None


class GpuCounts(NamedTuple):
    """What a function's calls have queued on its GPU so far, directly or in a replay.

    `launches` counts generated kernels, and `replays` the calls that were one CUDA graph.
    `fallbacks` counts what a library declined or was missing for, and generated kernels did.
    """

    launches: int
    replays: int
    cublas_calls: int
    cudnn_calls: int
    fallbacks: int


class Report:
    """What compiling a function produced. Asking compiles it."""

    __slots__ = ("_function",)

    def __init__(self, function: Function) -> None:
        self._function = function

    @property
    def cache_hit(self) -> bool:
        """Whether the code came from the cache."""
        return _core.Report_cache_hit(self._function)

    @property
    def kernels(self) -> int:
        """The number of kernels."""
        return _core.Report_kernels(self._function)

    @property
    def gpu_counts(self) -> GpuCounts:
        """All 0 on a CPU, and before the first call."""
        return GpuCounts(*_core.Report_gpu_counts(self._function))

    def workspace_bytes(self, /, **sizes: int) -> int:
        """The temporary memory of one call on one thread, for these run-time sizes."""
        return _core.Report_workspace_bytes(self._function, sizes.items())

    def __repr__(self) -> str:
        return f"Report(cache_hit={self.cache_hit}, kernels={self.kernels})"


class Function(_core.Compiled):
    """A graph that can be called, from any number of threads. `function` makes one.

    Arguments go by position or by input name, and `out=` takes arrays for the results. Called with
    tensors, it gives tensors. Functions that are pickled or deep-copied together go on sharing
    their shared values.
    """

    @property
    def inputs(self) -> list[Tensor]:
        return _core.Function_inputs(self)

    @property
    def outputs(self) -> list[Tensor]:
        return _core.Function_outputs(self)

    @property
    def output_names(self) -> list[str]:
        """One per output, or none if the outputs have no names."""
        return _core.Function_output_names(self)

    @property
    def updates(self) -> dict[Shared, Tensor]:
        """The new value of each shared value that a call updates."""
        return dict(_core.Function_updates(self))

    @property
    def shared(self) -> list[Shared]:
        """Every shared value that the function reads or updates."""
        return _core.Function_shared(self)

    @property
    def report(self) -> Report:
        return Report(self)

    @property
    def device(self) -> str:
        """Either "cpu" or "cuda:N"."""
        return _core.Function_device(self)

    def compile(self, arch: str | None = None) -> Function:
        """Compiles now, rather than in the first call. Gives the function itself.

        An `arch` such as "sm_90" fills the cache for a GPU that need not be here.
        """
        _core.Function_compile(self, arch)
        return self

    def source(self) -> str:
        """The C that is compiled, after the CUDA kernels if the device is a GPU."""
        return _core.Function_source(self)

    def explain(self) -> str:
        """The rewrites that fired, the kernels with their lines, the buffers and the workspace."""
        return _core.Function_explain(self)

    def profile(self, *arrays: ArrayLike) -> Profile:
        """Times each kernel, in the fastest of a few calls. Shared values stay as they are."""
        return Profile(*_core.Function_profile(self, arrays))

    def emit(
        self,
        folder: str | os.PathLike[str],
        name: str = _defaults.emit.name,
        *,
        target: str = _defaults.emit.target,
        self_test: Sequence[ArrayLike] | None = None,
        separate_weights: bool = _defaults.emit.separate_weights,
        parallel: bool = _defaults.emit.parallel,
        casadi: bool = _defaults.emit.casadi,
        small: bool | None = None,
        rooms: bool = _defaults.emit.rooms,
    ) -> Footprint:
        """Writes <name>.c and <name>.h, which need only the C maths library.

        The target "cuda" writes <name>.cu instead, whose entry point takes device pointers.
        `self_test` holds one array per input, and adds a `main` that checks their results.
        `separate_weights` moves large constants to <name>.weights. `parallel` adds an entry point
        that takes a parallel-for callback, and `casadi` adds CasADi's calling convention.
        `small` spares RAM rather than time, by default if the function could fit a microcontroller.
        `rooms` lets the caller choose the room for sizes that depend on data, even bounded ones.
        """
        flash, ram = _core.Function_emit(
            self,
            os.fsdecode(folder),
            self_test,
            name=name,
            target=target,
            separate_weights=separate_weights,
            parallel=parallel,
            casadi=casadi,
            small=small,
            rooms=rooms,
        )
        return Footprint(flash, ram)

    def save(self, file: str | bytes | os.PathLike[Any] | BinaryIO) -> None:
        """Writes the graph and the present shared values to a path or a binary file, for `load`.

        If saving to a path fails, a file that was there stays as it was.
        """
        if isinstance(file, str | bytes | os.PathLike):
            _core.Function_save(self, os.fsdecode(file))
        else:
            _write_all(file, _core.Function_to_bytes(self), "save")

    def __reduce__(self) -> tuple[Any, ...]:
        saved, shared, elements = _core.Function_to_parts(self)
        values = [snapshot(*pair) for pair in zip(shared, elements, strict=True)]
        return _unpickle, (saved, _core.Function_mode(self), _core.Function_options(self), values)

    def __copy__(self) -> Function:
        return self

    def __repr__(self) -> str:
        outputs: object = self.outputs[0] if self._single else self.outputs
        if self._keys is not None:
            outputs = dict(zip(self._keys, self.outputs, strict=True))
        return f"Function({self.inputs} -> {outputs})"


def function(
    inputs: Tensor | Iterable[Tensor],
    outputs: TensorLike | Sequence[TensorLike] | Mapping[str, TensorLike] | None = None,
    updates: Pairs | None = None,
    givens: Pairs | None = None,
    *,
    device: str = _defaults.function.device,
    mode: Literal["compile", "interpret", "check"] = _defaults.function.mode,
    conv_algorithm: str = _defaults.function.conv_algorithm,
    deterministic: bool = _defaults.function.deterministic,
    tf32: bool = _defaults.function.tf32,
    workspace_limit: int | None = None,
    memory_limit: int | None = None,
) -> Function:
    """A callable that computes `outputs`: an array for one, a list for a list, a dict for a dict.

    `updates` gives shared values new values, which take effect together after a call that
    succeeds. `givens` are replacements made in the outputs and updates. The mode "interpret" needs
    no compiler, and "check" runs both ways and raises if they differ. `memory_limit` keeps the
    workspace within that many bytes by computing values twice, or raises with the least possible.

    On the device "cuda" or "cuda:N", results are `Array`s there, and shared values stay there.
    `conv_algorithm` is "heuristic", "timed" or the alias of one of cuDNN's algorithms, which may
    use `workspace_limit` bytes. `deterministic` gives the same bits on every call, and `tf32` lets
    float32 products round their factors to 10 bits.
    """
    names = None
    if isinstance(outputs, Mapping):
        names, outputs = list(outputs), list(outputs.values())
        for name in names:
            if not isinstance(name, str):
                message = f"function: the name of an output must be a str, not {name!r}"
                raise located(DTypeError, message)
    single = outputs is not None and not isinstance(outputs, list | tuple)
    return _core.function(
        [inputs] if isinstance(inputs, Tensor) else inputs,
        [outputs] if single else outputs or [],
        single,
        names,
        updates=pairs_of(updates),
        givens=pairs_of(givens),
        device=device,
        mode=mode,
        conv_algorithm=conv_algorithm,
        deterministic=deterministic,
        tf32=tf32,
        workspace_limit=workspace_limit,
        memory_limit=memory_limit,
    )


def load(
    file: str | bytes | os.PathLike[Any] | BinaryIO,
    *,
    device: str = _defaults.function.device,
    mode: Literal["compile", "interpret", "check"] = _defaults.function.mode,
    conv_algorithm: str = _defaults.function.conv_algorithm,
    deterministic: bool = _defaults.function.deterministic,
    tf32: bool = _defaults.function.tf32,
    workspace_limit: int | None = None,
    memory_limit: int | None = None,
) -> Function:
    """A function that `save` wrote, with shared values of its own.

    An open file is left just after the function. FormatError says whether a file is damaged,
    truncated, newer or not Croton's. The options are those of `function`.
    """
    options = {
        "device": device,
        "mode": mode,
        "conv_algorithm": conv_algorithm,
        "deterministic": deterministic,
        "tf32": tf32,
        "workspace_limit": workspace_limit,
        "memory_limit": memory_limit,
    }
    if isinstance(file, str | bytes | os.PathLike):
        return _core.load(os.fsdecode(file), **options)
    return _core.load_stream(_binary_method(file, "read", "load"), [], **options)


def _binary_method(file: object, name: str, operation: str) -> Any:
    if isinstance(file, io.TextIOBase) or not hasattr(file, name):
        message = f"{operation}: expected a path or a binary file, not {type(file).__name__}"
        raise located(DTypeError, message)
    return getattr(file, name)


def _write_all(file: BinaryIO, rest: bytes, operation: str) -> None:
    write = _binary_method(file, "write", operation)
    while rest:
        written = write(rest)
        # Only an unbuffered file may take less than it is given.
        if not isinstance(file, io.RawIOBase):
            break
        if not written:
            raise located(Error, f"{operation}: the file takes no more bytes")
        rest = rest[written:]


# Pickles hold this function's module, name and parameters, so none of them may change.
def _unpickle(
    saved: bytes,
    mode: Literal["compile", "interpret", "check"],
    options: dict[str, Any] | None = None,
    shared: Sequence[Shared] = (),
) -> Function:
    return _core.load_stream(io.BytesIO(saved).read, shared, mode=mode, **options or {})
