"""The public names are those that docs/public-names.txt promises."""

import subprocess
from pathlib import Path

import public_names
import pytest

import croton as ct

BUILD = Path(ct.__file__).resolve().parents[3]


@pytest.mark.parametrize("section", public_names.SECTIONS)
def test_the_names_are_as_promised(section):
    found = public_names.SECTIONS[section]()
    if report := public_names.differences(public_names.promised()[section], found):
        pytest.fail(report, pytrace=False)


def test_the_library_defines_all_that_the_headers_declare():
    library = BUILD / "tools/maintenance/install/libcroton.so"
    if not library.exists():
        pytest.skip("needs a Meson build folder with the library in it")
    defined = subprocess.check_output(["nm", "--dynamic", "--defined-only", library], text=True)
    needed = public_names.cpp.needed_symbols()
    assert len(needed) > 300
    missing = sorted(needed[symbol] for symbol in needed.keys() - defined.split())
    assert not missing, f"declared, but not defined: {', '.join(missing)}"


def test_a_difference_names_what_came_and_went():
    report = public_names.differences(["kept()", "old()"], ["kept()", "new()"]).splitlines()
    assert "breaks a promise" in report[0]
    assert (report[1], report[3]) == ("  - old()", "  + new()")
    assert "order" in public_names.differences(["a", "b"], ["b", "a"])
