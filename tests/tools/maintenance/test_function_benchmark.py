"""The benchmark of every public function: its rows are complete and right, and it sees errors."""

import functions
import numpy as np
import pytest
from function_cases import KINDS, beside

import croton as ct


def test_every_public_function_has_a_row_or_a_reason(monkeypatch):
    assert functions.unaccounted() == []
    monkeypatch.setattr(ct.linalg, "novelty", lambda x: x, raising=False)
    assert functions.unaccounted() == ["linalg.novelty"]


@pytest.mark.parametrize("kind", KINDS)
def test_rows_agree_with_their_peers(kind):
    for case in KINDS[kind]:
        functions.checked_calls(case, "small", "float64", "interpret")


def test_a_wrong_result_is_noticed():
    with pytest.raises(AssertionError):
        functions.checked_calls(beside("sin", "matrix", np.tan), "small", "float64", "interpret")


def test_a_view_is_copied():
    case = beside("permute_dims", "matrix", np.transpose)
    _, in_peer, copies = functions.checked_calls(case, "small", "float64", "interpret")
    assert copies
    assert in_peer()[0].flags.c_contiguous


def test_rows_are_chosen_by_name_pattern_or_kind():
    chosen = functions.chosen_cases(["log1?", "x[mask]", "draws"])
    assert [case.title for case in chosen["elementary"]] == ["log10", "log1p"]
    assert {case.name() for case in chosen["ordering"]} == {"x[mask]"}
    assert chosen["draws"] == KINDS["draws"]
