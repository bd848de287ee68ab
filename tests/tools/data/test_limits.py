"""The limits of docs/limits.md: what is within them loads, and what is not is refused unread."""

import gzip
import io
import resource
import struct
import zipfile
from pathlib import Path

import crafting
import numpy as np
import onnx
import pytest
import regressions
from command import croton
from envelope import sealed
from onnx import helper
from onnx_seeds import model_of

import croton as ct
from croton.data import read_csv, read_idx, read_npy

GIB = 1 << 30


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(contents, length=None):
    """Any bytes beyond `contents` are a hole, which takes no room."""
    with open("file", "wb") as file:
        file.write(contents)
        file.truncate(length or len(contents))
    return "file"


def refuses(read, source, message, **options):
    """Without touching as much as a tenth of a gibibyte."""
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with pytest.raises(ct.FormatError, match=message):
        read(source, **options)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 100_000


@pytest.mark.parametrize("case", regressions.CASES, ids=lambda case: case.target)
def test_crafted_files(case):
    def load_and_call():
        if case.target == "saved":
            f = ct.load(io.BytesIO(sealed(case.contents)), mode="interpret")
        else:
            f = ct.onnx.load(case.contents, mode="interpret")
        if all(x.ndim <= 64 for x in f.outputs):
            f(
                *(
                    np.zeros([n if isinstance(n, int) else 4 for n in x.shape], x.dtype.name)
                    for x in f.inputs
                )
            )
        return f

    if not case.refusal:
        assert load_and_call().outputs
        return
    with pytest.raises(ct.Error, match=case.refusal):
        load_and_call()


@pytest.mark.parametrize(("read", "header"), [(read_npy, crafting.npy), (read_idx, crafting.idx)])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_headers_of_arrays(read, header, pack):
    assert read(written(pack(header([1] * 64) + b"\7"))).shape == (1,) * 64
    refuses(read, written(pack(header([1] * 65) + b"\7")), "65 axes, and the limit is 64")
    refuses(read, written(pack(header([GIB]))), "is truncated")
    refuses(read, written(pack(header([GIB] * 3))), "larger than any memory")


def test_the_length_of_a_npy_header():
    bare = len(crafting.npy([0])) - 12
    assert read_npy(written(crafting.npy([0], padding=65535 - bare))).size == 0
    refuses(read_npy, written(crafting.npy([0], padding=65536 - bare)), "the limit is 65535")
    refuses(read_npy, written(b"\x93NUMPY\2\0\xff\xff\xff\xff", 5 * GIB), "the limit is 65535")


def test_long_files():
    header = crafting.npy([5 * GIB])
    assert read_npy(written(header, len(header) + 5 * GIB), mmap=True)[-1] == 0
    refuses(read_idx, written(crafting.idx([5, GIB]), 12 + 5 * GIB), f"the limit is {4 * GIB}")
    refuses(read_csv, written(b"a\n1\n", 5 * GIB), f"the limit of {4 * GIB} bytes")
    refuses(ct.onnx.load, written(b"", 2 * GIB), "the limit of 2 GB")
    header = b'{"a": {"dtype": "U8", "shape": [%d], "data_offsets": [0, %d]}}' % (GIB, GIB)
    short = written(struct.pack("<Q", len(header)) + header, GIB)
    refuses(ct.nn.load_safetensors, short, "truncated within the array 'a'")


def test_gzip_bombs():
    quarter = GIB // 4
    body = gzip.compress(b"1\n" * 2**19) * 256
    for read, header in [(read_npy, crafting.npy), (read_idx, crafting.idx)]:
        bomb = written(gzip.compress(header([quarter])) + body)
        refuses(read, bomb, f"the limit is {quarter - 1}", max_bytes=quarter - 1)
        refuses(read, written(gzip.compress(header([1])) + body), "more follows")
    refuses(read_csv, written(body), f"the limit of {quarter - 1} bytes", max_bytes=quarter - 1)


def test_archives():
    x = ct.vector("x", dtype="uint8")
    ct.function([x], x).save("f.croton")
    noise = np.random.default_rng(0).bytes(5 << 20)
    for method, contents, message in [
        (zipfile.ZIP_DEFLATED, crafting.npy([4 * GIB + 1]) + noise, f"limit of {4 * GIB} bytes"),
        (zipfile.ZIP_DEFLATED, crafting.npy([GIB]), "is truncated"),
        (zipfile.ZIP_STORED, crafting.npy([1000]), "is truncated"),
        (zipfile.ZIP_DEFLATED, crafting.npy([1]) + bytes(1000), "more follows"),
        (zipfile.ZIP_BZIP2, crafting.npy([0]), "neither stored nor deflated"),
    ]:
        with zipfile.ZipFile("in.npz", "w", method, compresslevel=1) as archive:
            archive.writestr("x.npy", contents)
        assert message in croton("run", "f.croton", "-i", "in.npz", status=1)


