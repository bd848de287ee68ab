"""Sound inputs for the fuzz targets. write_seeds.cpp adds those that Croton's writers make."""

import gzip
import io
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx_seeds
import tflite_seeds

FIXTURES = Path(__file__).parents[1] / "fixtures"
TABLES = [
    "a,x__0,x__1,#note\n1,2.5,-3e2,text\n4,nan,inf\n",
    'Report, 2024\n\na;"x:""b"""\r\n1.234,5;\u22122\r\n1 234;NA\r\nTotal;3\r\n',
    "sep=|\n# a comment\n|a|x\nrow|true|1'234\n",
    "1 2\t3\n4  5 6\n",
    "caf\u00e9\n1,5\n2,25\n",
    '"a\nb"\t"c"\n""\t18446744073709551615\n',
]
# In the order of the parsers in text.cpp.
TEXTS = [
    ["ij,jk->ik", "...ii->...i", "aB,Bc,cD,Da", "a...,...b"],
    ["cpu", "cuda:12", "sm_90", "bfloat16"],
    ["4096", "500M", "8589934591G"],
    [],
    ["9 1 2 3:4\nother:0\n"],
    ["0::/user/app\n3:cpu,cpuacct:/a/b\n"],
    ["digits", "int", "*/ x ??/"],
    ["x=1,batch,3", "x=y=./a.npy"],
]


def numpy_files() -> Iterator[bytes]:
    for version, code in enumerate([">i4", "<f4", "?"], start=1):
        file = io.BytesIO()
        np.lib.format.write_array(file, np.ones((2, 3), code, order="F"), (version, 0))
        yield from (file.getvalue(), gzip.compress(file.getvalue(), mtime=0))
    file = io.BytesIO()
    np.savez_compressed(file, a=np.arange(3), b=np.float16(1))
    yield file.getvalue()


def idx_files() -> Iterator[bytes]:
    for code, width in [(8, 1), (9, 1), (11, 2), (12, 4), (13, 4), (14, 8)]:
        plain = struct.pack(">2xBB2I", code, 2, 2, 3) + bytes(range(6 * width))
        yield from (plain, gzip.compress(plain[:9], mtime=0) + gzip.compress(plain[9:], mtime=0))


def csv_files() -> Iterator[bytes]:
    files = [table.encode() for table in TABLES]
    files += [TABLES[4].encode("utf-8-sig"), gzip.compress(files[0], mtime=0)]
    yield from (file + bytes(2) for file in files)
    for choice, encoding in enumerate(["utf-16", "cp1252"], 1):
        yield TABLES[4].encode(encoding) + bytes([choice, 0])


def write(folder: Path) -> None:
    files = {
        "saved": [path.read_bytes()[40:] for path in sorted(FIXTURES.glob("*.croton"))],
        "onnx": list(onnx_seeds.models()),
        "tflite": list(tflite_seeds.models()),
        "csv": list(csv_files()),
        "npy": list(numpy_files()),
        "idx": list(idx_files()),
        "safetensors": [],
        "text": [bytes([i]) + text.encode() for i, texts in enumerate(TEXTS) for text in texts],
    }
    for target, contents in files.items():
        (folder / target).mkdir(parents=True)
        for number, content in enumerate(contents):
            (folder / target / f"{target}{number}").write_bytes(content)
    (folder / "external").mkdir()
    (folder / "external/weights").write_bytes(bytes(range(64)))
    (folder / "onnx/external.unconverted").write_bytes(onnx_seeds.external_model())
