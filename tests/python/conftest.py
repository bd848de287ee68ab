"""Settings and fixtures for every Python test."""

import os
import zlib

import devices
import numpy as np
import pytest

pytest.register_assert_rewrite("helpers")


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="where every compiled function runs")
    parser.addoption("--hardware", action="store_true", help="use a real GPU, not the stand-ins")
    parser.addoption("--compiled-in", metavar="FOLDER", help="a cache to share with other runs")
    parser.addoption("--one-in", type=int, default=1, help="with --device, take a fixed sample")


def pytest_configure(config):
    device = config.getoption("device")
    if device == "cpu":
        return
    if not config.getoption("hardware"):
        if not devices.STAND_INS:
            raise pytest.UsageError("--device needs --hardware, or the Ninja target stand_ins")
        devices.load_stand_ins()
    devices.run_everything_on(device)


def pytest_collection_modifyitems(config, items):
    """On a device, leaves out what only interprets, and all but the sample."""
    if config.getoption("device") == "cpu":
        return

    def is_wanted(item):
        mode = item.callspec.params.get("mode") if hasattr(item, "callspec") else None
        in_sample = zlib.crc32(item.nodeid.encode()) % config.getoption("one_in") == 0
        return in_sample and not (isinstance(mode, str) and mode == "interpret")

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


@pytest.fixture(scope="session", autouse=True)
def private_cache(pytestconfig, tmp_path_factory):
    """Keeps the tests out of the user's cache."""
    shared = pytestconfig.getoption("compiled_in")
    os.environ["CROTON_CACHE_DIR"] = shared or str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["interpret", "compile"])
def mode(request):
    return request.param
