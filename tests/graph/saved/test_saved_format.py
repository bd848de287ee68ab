"""The bytes of saved files: old ones load, the manual is true, and bad ones are refused."""

import contextlib
import io
import pickle
import re
import struct

import numpy as np
import pytest
from envelope import sealed
from fixtures.every_kind import every_kind
from fixtures.later_kinds import later_kinds
from fixtures.operations import operations
from folders import FIXTURES, ROOT

import croton as ct

MANUAL = (ROOT / "docs/saved-format.md").read_text()
# Users have such files, so this one is never written again. A new version gets its own.
VERSION_1 = (FIXTURES / "version1.croton").read_bytes()
CONTENTS = VERSION_1[40:]
LATER_KINDS = (FIXTURES / "later_kinds.croton").read_bytes()
SPECTRA = (FIXTURES / "spectra.croton").read_bytes()
QUANTIZED = (FIXTURES / "quantized.croton").read_bytes()
ORDERING = (FIXTURES / "ordering.croton").read_bytes()
MATRIX_EQUATIONS = (FIXTURES / "matrix_equations.croton").read_bytes()
SIZES = (FIXTURES / "sizes.croton").read_bytes()
OPERATIONS = (FIXTURES / "operations.croton").read_bytes()
VERSION_2 = (FIXTURES / "version2.croton").read_bytes()


def load(data, mode="interpret"):
    return ct.load(io.BytesIO(data), mode=mode)


def refusal(data):
    with pytest.raises(ct.FormatError) as caught:
        load(data)
    return str(caught.value)


def test_version_1_still_loads(mode, rng):
    old, new = load(VERSION_1, mode), every_kind("interpret")
    arguments = [rng.normal(size=shape) for shape in [(3, 3), 7, (2, 1, 4, 4)]] + [[3, -1]]
    for _ in range(2):
        for found, expected in zip(old(*arguments), new(*arguments), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12, strict=True)
    with pytest.raises(ct.IndexError, match=r"^every_kind.py:\d+: "):
        old(*arguments[:3], [0, 7])


def test_an_old_pickle_still_loads():
    data = b"\x80\x03ccroton._function\n_unpickle\nB" + struct.pack("<I", len(VERSION_1))
    f = pickle.loads(data + VERSION_1 + b"Vcheck\n\x86R.")
    assert [x.name for x in f.inputs] == ["x", "v", "image", "at"]


def test_version_2_still_loads():
    assert sealed(VERSION_2[40:], version=2) == VERSION_2 and 11 in walk(VERSION_2[40:])[0]
    assert load(VERSION_2)([3.0]) == {"twice": [6], "größe": 1}
    step, read, total = pickle.loads((FIXTURES / "together.pickle").read_bytes())
    assert (step([3.0])["größe"], read(), total.get_value()) == (1, 40, 4)


def test_a_function_without_names_is_saved_as_version_1():
    file = io.BytesIO()
    later_kinds().save(file)
    assert sealed(file.getvalue()[40:], version=1) == file.getvalue()


def test_names_that_do_not_fit_the_outputs_are_damage():
    contents = VERSION_2[40:]
    assert "is empty" in refusal(sealed(contents.replace(b"\5twice", b"\0"), version=2))
    twice = contents.replace(b"\7" + "größe".encode(), b"\5twice")
    assert "two outputs are named 'twice'" in refusal(sealed(twice, version=2))
    assert "got 0 names" in refusal(sealed(CONTENTS[:-1] + b"\2", version=2))


