"""The tables of ct.cudnn."""

import itertools
import os
import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from folders import ROOT

import croton as ct

ENCODED = {5: 5110, 6: 6021, 7: 7605, 8: 8907, 9: 91900}
DIRECTIONS = ["fwd", "bwd_filter", "bwd_data"]
KINDS = {
    "H": ("float16", "float16"),
    "h": ("float16", "float32"),
    "b": ("bfloat16", "float32"),
    "f": ("float32", "float32"),
    "d": ("float64", "float64"),
}
# What version 7 takes in 2-D and in 3-D, as letters of KINDS.
VERSION_7 = {
    "fwd": {
        "none": ("hfd", "hfd"),
        "small": ("Hhfd", "hfd"),
        "large": ("hfd", ""),
        "fft": ("hf", ""),
        "fft_tiling": ("hfd", "hfd"),
        "winograd": ("hf", ""),
        "winograd_non_fused": ("Hhf", ""),
    },
    "bwd_filter": {
        "none": ("hfd", "hfd"),
        "deterministic": ("hfd", ""),
        "fft": ("hf", ""),
        "small": ("hfd", "hfd"),
        "winograd_non_fused": ("hf", ""),
        "fft_tiling": ("hfd", ""),
    },
    "bwd_data": {
        "none": ("hfd", "hfd"),
        "deterministic": ("hfd", "hfd"),
        "fft": ("hf", ""),
        "fft_tiling": ("hfd", "hfd"),
        "winograd": ("hf", ""),
        "winograd_non_fused": ("hf", ""),
    },
}


def tables(major):
    return ct.cudnn.definitions(ENCODED[major])


def letters(d, direction, alias):
    return tuple(
        "".join(key for key, types in KINDS.items() if d.supports(direction, alias, *types, ndim))
        for ndim in (2, 3)
    )


def support(d):
    return {
        direction: {a.alias: letters(d, direction, a.alias) for a in d.algorithms(direction)}
        for direction in DIRECTIONS
    }


def algorithm(major, direction, alias):
    return next(a for a in tables(major).algorithms(direction) if a.alias == alias)


def test_both_encodings_of_a_version_are_understood():
    encoded = [5005, 5110, 6021, 7000, 7605, 8000, 8907, 90000, 90100, 91900]
    assert [ct.cudnn.definitions(v).version for v in encoded] == [5, 5, 6, 7, 7, 8, 8, 9, 9, 9]


@pytest.mark.parametrize("version", [4007, 0, 9, -7605])
def test_an_old_version_is_refused(version):
    with pytest.raises(ct.Error, match=f"no tables before version 5, and {version} is older"):
        ct.cudnn.definitions(version)


def test_a_newer_version_gets_the_newest_tables_and_a_notice():
    with pytest.warns(UserWarning, match="cuDNN 10 is newer .* version 9"):
        d = ct.cudnn.definitions(100200)
    assert (d.version, d.enums, support(d)) == (9, tables(9).enums, support(tables(9)))
    assert d.notice and not tables(9).notice


def test_the_configurations_of_versions_5_to_7():
    assert support(tables(7)) == support(tables(6)) == VERSION_7
    older = {direction: dict(rows) for direction, rows in VERSION_7.items()}
    del older["bwd_filter"]["fft_tiling"]
    older["fwd"]["fft_tiling"] = older["bwd_data"]["fft_tiling"] = ("hf", "hfd")
    assert support(tables(5)) == older


@pytest.mark.parametrize("major", ENCODED)
def test_just_three_algorithms_are_not_deterministic(major):
    d = tables(major)
    varying = {
        (direction, a.value)
        for direction in DIRECTIONS
        for a in d.algorithms(direction)
        if not d.is_deterministic(direction, a.alias)
    }
    assert varying == {("bwd_filter", 0), ("bwd_filter", 3), ("bwd_data", 0)}


def test_nonsense_is_unsupported():
    d = tables(9)
    names = ["float16", "bfloat16", "float32", "float64", "int8", "bool", "", "no type"]
    for pair in set(itertools.product(names, names)) - set(KINDS.values()):
        assert not any(d.supports(direction, "none", *pair, 2) for direction in DIRECTIONS), pair
    assert [d.supports("fwd", "none", np.float32, ct.float32, n) for n in range(5)] == [
        0,
        0,
        1,
        1,
        0,
    ]
    assert not d.supports("bwd_data", "large", "float32", "float32", 2)
    with pytest.raises(ct.Error, match="'fwd', 'bwd_filter' or 'bwd_data', not 'sideways'"):
        d.supports("sideways", "none", "float32", "float32", 2)


