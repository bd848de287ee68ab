"""Settings and fixtures for every Python test."""

import os
import zlib

import devices
import numpy as np
import pytest

import croton as ct

pytest.register_assert_rewrite("helpers")

MARKERS = [
    "full: takes long or much memory, and runs only with --full",
    "threads: threads or forks do something, so it also runs under TSan",
    "unsanitized(reason): cannot work under a sanitizer",
]


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="where every compiled function runs")
    parser.addoption("--hardware", action="store_true", help="use a real GPU, not the stand-ins")
    parser.addoption("--compiled-in", metavar="FOLDER", help="a cache to share with other runs")
    parser.addoption("--one-in", type=int, default=1, help="take a fixed sample")
    parser.addoption("--full", action="store_true", help="also the tests that are long or large")
    parser.addoption("--sanitizer", choices=["address", "thread"], help="that of this build")


def pytest_configure(config):
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    device = config.getoption("device")
    if device == "cpu":
        return
    if not config.getoption("hardware"):
        if not devices.STAND_INS:
            raise pytest.UsageError("--device needs --hardware, or the Ninja target stand_ins")
        devices.load_stand_ins()
    devices.run_everything_on(device)


def pytest_collection_modifyitems(config, items):
    """Leaves out all but the sample, and what only interprets if generated code is the subject."""
    tests_generated_code = config.getoption("device") != "cpu" or config.getoption("one_in") > 1

    def is_wanted(item):
        mode = item.callspec.params.get("mode") if hasattr(item, "callspec") else None
        if tests_generated_code and isinstance(mode, str) and mode == "interpret":
            return False
        if item.get_closest_marker("full") and not config.getoption("full"):
            return False
        return zlib.crc32(item.nodeid.encode()) % config.getoption("one_in") == 0

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


def pytest_runtest_setup(item):
    marker = item.get_closest_marker("unsanitized")
    if marker and item.config.getoption("sanitizer"):
        pytest.skip(marker.args[0])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A kernel's fault fails every later call of its process, so xdist must start another."""
    outcome = yield
    if item.config.getoption("hardware") and hasattr(item.config, "workerinput"):
        try:
            ct.Array(0, device="cuda")
        except ct.DeviceError:
            os._exit(1)
    return outcome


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
