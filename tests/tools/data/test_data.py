"""Array files and batches."""

import gzip
import itertools
import os
import struct

import numpy as np
import pytest
from scipy import stats

import croton as ct
from croton.data import Loader, read_idx, read_npy


def same(actual, expected):
    assert actual.dtype == expected.dtype.newbyteorder("=") and actual.shape == expected.shape
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("dtype", ["?", "i1", "<u2", ">i4", "<f2", "<f4", ">f8"])
@pytest.mark.parametrize("shape", [(), (0, 3), (5,), (4, 3, 2)])
def test_npy_as_numpy_writes_it(tmp_path, rng, dtype, shape):
    for order in "CF":
        values = np.array(rng.integers(0, 3, shape), dtype, order=order)
        np.save(tmp_path / "a.npy", values)
        (tmp_path / "a.gz").write_bytes(gzip.compress((tmp_path / "a.npy").read_bytes()))
        for name, mmap in itertools.product(["a.npy", "a.gz"], [False, True]):
            same(read_npy(tmp_path / name, mmap=mmap), values)


def test_an_array_does_not_depend_on_its_file(tmp_path):
    path, values = tmp_path / "a.npy", np.arange(5000.0)
    np.save(path, values)
    read = read_npy(path)
    np.save(path, -values)
    same(read, values)
    np.save(path, read_npy(path))
    same(np.load(path), -values)


def test_npy_larger_than_memory(tmp_path):
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    rows, width = 2 * memory // 4096, 1024
    with open(tmp_path / "big.npy", "wb") as file:  # A hole, but for its last number.
        header = {"descr": "<f4", "fortran_order": False, "shape": (rows, width)}
        np.lib.format.write_array_header_1_0(file, header)
        file.seek(rows * width * 4 - 4, os.SEEK_CUR)
        file.write(struct.pack("<f", 7))
    with pytest.raises(ct.FormatError, match=r"mmap.*the limit is"):
        read_npy(tmp_path / "big.npy", max_bytes=memory)
    big = read_npy(tmp_path / "big.npy", mmap=True)
    assert Loader(big, 16).next().shape == (16, width)
    loader = Loader(big, 16, shuffle=False)
    loader.load_state(loader.state() | {"position": rows - 1})
    assert loader.next()[0, -1] == 7
    (tmp_path / "big.npy").unlink()


def test_writing_to_a_mapped_array_leaves_the_file(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(3))
    read_npy(tmp_path / "a.npy", mmap=True)[:] = 9
    same(np.load(tmp_path / "a.npy"), np.arange(3))