def test_what_version_8_adds_is_marked_as_unconfirmed():
    for direction in DIRECTIONS:
        for old, new in zip(*(tables(v).algorithms(direction) for v in (7, 9)), strict=True):
            added = set(new.configurations) - set(old.configurations)
            assert set(old.configurations) < set(new.configurations)
            assert not any(configuration.confirmed for configuration in added)
            assert ("bfloat16", "float32", 2, False) in added
    assert algorithm(9, "bwd_filter", "deterministic").works_in_3d


def test_limits_say_whether_they_are_confirmed():
    stride, padding = "a stride of 1", "less padding than the filter's length"
    texts = [stride, padding, "a padded input of at most 256", "no dilation"]
    assert algorithm(5, "fwd", "fft").limits == [(text, True) for text in texts]
    assert algorithm(9, "fwd", "fft").limits == [(text, text == stride) for text in texts]
    assert algorithm(9, "bwd_data", "fft").limits == [(text, False) for text in texts]
    assert ("a filter of 3x3 or 5x5", True) in algorithm(9, "fwd", "winograd_non_fused").limits
    assert algorithm(6, "fwd", "none").limits == []


def test_a_constant_keeps_its_value_in_later_versions():
    for older, newer in itertools.pairwise(map(tables, ENCODED)):
        for name, constants in older.enums.items():
            assert constants.items() <= newer.enums[name].items()
            assert older.aliases[name].items() <= newer.aliases[name].items()
    assert sorted(tables(5).enums["cudnnConvolutionBwdFilterAlgo_t"].values()) == [0, 1, 2, 3, 5]


def test_the_enums_of_version_9_are_those_of_the_real_headers():
    folder = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda", "include")
    headers = [folder / f"cudnn_{part}.h" for part in ("version", "graph", "ops", "cnn")]
    if not all(header.exists() for header in headers):
        pytest.skip("the headers of cuDNN 9 are not installed")
    text = re.sub(r"/\*.*?\*/", "", "".join(h.read_text() for h in headers), flags=re.DOTALL)
    bodies = {name: body for body, name in re.findall(r"typedef enum\s*\{([^}]*)\}\s*(\w+)", text)}
    minor = int(re.search(r"#define CUDNN_MINOR (\d+)", text)[1])
    for name, ours in tables(9).enums.items():
        members = re.findall(r"(CUDNN_\w+)(?:\s+CUDNN_DEPRECATED_ENUM)?\s*=\s*(\d+)", bodies[name])
        real = {member: int(value) for member, value in members if not member.endswith("_COUNT")}
        assert minor < 19 or ours.items() <= real.items(), name
        assert minor > 19 or real.items() <= ours.items(), name


class TheanosEnum:
    """The part of Theano's CEnumType that its tables use."""

    def __init__(self, *members, ctype=None):
        self.alias_of = dict(m if isinstance(m, tuple) else (m, "") for m in members)
        vars(self).update({constant: constant for constant in self.alias_of})

    def fromalias(self, alias):
        return next(constant for constant, known in self.alias_of.items() if known == alias)

    def get_aliases(self):
        return tuple(filter(None, self.alias_of.values()))


@pytest.fixture(params=[5, 6, 7])
def theano(request, monkeypatch):
    """Theano's tables for a version. The rest of Theano does not run on today's Python."""
    found = list(ROOT.glob(".theano/lib/*/*/theano/gpuarray/cudnn_defs.py"))
    if not found:
        pytest.skip("needs Theano, which tools/dev test installs")
    monkeypatch.setitem(sys.modules, "theano.gof", SimpleNamespace(CEnumType=TheanosEnum))
    return runpy.run_path(found[0])["get_definitions"](request.param * 1000)


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_the_algorithms_equal_theanos(theano, direction):
    ours = tables(theano.version)
    enum = getattr(theano, f"cudnnConvolution{direction.title().replace('_', '')}Algo_t")
    supports = getattr(theano, f"{direction}_algo_supports_dtype_config")
    assert sorted(a.alias for a in ours.algorithms(direction)) == sorted(enum.get_aliases())
    for a in ours.algorithms(direction):
        assert a.deterministic == (
            a.alias in getattr(theano, f"deterministic_{direction}_algorithms")
        )
        assert a.works_in_3d == (a.alias in getattr(theano, f"conv3d_{direction}_algorithms"))
        for kind, ndim in itertools.product("Hhfd", (2, 3)):
            case = (a.alias, *KINDS[kind], ndim)
            assert ours.supports(direction, *case) == supports(*case), case


def test_the_enums_equal_theanos(theano):
    ours = tables(theano.version)
    enums = {name: getattr(theano, name) for name in dir(theano) if name.endswith("_t")}
    assert {name for name in enums if enums[name].alias_of} == {
        n for n, c in ours.enums.items() if c
    }
    for name, constants in ours.enums.items():
        alias_of = {constant: alias for alias, constant in ours.aliases[name].items()}
        assert {key: alias_of.get(key, "") for key in constants} == enums[name].alias_of
