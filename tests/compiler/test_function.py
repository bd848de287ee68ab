"""The methods of a Function, and the cache, as Python sees them."""

import numpy as np
import pytest

import croton as ct


def mixer():
    x = ct.tensor("x", ("rows", 3), "float32")
    return ct.function([x], ct.tanh(x @ x.T) @ x)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CROTON_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_report_and_descriptions():
    f = mixer()
    assert f.report.kernels > 0
    assert f.report.workspace_bytes(rows=1000) > f.report.workspace_bytes(rows=10)
    assert mixer().compile().report.cache_hit
    assert "float" in f.source() and "test_function.py" in f.explain()
    assert repr(f) == "Function([Tensor('x', float32[rows, 3])] -> Tensor(float32[rows, 3]))"
    with pytest.raises(TypeError):
        ct.Function()


def test_emit_takes_paths_and_lists(tmp_path):
    mixer().emit(tmp_path / "out", name="mix", self_test=[np.eye(3).tolist()])
    assert "int mix(const float *x" in (tmp_path / "out/mix.h").read_text()
    assert "MIX_SELF_TEST" in (tmp_path / "out/mix.c").read_text()


def test_cache(empty_cache):
    x = ct.scalar("x")
    f = ct.function([x], x * 1.2345678).compile()
    info = ct.cache.info()
    assert info.directory == ct.cache.directory() == str(empty_cache)
    assert info.entries == 1 and 0 < info.bytes < info.limit
    assert (ct.cache.prune(), ct.cache.clear(), ct.cache.info().entries) == (0, 1, 0)
    assert f(1.0) == 1.2345678
