"""What code written for the Array API asks about devices and types."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

from croton._dtypes import DTYPES, DType, complex128, float64, int64, isdtype
from croton._errors import DeviceError, located

Device: TypeAlias = Literal["cpu"] | None


def check_device(operation: str, device: object) -> None:
    if device is not None and device != "cpu":
        message = f"{operation}: a tensor has no device: pass device={device!r} to croton.function"
        raise located(DeviceError, message)


class NamespaceInfo:
    """The Array API's inspection functions. The one device is None, as for every tensor."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": None}

    def default_device(self) -> None:
        return None

    def devices(self) -> list[None]:
        return [None]

    def default_dtypes(self, *, device: Device = None) -> dict[str, DType]:
        check_device("default_dtypes", device)
        return {
            "real floating": float64,
            "complex floating": complex128,
            "integral": int64,
            "indexing": int64,
        }

    def dtypes(
        self, *, device: Device = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """The types that the standard knows, which are all but the halves."""
        check_device("dtypes", device)
        return {
            name: dtype
            for name, dtype in DTYPES.items()
            if not name.endswith("float16") and (kind is None or isdtype(dtype, kind))
        }


def __array_namespace_info__() -> NamespaceInfo:
    """Answers the Array API's questions about capabilities, devices and types."""
    return NamespaceInfo()
