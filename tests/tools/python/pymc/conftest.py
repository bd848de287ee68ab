import pytest

pytensor = pytest.importorskip("pytensor")


@pytest.fixture(autouse=True)
def _without_a_compiler():
    """The oracle is PyTensor's Python code, which would otherwise build C for its inner graphs."""
    with pytensor.config.change_flags(cxx=""):
        yield
