"""The implementation of croton.cache."""

from typing import NamedTuple

from croton import _core

__all__ = ["clear", "directory", "info", "prune"]


class Info(NamedTuple):
    """The cache's contents. `limit` is in bytes: CROTON_CACHE_LIMIT, or 1 GiB."""

    directory: str
    entries: int
    bytes: int
    limit: int


def directory() -> str:
    """CROTON_CACHE_DIR; else `croton` in XDG_CACHE_HOME or in ~/.cache."""
    return _core.cache_directory()


def info() -> Info:
    """Where the cache is, and how full."""
    return Info(*_core.cache_info())


def prune(limit: int | None = None) -> int:
    """Removes the least recently used entries until `limit` bytes remain, and counts them."""
    return _core.cache_prune(limit)


def clear() -> int:
    """Removes every entry, and counts them. Existing functions keep working."""
    return _core.cache_clear()
