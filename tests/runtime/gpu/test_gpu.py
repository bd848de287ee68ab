"""The GPU's runtime as users see it. These run with `--device cuda`."""

import ctypes
import io
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import devices
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from on_gpu import needs_device, on_stand_in

import croton as ct

pytestmark = needs_device

VALUES = np.arange(1.0, 7.0)


def on_gpu(inputs, outputs=None, **options):
    return ct.function(inputs, outputs, **{"device": "cuda", **options})


def calls_of(entry):
    count = ctypes.c_int64()
    ctypes.CDLL("libcuda.so.1").stand_in_count(entry.encode(), ctypes.byref(count))
    return count.value


@pytest.fixture
def doubled():
    x = ct.vector("x")
    return on_gpu([x], 2 * x)


@pytest.fixture
def other_stream():
    """The driver, and a stream that stands for another library's."""
    ct.Array(0, device="cuda")
    driver = ctypes.CDLL("libcuda.so.1")
    context, stream = ctypes.c_void_p(), ctypes.c_void_p()
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxPushCurrent_v2(context) == 0
    assert driver.cuStreamCreate(ctypes.byref(stream), 1) == 0
    yield driver, stream
    assert driver.cuCtxPopCurrent_v2(ctypes.byref(context)) == 0


def fields_of(capsule):
    """A DLTensor as words: data, device, rank and type, shape, strides and offset."""
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return (ctypes.c_uint64 * 6).from_address(pointer(capsule, b"dltensor"))


class Foreign:
    """Another library's view of an array on the GPU."""

    def __init__(self, array, view=lambda a: a, before_export=lambda stream: None):
        self.array, self.view, self.before_export = array, view, before_export
        self.address = fields_of(capsule := array.__dlpack__())[0]
        del capsule

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream):
        self.before_export(stream)
        whole = np.empty(self.array.shape)
        part = self.view(whole)
        capsule = part.__dlpack__()
        fields_of(capsule)[:2] = self.address + part.ctypes.data - whole.ctypes.data, 2
        return capsule


def test_arrays_move_between_devices():
    x = ct.Array(VALUES, device="cuda")
    assert (x.device, x.shape, x.dtype, len(x)) == ("cuda:0", (6,), "float64", 6)
    assert repr(x).endswith("dtype=float64, device=cuda:0)")
    for copy in (x.astype("float32"), ct.Array(x, "bfloat16"), pickle.loads(pickle.dumps(x))):
        assert copy.device == "cuda:0"
        assert_array_equal(copy.numpy(), VALUES)
    assert x.to("cpu").device == "cpu"
    assert_array_equal(x.to("cpu").to("cuda"), VALUES)
    assert (float(ct.Array(2.5, device="cuda")), int(ct.Array(3, device="cuda"))) == (2.5, 3)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(x, copy=False)
    with pytest.raises(ct.DeviceError, match="no device 'cuda:99': the driver finds"):
        x.to("cuda:99")


def test_arrays_on_a_gpu_serve_wherever_arrays_do():
    given = ct.Array(VALUES, device="cuda")
    x = ct.vector("x")
    f = ct.function([x], x + ct.constant(given) + ct.shared(given), device="cpu")
    assert_array_equal(f(given), 3 * VALUES)
    out = ct.Array(np.zeros(6), device="cuda")
    assert f(VALUES, out=out) is out
    assert_array_equal(out, 3 * VALUES)


