"""Settings and fixtures for every Python test."""

import os

import numpy as np
import pytest

pytest.register_assert_rewrite("helpers")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests out of the user's cache."""
    os.environ["CROTON_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["interpret", "compile"])
def mode(request):
    return request.param
