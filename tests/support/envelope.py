"""The header of a saved function, as docs/saved-format.md describes it."""

import ctypes
import struct

XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
XXH3.restype, XXH3.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]


def sealed(contents, version=1, length=None):
    fields = struct.pack("<3Q", version, length or len(contents), XXH3(contents, len(contents)))
    return b"\x89CROTON\n" + fields + struct.pack("<Q", XXH3(fields, 24)) + contents