def walk(contents):
    """The tags and the kinds of node, found by the manual's rules alone."""
    file = io.BytesIO(contents)

    def number():
        byte = file.read(1)[0]
        return byte if byte < 128 else byte - 128 + (number() << 7)

    def numbers(count):
        return [number() for _ in range(count)]

    def listed(item=number):
        return [item() for _ in range(number())]

    def tensors():
        return listed(lambda: numbers(2))

    texts, tags, kinds = [], set(), set()
    number()
    while 4 not in tags:
        tags.add(tag := number())
        if tag == 1:
            texts.append(file.read(number()).decode())
        elif tag == 2:
            kinds.add(texts[numbers(6)[0]])
            _ = tensors(), listed(lambda: (number(), listed())), [listed() for _ in range(4)]
            if dtype := texts[number()]:
                file.read(np.dtype(dtype).itemsize * np.prod([n // 2 for n in listed()], dtype=int))
        elif tag in (3, 4):
            _ = [tensors() for _ in range(tag - 1)], numbers(tag - 3)
        elif tag == 11:
            listed()
        elif tag == 5:
            _ = number(), listed(lambda: (number(), listed()))
        else:
            numbers({6: 1, 7: 1, 8: 3, 9: 2, 10: 1, 12: 1, 13: 3}[tag])
    assert not file.read()
    return tags, kinds


def test_the_fixture_holds_all_that_the_manual_lists():
    assert sealed(CONTENTS) == VERSION_1
    manual = MANUAL.split("## Kinds of node")[1]
    first_cells = " ".join(re.findall(r"^\| ([^|]*) \|", manual, re.MULTILINE))
    tags, kinds = walk(CONTENTS)
    assert tags == set(range(1, 11))
    kinds |= walk(SPECTRA[40:])[1] | walk(QUANTIZED[40:])[1] | walk(ORDERING[40:])[1]
    kinds |= walk(MATRIX_EQUATIONS[40:])[1] | walk(OPERATIONS[40:])[1]
    assert {12, 13} < walk(SIZES[40:])[0]
    kinds |= walk(SIZES[40:])[1]
    assert kinds | walk(LATER_KINDS[40:])[1] == set(re.findall(r"`(\w+)`", first_cells))


def test_ordering_still_loads(mode):
    ordered, middle, places = load(ORDERING, mode)([2.0, 0, 7, -1, 0])
    assert (ordered.tolist(), middle, places.tolist()) == ([7, 2, 0, 0, -1], 0, [0, 2, 3])


def test_matrix_equations_still_load():
    a = np.array([[0.0, 2], [2, 0]])
    exponential, by_factors, by_diagonals, stationary = load(MATRIX_EQUATIONS)(a)
    np.testing.assert_allclose(exponential, np.where(a, np.sinh(2), np.cosh(2)))
    assert by_factors.tolist() == by_diagonals.tolist() == [1, 0]
    np.testing.assert_allclose(stationary, -a / 3, atol=1e-15)


def test_sizes_from_data_still_load(mode):
    f = load(SIZES, mode)
    assert [each.tolist() for each in f(2, 3)] == [[1, 3, 6], 4]
    assert [each.tolist() for each in f(3, 4)] == [[1, 3, 6, 15], 4]


def test_later_kinds_still_load(capfd):
    np.testing.assert_allclose(load(LATER_KINDS)(0.5), [np.sin(0.5), np.cos(0.5)])
    assert capfd.readouterr().err == "x: float64[] = 0.5\n"


def test_quantized_kinds_still_load():
    steps, product, fake = load(QUANTIZED)(np.float32([0.5, -1.04, 99]))
    assert steps.tolist() == [8, -7, 127]
    np.testing.assert_allclose(product, [0.5, -1] @ np.array([[0.5, -0.75], [1.5, 0.75]]), 1e-6)
    np.testing.assert_allclose(fake, [0.4, -1, 25.4], 1e-6)


def test_spectra_still_load(rng):
    x = rng.normal(size=10)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(x, 3, "reflect"), 6)[::2]
    spectrum = np.fft.rfft(frames * np.hanning(7)[:-1]).T
    for found, expected in zip(load(SPECTRA)(x), [spectrum.real, spectrum.imag, x], strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-14)


def test_complex_numbers_and_operations_still_load():
    for f in load(OPERATIONS), operations():
        assert list(f([1 + 2j, 3 + 4j])) == [2 + 4j, 6 + 2j]


def test_the_bytes_do_not_depend_on_what_the_process_made_before():
    assert pickle.dumps(later_kinds()) == pickle.dumps(later_kinds())


def test_every_scalar_operation_in_the_manual_is_still_known():
    names = re.findall(r"`(\w+)`", MANUAL.split("## Scalar operations")[1].split("\n\n")[2])
    assert len(names) > 50
    for name in names:
        texts = b"\0\1\3map\1\0\1" + bytes([len(name)]) + name.encode()
        assert "ill-formed" in refusal(sealed(texts + b"\2\0\2\1\1\1" + bytes(7) + b"\1"))


def test_every_truncation_is_called_one():
    for length in range(len(VERSION_1)):
        assert "the stream is truncated" in refusal(VERSION_1[:length])
    assert "is truncated" in refusal(sealed(CONTENTS, length=2**63))


def test_a_flip_in_any_byte_is_called_damage():
    for position in range(len(VERSION_1)):
        data = bytearray(VERSION_1)
        data[position] ^= 1 << position % 8
        assert "the stream is damaged" in refusal(data)


def test_newer_foreign_and_overlong_files(tmp_path):
    assert "newer Croton: it has format version 3" in refusal(sealed(b"anything", version=3))
    for name, kind in [(b"cumsum", "operation"), (b"divide", "operation"), (b"int32", "type")]:
        other = name.upper()
        message = refusal(sealed(CONTENTS.replace(name, other)))
        assert f"newer Croton: it uses the {kind} '{other.decode()}'" in message
    for foreign in (b"x", b"PK\3\4" + bytes(99), bytes(99), pickle.dumps(np.eye(9))):
        assert "is not a Croton file" in refusal(foreign)
    (tmp_path / "long").write_bytes(VERSION_1 + b"\0")
    with pytest.raises(ct.FormatError, match="long' is damaged: more bytes follow"):
        ct.load(tmp_path / "long")


@pytest.mark.parametrize(
    ("contents", "fault"),
    [
        (b"\xff" * 8 + b"\x7f", "count exceeds"),
        (b"\xff" * 20, "more than 64 bits"),
        (b"\0\1\xff\xff\xff\xff\x7f", "past the end"),
        (b"\0\x0e", "no known kind"),
        (b"\0\6\0", "does not come before"),
        (b"\0\4\1\0\0\0\0\0", "does not come before"),
        (b"\0\4\0\0\0\1", "last record"),
        (b"\0\1\3map\1\0\2\0\1\1\1\1" + bytes(7) + b"\1", "'map' node is ill-formed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_sound_checksum_does_not_excuse_bad_records(contents, fault):
    assert re.search(f"is damaged: .*{fault}", refusal(sealed(contents)))


def test_changed_records_with_a_sound_checksum_never_crash_the_reader(rng):
    refused = 0
    for position in rng.integers(len(CONTENTS), size=900):
        contents = bytearray(CONTENTS)
        contents[position] ^= 1 << rng.integers(8)
        refused += 1
        # A change to a name, a line or a constant makes another valid function.
        with contextlib.suppress(ct.FormatError):
            load(sealed(bytes(contents)))
            refused -= 1
        assert "is damaged" in refusal(sealed(CONTENTS[:position]))
    assert refused > 300
