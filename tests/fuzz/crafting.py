"""Files that no writer would make, built from the formats' descriptions."""

import struct
from collections.abc import Sequence


def number(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + number(value // 128)


def integer(value: int) -> bytes:
    return number(2 * value if value >= 0 else -2 * value - 1)


def listed(items: Sequence[bytes]) -> bytes:
    return number(len(items)) + b"".join(items)


class Saved:
    """The contents of a saved function. Each method adds a record, and gives its number."""

    def __init__(self) -> None:
        self.contents = number(0)
        self.counts = {"text": 0, "size": 0, "node": 0, "body": 0}

    def add(self, kind: str, tag: int, *fields: bytes) -> int:
        self.contents += number(tag) + b"".join(fields)
        self.counts[kind] += 1
        return self.counts[kind] - 1

    def text(self, text: str) -> bytes:
        return number(self.add("text", 1, number(len(text)), text.encode()))

    def named(self, name: str) -> int:
        return self.add("size", 6, self.text(name))

    def sum(self, constant: int, *products: Sequence[int]) -> int:
        terms = [integer(1) + listed([number(size) for size in factors]) for factors in products]
        return self.add("size", 5, integer(constant), listed(terms))

    def quotient(self, dividend: int, divisor: int) -> int:
        return self.add("size", 9, number(dividend), number(divisor))

    def node(
        self,
        kind: str,
        inputs: Sequence[int] = (),
        shape: Sequence[int] = (),
        dtype: str = "float64",
        axes: Sequence[int] = (),
        integers: Sequence[int] = (),
        sizes: Sequence[int] = (),
        bodies: Sequence[int] = (),
        scalar: str = "",
    ) -> int:
        """It has one result. `shape` and `sizes` hold plain numbers."""
        empty = self.text("")
        lists = [
            [number(node) + b"\0" for node in inputs],
            [self.text(dtype) + listed([number(self.sum(size)) for size in shape])],
            [integer(axis) for axis in axes],
            [integer(value) for value in integers],
            [number(self.sum(size)) for size in sizes],
            [number(body) for body in bodies],
        ]
        texts = self.text(kind) + self.text(scalar) + empty * 3
        return self.add("node", 2, texts, integer(0), *map(listed, lists), empty)

    def body(self, inputs: Sequence[int], output: int) -> int:
        return self.add("body", 3, *self.ends(inputs, output))

    def function(self, inputs: Sequence[int], output: int) -> bytes:
        return self.contents + b"\4" + b"".join(self.ends(inputs, output)) + b"\0\1"

    @staticmethod
    def ends(inputs: Sequence[int], output: int) -> list[bytes]:
        return [listed([number(node) + b"\0" for node in nodes]) for nodes in (inputs, [output])]


def npy(shape: Sequence[int], code: str = "|u1", padding: int = 0) -> bytes:
    """Only the header."""
    header = repr({"descr": code, "fortran_order": False, "shape": tuple(shape)}) + " " * padding
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header.encode()


def idx(shape: Sequence[int]) -> bytes:
    """Only the header, for bytes."""
    return struct.pack(f">2xBB{len(shape)}I", 8, len(shape), *shape)
