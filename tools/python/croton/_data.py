"""The implementation of croton.data."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import numpy as np

from croton import _core, _defaults

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from croton._typing import ArrayLike, DTypeLike

    Path: TypeAlias = str | bytes | os.PathLike[Any]

__all__ = ["Loader", "Table", "read_csv", "read_idx", "read_npy", "show_progress"]


def read_npy(
    path: Path,
    *,
    max_bytes: int = _defaults.read_npy.max_bytes,
    mmap: bool = _defaults.read_npy.mmap,
) -> NDArray[Any]:
    """Reads a .npy file, gzipped or not.

    With `mmap` the file is mapped, so it may be larger than memory, and must not be changed in
    place meanwhile. Writing to the array leaves the file alone. A file that is gzipped, big-endian
    or in Fortran order is read into memory all the same, up to `max_bytes`.
    """
    return _core.data_read_npy(os.fsdecode(path), max_bytes, mmap)


def read_idx(
    path: Path,
    *,
    max_bytes: int = _defaults.read_idx.max_bytes,
    mmap: bool = _defaults.read_idx.mmap,
) -> NDArray[Any]:
    """Reads the format of MNIST, gzipped or not. `mmap` is as for `read_npy`."""
    return _core.data_read_idx(os.fsdecode(path), max_bytes, mmap)


class Table:
    """Named columns of numbers."""

    __slots__ = ("_handle",)

    def __new__(cls, names: Sequence[str], values: ArrayLike) -> Self:
        """Copies `values`, a matrix with one column per name."""
        return _core.Table_new(names, values)

    @property
    def names(self) -> list[str]:
        return _core.Table_names(self)

    @property
    def values(self) -> NDArray[Any]:
        """A matrix with one column per name."""
        return _core.Table_values(self)

    def select(self, names: Sequence[str]) -> NDArray[Any]:
        """A copy of these columns, as a matrix."""
        return _core.Table_select(self, names)

    def __getitem__(self, name: str | Sequence[str]) -> NDArray[Any]:
        """One column as a vector; `name__0`, `name__1`, ... or a list of names as a matrix."""
        return _core.Table_column(self, name) if isinstance(name, str) else self.select(name)

    def __len__(self) -> int:
        return len(self.values)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.names, self.values)

    def __repr__(self) -> str:
        return f"<Table of {len(self)} rows of {self.values.dtype}: {', '.join(self.names)}>"


def read_csv(
    path: Path,
    columns: Sequence[str] = (),
    *,
    dtype: DTypeLike = _defaults.read_csv.dtype,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    header: bool | None = None,
    names: Sequence[str] = (),
    skip_rows: int = _defaults.read_csv.skip_rows,
    skip_footer: int | None = None,
    missing: float | None = None,
    max_bytes: int = _defaults.read_csv.max_bytes,
    encoding: str = _defaults.read_csv.encoding,
) -> Table:
    """Reads a table of numbers, gzipped or not. What is None is worked out from the file.

    Without `columns`, it reads all whose names do not start with '#'. `names` replaces the
    header's. `skip_rows` counts lines at the top, and `skip_footer` rows at the bottom. `missing`
    stands for empty cells and "NA", which are otherwise errors. `max_bytes` limits both the text
    and the result. `encoding` is any name that iconv knows, such as "cp1252" or "utf-16".
    """
    return _core.data_read_csv(os.fsdecode(path), locals())


class Loader:
    """Batches of the rows of some arrays, which are shared and not copied.

    A batch has the form of `arrays`: a tuple for a list or tuple, a dict for a dict, or else one
    array. Iterating runs to the end of the present epoch. The order depends only on `seed` and the
    epoch. `batch_size` counts the rows of one rank; `rank` and `ranks` default to this process's.
    A thread keeps `prefetch` batches ready.
    """

    __slots__ = ("_handle", "_keys", "_single")

    def __init__(
        self,
        arrays: ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike],
        batch_size: int,
        *,
        shuffle: bool = _defaults.Loader.shuffle,
        seed: int = _defaults.Loader.seed,
        drop_last: bool = _defaults.Loader.drop_last,
        prefetch: int = _defaults.Loader.prefetch,
        rank: int | None = None,
        ranks: int | None = None,
    ) -> None:
        self._keys = list(arrays) if isinstance(arrays, Mapping) else None
        self._single = not isinstance(arrays, Mapping | list | tuple)
        listed = arrays.values() if isinstance(arrays, Mapping) else arrays
        self._handle = _core.Loader_new([arrays] if self._single else listed, locals())

    def next(self) -> Any:
        """The next batch. After an epoch's last comes the next one's first."""
        batch = _core.Loader_next(self)
        if self._keys is not None:
            return dict(zip(self._keys, batch, strict=True))
        return batch[0] if self._single else tuple(batch)

    def __iter__(self) -> Iterator[Any]:
        epoch = self.epoch
        while self.epoch == epoch:
            yield self.next()

    def __len__(self) -> int:
        """The batches in a whole epoch. All ranks have as many."""
        return _core.Loader_size(self)

    @property
    def remaining(self) -> int:
        """The batches that are left of this epoch."""
        return _core.Loader_remaining(self)

    @property
    def epoch(self) -> int:
        """The epoch of the next batch, from 0."""
        return _core.Loader_epoch(self)

    def state(self) -> dict[str, NDArray[Any]]:
        """The place in the data, as a few scalars. It is the same on all ranks."""
        return dict(_core.Loader_state(self))

    def load_state(self, state: Mapping[str, ArrayLike]) -> None:
        """Goes on from there, with that seed. The batch size and the ranks may have changed."""
        _core.Loader_load_state(self, state.items())


def show_progress(
    label: str, done: int, total: int, note: str = _defaults.show_progress.note
) -> None:
    """Draws a progress bar on a terminal, and erases it once `done` reaches `total`."""
    _core.data_show_progress(label, done, total, note)
