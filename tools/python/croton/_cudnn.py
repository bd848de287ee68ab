"""The implementation of croton.cudnn."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, NamedTuple

from croton import _core
from croton._dtypes import name_of

if TYPE_CHECKING:
    from croton._typing import DTypeLike

__all__ = ["Algorithm", "Configuration", "Definitions", "Limit", "definitions"]


class Configuration(NamedTuple):
    """Data of `dtype`, summed in `precision`. Unless `confirmed`, cuDNN's own status decides."""

    dtype: str
    precision: str
    ndim: int
    confirmed: bool


class Limit(NamedTuple):
    """What an algorithm needs. Unless `confirmed`, cuDNN's own status decides."""

    text: str
    confirmed: bool


class Algorithm(NamedTuple):
    """One algorithm of one direction. `name` and `value` are those of cuDNN's header."""

    direction: str
    alias: str
    name: str
    value: int
    deterministic: bool
    works_in_3d: bool
    configurations: list[Configuration]
    limits: list[Limit]


class Definitions:
    """One version's tables. A direction is "fwd", "bwd_filter" or "bwd_data"."""

    version: int
    """The major version that the tables describe."""
    notice: str
    """Empty, unless the version that was asked for is newer than these tables."""
    enums: dict[str, dict[str, int]]
    """By type, the value of each constant."""
    aliases: dict[str, dict[str, str]]
    """By type, the constant that each alias stands for."""

    def __init__(self, version: int) -> None:
        self.version, self.notice, self.enums, self.aliases = _core.cudnn_definitions(version)
        self._encoded = version

    def algorithms(self, direction: str) -> list[Algorithm]:
        """Those that cuDNN implements, in the order of their values."""
        return [
            Algorithm._make(
                [direction, *fields, [*map(Configuration._make, kinds)], [*map(Limit._make, needs)]]
            )
            for *fields, kinds, needs in _core.cudnn_algorithms(self._encoded, direction)
        ]

    def supports(
        self, direction: str, alias: str, dtype: DTypeLike, precision: DTypeLike, ndim: int
    ) -> bool:
        """Whether the algorithm takes `dtype`, sums in `precision`, and has `ndim` spatial axes."""
        types = name_of(dtype), name_of(precision)
        return _core.cudnn_supports(self._encoded, direction, alias, *types, ndim)

    def is_deterministic(self, direction: str, alias: str) -> bool:
        """Whether the algorithm exists, and gives the same bits on every run."""
        return _core.cudnn_is_deterministic(self._encoded, direction, alias)

    def __repr__(self) -> str:
        return f"croton.cudnn.definitions({self._encoded})"


def definitions(version: int) -> Definitions:
    """The tables for what cudnnGetVersion() gives: 7605 for 7.6.5, but 91900 for 9.19.0.

    A version below 5 is an error. One above the newest tables gets those, with a warning.
    """
    tables = Definitions(version)
    if tables.notice:
        warnings.warn(tables.notice, stacklevel=2)
    return tables