def test_npy_refusals(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, np.ones((30, 30), order="F"))
    with pytest.raises(ct.FormatError, match=r"C order.*7200 bytes.*max_bytes"):
        read_npy(path, max_bytes=7199, mmap=True)
    whole = path.read_bytes()
    for length in [0, 1, 5, 20, len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(ct.FormatError, match=r"a\.npy' is truncated"):
            read_npy(path)
    np.savez(tmp_path / "a.npz", a=np.ones(2))
    with pytest.raises(ct.FormatError, match="npz archive"):
        read_npy(tmp_path / "a.npz")
    with pytest.raises(ct.Error, match=r"absent\.npy.*No such file"):
        read_npy(tmp_path / "absent.npy")


def idx(code, shape, body):
    return struct.pack(f">2xBB{len(shape)}I", code, len(shape), *shape) + body


@pytest.mark.parametrize(
    ("code", "dtype"), [(8, "u1"), (9, "i1"), (11, ">i2"), (12, ">i4"), (13, ">f4"), (14, ">f8")]
)
def test_idx(tmp_path, rng, code, dtype):
    values = rng.integers(-100, 100, (300, 20, 15)).astype(dtype)
    plain = idx(code, values.shape, values.tobytes())
    for content in [
        plain,
        gzip.compress(plain),
        gzip.compress(plain[:9]) + gzip.compress(plain[9:]),
    ]:
        (tmp_path / "a").write_bytes(content)
        same(read_idx(tmp_path / "a"), values)
        same(read_idx(tmp_path / "a", mmap=True), values)


def test_mapped_idx_takes_no_memory(tmp_path):
    (tmp_path / "a").write_bytes(idx(8, [3], b"abc"))
    assert read_idx(tmp_path / "a", max_bytes=0, mmap=True).tobytes() == b"abc"


GOOD = gzip.compress(idx(8, [100], bytes(range(100))))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not an IDX file"),
        (idx(7, [1], b"x"), "not an IDX file"),
        (idx(8, [2, 2], b"")[:-1], "truncated"),
        (idx(8, [2, 2], b"abc"), r"truncated.*uint8\[2, 2\]"),
        (idx(8, [2], b"abc"), "more follows"),
        (idx(14, [2**28], b""), "truncated"),
        (idx(14, [2**32 - 1] * 3, b""), "damaged"),
        (GOOD[:-12], "truncated"),
        (GOOD[:-8] + bytes(4) + GOOD[-4:], "damaged.*data check"),
        (gzip.compress(idx(8, [2000], bytes(2000))), "2000 bytes.*limit is 1000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_idx_refusals(tmp_path, content, cause):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(ct.FormatError, match=cause):
        read_idx(tmp_path / "a", max_bytes=1000)


def order(loader):
    return np.concatenate(list(loader)).tolist()


@pytest.mark.parametrize("rows", [1, 2, 7, 256, 257, 1000])
@pytest.mark.threads
def test_an_epoch_has_each_row_once(rows):
    labels = np.arange(rows)
    images = np.repeat(labels, 6).reshape(rows, 2, 3).astype("float32")
    loader = Loader([images, labels], 4)
    batches = list(loader)
    assert len(batches) == len(loader) == -(-rows // 4) and loader.epoch == 1
    for x, y in batches:
        same(x, images[y])
    assert sorted(np.concatenate([y for _, y in batches])) == list(labels)


def test_the_order_depends_on_seed_and_epoch_alone():
    rows = np.arange(50)
    loader = Loader(rows, 8, seed=3)
    first, second = order(loader), order(loader)
    assert first != second and first != order(Loader(rows, 8, seed=4))
    assert first == order(Loader(rows, 3, seed=3, prefetch=0))
    assert order(Loader(rows, 8, shuffle=False)) == list(rows)
    assert order(Loader(rows, 8, seed=3, drop_last=True)) == first[:48]


def test_all_orders_are_about_as_likely():
    loader = Loader(np.arange(4), 4, prefetch=0)
    counts = dict.fromkeys(itertools.permutations(range(4)), 0)
    for _ in range(4800):
        counts[tuple(loader.next())] += 1
    assert stats.chisquare(list(counts.values())).pvalue > 1e-3
    assert abs(stats.spearmanr(np.arange(5000), Loader(np.arange(5000), 5000).next())[0]) < 0.05


def test_ranks_cut_the_joint_batch_into_equal_slices():
    rows = np.arange(32)
    parts = [list(Loader(rows, 4, rank=rank, ranks=3)) for rank in range(3)]
    assert [[len(batch) for batch in part] for part in parts] == [[4, 4, 2]] * 3
    joined = np.concatenate([np.concatenate(step) for step in zip(*parts, strict=True)])
    assert joined.tolist() == order(Loader(rows, 12))[:30]


@pytest.mark.parametrize("steps", [0, 2, 4, 5])
@pytest.mark.threads
def test_state_resumes_at_the_next_batch(steps):
    rows = np.arange(14)
    loader = Loader(rows, 4, seed=2**63 + 5, prefetch=3)
    for _ in range(steps):
        loader.next()
    resumed = Loader(rows, 4)
    resumed.next()
    resumed.load_state(loader.state())
    assert (resumed.epoch, resumed.remaining) == (steps // 4, 4 - steps % 4)
    assert order(resumed) + order(resumed) == order(loader) + order(loader)


def test_state_must_fit():
    loader = Loader(np.arange(10), 4)
    for change, cause in [
        ({"rows": 9}, "for 9 rows, not 10"),
        ({"shuffle": False}, "did not shuffle"),
        ({"position": 11}, "damaged"),
        ({"epoch": 0.5}, "whole number named 'epoch'"),
    ]:
        with pytest.raises(ct.FormatError, match=cause):
            loader.load_state(loader.state() | change)


def test_a_dict_gives_named_arguments():
    x, y = ct.vector("x"), ct.vector("y")
    f = ct.function([x, y], ct.sum(x * y), mode="interpret")
    loader = Loader({"y": np.arange(5.0)[::-1], "x": [1.0] * 5}, 2)
    assert sum(f(**batch) for batch in loader) == 10


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.threads
def test_a_forked_child_goes_on():
    loader = Loader(np.arange(40), 4)
    expected = order(Loader(np.arange(40), 4))[4:]
    loader.next()
    if (child := os.fork()) == 0:
        os._exit(order(loader) != expected)
    assert os.waitpid(child, 0)[1] == 0 and order(loader) == expected


@pytest.mark.parametrize(
    ("arrays", "options", "cause"),
    [
        ([], {}, "at least one array"),
        ([np.ones(3), np.ones(4)], {}, "array 0 has 3 rows, but array 1 has 4"),
        ([1.0], {}, "scalar"),
        (np.ones(0), {}, "0 rows are too few"),
        (np.ones(3), {"drop_last": True}, "too few for a full batch"),
        (np.ones(3), {"rank": 0, "ranks": 4}, "each of 4 ranks"),
        (np.ones(3), {"rank": 2, "ranks": 2}, "no rank 2"),
        (np.ones(3), {"rank": 0}, "both"),
        (np.ones(3), {"batch_size": 0}, "positive"),
        (np.ones(3), {"seed": -1}, "for seed"),
    ],
)
def test_loader_refusals(arrays, options, cause):
    with pytest.raises(ct.Error, match=cause):
        Loader(arrays, **{"batch_size": 4} | options)