def test_the_width_of_a_table():
    names = [f"c{i}" for i in range(100_000)]
    path = written(f"{','.join(names)}\n{','.join(map(str, range(100_000)))}\n".encode())
    assert read_csv(path, columns=names[::-1])[names].tolist() == [list(range(100_000))]
    widest = b"1," * (2**20 - 1) + b"1\n"
    assert read_csv(written(widest), separator=",").values.shape == (1, 2**20)
    with pytest.raises(ct.FormatError, match="limit of 1048576 cells"):
        read_csv(written(b"1," + widest), separator=",")


def test_rows_above_a_table():
    assert read_csv(written(b"note\n" * 1998 + b"a,b\n1,2\n")).names == ["a", "b"]
    path = written(b"note\n" * 1999 + b"a,b\n1,2\n")
    refuses(read_csv, path, "the limit of 2000 rows.*skip_rows=")
    assert read_csv(path, skip_rows=1).names == ["a", "b"]


def test_tables_that_would_take_quadratic_time():
    assert read_csv(written(b"\xef\xbb\xbf" * 2**22 + b"a\n1\n")).names == ["a"]
    path = written(b"a" + b",#" * 2**18 + b"\n" + b"1\n" * 2**18)
    assert read_csv(path, separator=",", header=True).values.shape == (2**18, 1)


def nested_branches(depth):
    """Python's protobuf neither parses nor copies this deep, so each level is built in place."""
    model = model_of("y = Neg(f()); c = Not(b()); z = Identity(y)")
    node = model.graph.node[-1]
    for _ in range(depth):
        node.op_type, node.input[0] = "If", "c"
        for name in ("else_branch", "then_branch"):
            graph = node.attribute.add(name=name, type=onnx.AttributeProto.GRAPH).g
            graph.output.add(name="z")
            inner = graph.node.add(op_type="Identity", input=["y"], output=["z"])
        node = inner
    return model.SerializeToString()


def test_the_nesting_of_onnx_graphs():
    assert ct.onnx.load(nested_branches(48), mode="interpret")(2, False) == -2
    refuses(ct.onnx.load, nested_branches(49), "nest deeper than the limit of 48")
    refuses(ct.onnx.load, nested_branches(90), "limits of 2 GB and of graphs nested 48 deep")


LOOP = "Loop<body=g (t, c, a) => (d, e) {{ d = Identity(c) {} }}>({{{}}}, , {})"


def test_unrolled_onnx_loops():
    grow = "e = Concat<axis=0>(a, {[1.0]})"
    grown = ct.onnx.load(model_of("y = " + LOOP.format(grow, 4096, "f(1)")))
    assert grown(np.float32([0])).shape == (4097,)
    # Each step would make a thousand tensors.
    split = "s = SplitToSequence(f(1000000)) e = Concat<axis=0>(a, {[1.0]})"
    with pytest.raises(ct.FormatError, match=regressions.MANY_NODES):
        ct.onnx.load(model_of("y = " + LOOP.format(split, 4096, "f(1)")))


def test_external_data_that_is_read_again_and_again():
    model = model_of("y = Neg(f())")
    written(b"", GIB // 64)
    for i in range(200):
        tensor = model.graph.initializer.add(name=f"w{i}", dims=[GIB // 64], data_type=2)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="file")
    Path("m.onnx").write_bytes(model.SerializeToString())
    refuses(ct.onnx.load, "m.onnx", r"the limit is 21\d{8}")


def test_an_onnx_model_may_hold_more_nodes_than_it_may_add():
    model = model_of("y = Neg(f())")
    spare = helper.make_model(helper.make_graph([helper.make_node("Optional", [], [])], "", [], []))
    # Protobuf merges messages that are joined.
    whole = spare.SerializeToString() * (2**20 + 1000) + model.SerializeToString()
    assert ct.onnx.load(whole, mode="interpret")(2) == -2


def test_writers_refuse_what_readers_would():
    x = ct.scalar("x")
    with pytest.raises(ct.Error, match=r"could not be loaded again.*limit of 256 axes"):
        ct.function([x], ct.reshape(x, (1,) * 257)).save("f")
    with pytest.raises(ct.Error, match="limit of 64 axes"):
        ct.onnx.save(ct.function([x], ct.reshape(x, (1,) * 65)), "f")

    def nested(depth):
        return ct.cond(x > 0, lambda: nested(depth - 1), lambda: -x) if depth else x

    with pytest.raises(ct.Error, match=r"cannot export.*limit of 48"):
        ct.onnx.save(ct.function([x], nested(49)), "f")
    assert not Path("f").exists()
    ct.onnx.save(ct.function([x], nested(48)), "f")
    assert ct.onnx.load("f", mode="interpret")(2) == 2

    ct.function([x], ct.reshape(x, (1,) * 65)).save("f")
    np.save("x.npy", 1.0)
    assert "limit of a .npy file is 64" in croton(
        "run", "f", "-i", "x.npy", "-o", "y.npy", "--mode", "interpret", status=1
    )
    ct.nn.save_safetensors("w", {"a": np.empty((0, 2**58), "float32")})
    assert ct.nn.load_safetensors("w").arrays["a"].shape == (0, 2**58)