@pytest.mark.parametrize("chosen", ["compile", "interpret", "check"])
def test_every_mode_takes_and_gives_arrays_on_the_device(chosen):
    x = ct.vector("x")
    total = ct.shared(np.zeros(()))
    table = np.arange(5000.0)
    outputs = [ct.sum(ct.exp(x)), ct.unique_values(x // 2), table[::-1] * x[0]]
    f = on_gpu([x], outputs, updates={total: total + x[0]}, mode=chosen)
    assert f.device == "cuda:0"
    narrow = ct.Array(VALUES, "float32", "cuda")
    for calls, given in enumerate([VALUES, list(VALUES), narrow, narrow.astype("float64")], 1):
        results = f(given)
        assert [r.device for r in results] == ["cuda:0"] * 3
        assert_allclose(results[0], np.exp(VALUES).sum(), rtol=1e-13)
        assert_array_equal(results[1], [0, 1, 2, 3])
        assert_array_equal(results[2], table[::-1])
        assert total.get_value() == calls


def test_out_may_be_anywhere(doubled):
    host, strided = np.zeros(6), np.zeros(12)[::2]
    x, separate = (ct.Array(VALUES, device="cuda") for _ in range(2))
    foreign = Foreign(ct.Array(np.zeros(6), device="cuda"))
    for out in (host, strided, separate, ct.Array(host), foreign, x):
        assert doubled(x, out=out) is out
        assert_array_equal(foreign.array if out is foreign else out, 2 * VALUES)
    with pytest.raises(ct.ShapeError, match="out="):
        doubled(VALUES[:5], out=separate)
    with pytest.raises(ct.DTypeError, match="dense"):
        doubled(VALUES[:3], out=Foreign(separate, lambda a: a[::2]))


def test_shared_values_stay_coherent(tmp_path):
    w = ct.shared(np.zeros(3), name="w")
    add_on_gpu = on_gpu([], w + 0, updates={w: w + 1})
    double_on_cpu = ct.function([], w + 0, updates={w: 2 * w}, device="cpu")
    seen = [np.asarray(f())[0] for f in (add_on_gpu, double_on_cpu) * 2]
    assert seen == [0, 1, 2, 3]
    w.set_value([10, 20, 30])
    add_on_gpu()
    saved = io.BytesIO()
    add_on_gpu.save(saved)
    assert_array_equal(ct.load(io.BytesIO(saved.getvalue()), device="cuda")(), [11, 21, 31])
    add_on_gpu()
    add_on_gpu.emit(tmp_path)
    assert hex(np.float64(32).view(np.uint64)) in (tmp_path / "model.c").read_text()
    w.set_value(ct.Array([4.0, 5.0, 6.0], device="cuda"))
    assert_array_equal(double_on_cpu(), [4, 5, 6])
    assert_array_equal(add_on_gpu(), [8, 10, 12])
    assert_array_equal(w.get_value(), [9, 11, 13])


def test_a_failed_call_names_the_line_and_changes_nothing():
    w = ct.shared(VALUES)
    i = ct.scalar("i", "int64")
    f = on_gpu([i], w[i], updates={w: w + 1})
    for calls in range(3):  # Directly, captured and replayed.
        with pytest.raises(ct.IndexError, match=r"test_gpu\.py:\d+.* 6"):
            f(6)
        assert float(f(0)) == 1 + calls
    assert_array_equal(w.get_value(), VALUES + 3)


@on_stand_in
def test_a_call_waits_only_for_its_checks():
    w = ct.shared(VALUES)
    i = ct.scalar("i", "int64")
    f = on_gpu([i], w[i], updates={w: w / ct.sum(w)})
    index = ct.Array(np.int64(0), device="cuda")
    f.compile()(index)
    before = calls_of("cuStreamSynchronize")
    for _ in range(4):  # Directly, captured and replayed.
        last = f(index)
    assert calls_of("cuStreamSynchronize") == before
    assert_allclose(last, 1 / 21)


@on_stand_in
def test_training_stays_on_the_device_and_is_replayed():
    w = ct.shared(np.zeros(600))
    x = ct.tensor("x", (600,))
    cost = ct.sum((w - x) ** 2)
    step = on_gpu([x], cost, updates={w: w - ct.grad(cost, w) / (4 + 0 * ct.max(x))})
    ones = ct.Array(np.ones(600), device="cuda")
    for _ in range(6):
        last = step(ones)
    quiet = ["cuMemcpyHtoDAsync_v2", "cuMemcpyDtoHAsync_v2", "cuMemAlloc_v2", "cuLaunchKernel"]
    entries = [*quiet, "cuStreamSynchronize", "cuGraphLaunch"]
    before = [calls_of(entry) for entry in entries]
    for _ in range(4):
        last = step(ones)
    assert [calls_of(e) - b for e, b in zip(entries, before, strict=True)] == [0] * 5 + [4]
    assert float(last) == 600 / 4**9


@pytest.mark.threads
def test_threads_share_a_function_and_its_state():
    count = ct.shared(np.int64(0))
    x = ct.vector("x")
    f = on_gpu([x], [count + 0, ct.sum(x) * x], updates={count: count + 1})

    def call(n):
        ticket, scaled = f(np.ones(n % 5 + 1))
        assert_array_equal(scaled, np.full(n % 5 + 1, n % 5 + 1))
        return int(ticket)

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(call, range(200))) == list(range(200))


@on_stand_in
def test_two_devices():
    w = ct.shared(np.zeros(6))
    x = ct.vector("x")
    first, second = (on_gpu([x], w + x, updates={w: w + x}, device=f"cuda:{n}") for n in (0, 1))
    result = second(first(VALUES))
    assert result.device == "cuda:1"
    assert_array_equal(first(result), 4 * VALUES)


@on_stand_in
def test_running_out_of_memory_is_survived(doubled, monkeypatch):
    large = np.ones(1 << 20)
    with monkeypatch.context() as patch:
        patch.setenv("STAND_IN_MEMORY", str(large.nbytes))
        with pytest.raises(ct.DeviceError, match=r"cuda:0 is out of memory.*smaller batches"):
            doubled(large)
    assert_array_equal(doubled(VALUES), 2 * VALUES)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.filterwarnings("ignore:.*fork.*:RuntimeWarning")
def test_a_forked_child_is_told_what_to_do(doubled):
    held = [doubled(VALUES)]
    child = os.fork()
    if child == 0:
        status = 1
        try:
            doubled(VALUES)
        except ct.DeviceError as error:
            held.clear()
            status = int("spawn" not in str(error))
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert_array_equal(held[0], 2 * VALUES)


def test_a_consumer_waits_for_the_result_and_keeps_it(doubled, other_stream):
    driver, stream = other_stream
    result = doubled(ct.Array(VALUES + 1, device="cuda"))
    assert result.__dlpack_device__() == (2, 0)
    capsule = result.__dlpack__(stream=stream.value)
    del result
    address, device = fields_of(capsule)[:2]
    assert device == 2
    for _ in range(2):
        seen = np.zeros(6)
        copy = (ctypes.c_void_p(seen.ctypes.data), ctypes.c_uint64(address), ctypes.c_size_t(48))
        assert driver.cuMemcpyDtoHAsync_v2(*copy, stream) == driver.cuStreamSynchronize(stream) == 0
        assert_array_equal(seen, 2 * VALUES + 2)
        doubled(-VALUES).numpy()


def test_a_producer_is_given_our_stream_and_may_write_again_after_the_call(doubled, other_stream):
    driver, stream = other_stream

    def write(values):
        copy = (ctypes.c_uint64(foreign.address), ctypes.c_void_p(values.ctypes.data))
        assert driver.cuMemcpyHtoDAsync_v2(*copy, ctypes.c_size_t(48), stream) == 0

    def order_after_write(ours):
        event = ctypes.c_void_p()
        assert driver.cuEventCreate(ctypes.byref(event), 2) == 0
        assert driver.cuEventRecord(event, stream) == 0
        assert driver.cuStreamWaitEvent(ctypes.c_void_p(ours), event, 0) == 0

    foreign = Foreign(ct.Array(np.zeros(6), device="cuda"), before_export=order_after_write)
    doubled.compile()
    write(VALUES)
    result = doubled(foreign)
    write(later := -VALUES)
    assert driver.cuStreamSynchronize(stream) == 0
    assert_array_equal(result, 2 * VALUES)
    assert_array_equal(foreign.array, later)


@pytest.mark.parametrize("part", [np.s_[1:], np.s_[::-3], np.s_[5:5]])
def test_views_from_other_libraries(doubled, part):
    values = np.arange(3000.0)
    foreign = Foreign(ct.Array(values, device="cuda"), lambda a: a[part])
    assert_array_equal(doubled(foreign), 2 * values[part])


def test_dlpack_copies_only_when_it_may():
    x = ct.Array(VALUES, device="cuda")
    assert_array_equal(np.from_dlpack(x, device="cpu"), VALUES)
    with pytest.raises(BufferError):
        np.from_dlpack(x, device="cpu", copy=False)
    capsules = [x.__dlpack__(), x.__dlpack__(stream=-1), x.__dlpack__(copy=True)]
    first, again, copied = (fields_of(capsule)[0] for capsule in capsules)
    assert first == again != copied


@pytest.mark.skipif("not config.getoption('hardware')", reason="needs a real GPU")
def test_pytorch_shares_memory_both_ways(doubled):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.arange(1 << 22, device="cuda", dtype=torch.float64).sin()
        assert torch.equal(torch.from_dlpack(doubled(x)), 2 * x)


def test_options_reach_the_source_the_report_and_a_pickle():
    x = ct.tensor("x", ("n", 300), "float32")
    f = on_gpu([x], ct.softmax(x), tf32=True, workspace_limit=5)
    assert "__global__" in f.source() and "ct_run" in f.source()
    assert f.report.kernels >= 1 and f.report.workspace_bytes(n=3) >= 0
    again = pickle.loads(pickle.dumps(f))
    assert again.device == "cuda:0" and again.report.cache_hit


@on_stand_in
def test_a_cache_filled_ahead_serves_that_gpu_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("CROTON_CACHE_DIR", str(tmp_path))
    x = ct.vector("x")

    def hits(**options):
        return on_gpu([x], x + 1, **options).report.cache_hit

    ahead = ct.function([x], x + 1, device="cpu").compile(arch="sm_90")
    assert not ahead.report.cache_hit
    del ahead
    assert hits() and hits(mode="check")
    assert not hits(device="cuda:1") and not hits(deterministic=True)
    monkeypatch.setenv("STAND_IN_NVRTC_MINOR", "1")
    assert not hits() and hits()


@on_stand_in
def test_a_driver_without_a_gpu_says_so():
    script = """
        try:
            ct.Array([1.0], device="cuda")
        except ct.DeviceError as error:
            print(error)
    """
    assert "finds no GPU: check nvidia-smi" in devices.run_python(script, STAND_IN_DEVICES=0)


@on_stand_in
def test_libraries_newer_than_the_driver_are_passed_over():
    command = "from croton import _core; _core.run_command(['doctor'])"
    for version, is_used in ((13000, True), (12080, False)):
        report = devices.run_python(command, STAND_IN_CUDA=version)
        assert ("libcublas.so.13" in report, "libnvrtc.so.13" in report) == (is_used, is_used)


def test_the_command(tmp_path, doubled):
    doubled.save(tmp_path / "f.croton")
    np.save(tmp_path / "x.npy", VALUES)
    command = "from croton import _core; sys.exit(_core.run_command(sys.argv[1:]))"
    files = (tmp_path / "f.croton", "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npy")
    devices.run_python(command, "run", *files, "--device", "cuda")
    assert_array_equal(np.load(tmp_path / "y.npy"), 2 * VALUES)
    devices.run_python(command, "emit", files[0], "--target", "cuda", "-o", tmp_path)
    assert "__global__" in (tmp_path / "model.cu").read_text()
    report = devices.run_python(command, "doctor")
    for line in ("CUDA driver: for CUDA", "cuda:0: ", "NVRTC: NVRTC", "cuBLAS: ", "cuDNN: "):
        assert f"\n{line}" in report


def test_a_profile_times_each_kernel_and_changes_nothing():
    x, w = ct.matrix("x"), ct.shared(np.ones((200, 200)))
    profile = on_gpu([x], ct.sum(ct.tanh(x @ w)), updates={w: 2 * w}).profile(np.ones((100, 200)))
    (product,) = (kernel for kernel in profile.kernels if kernel.name.startswith("contract"))
    assert (product.runs, product.flops) == (1, 2 * 100 * 200 * 200)
    assert all(kernel.seconds > 0 for kernel in profile.kernels)
    assert_array_equal(w.get_value(), 1)
