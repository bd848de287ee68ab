"""Compiling and emitting for a GPU that is not here."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import devices
import numpy as np
import pytest
from folders import ROOT
from workloads import WORKLOADS

import croton as ct

NVCC = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
needs_toolkit = pytest.mark.skipif(not NVCC, reason="the CUDA toolkit is not installed")
needs_stand_ins = pytest.mark.skipif(not devices.STAND_INS, reason="the stand-ins are not built")
# nvcc goes with the system's GCC, and refuses a newer one that an environment may put first.
REAL = {"LD_LIBRARY_PATH": devices.PLAIN_LIBRARY_PATH, "PATH": f"{os.defpath}:{os.environ['PATH']}"}


def run(*command, folder):
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, env=devices.environment(**REAL)
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def stateful():
    """State, constant data, libraries, a loop, a check and a shape that depends on data."""
    rng = np.random.default_rng(0)
    x, labels = ct.tensor("x", ("n", 2, 6, 6), "float32"), ct.tensor("context", ("n",), "int64")
    filters = ct.shared(rng.normal(size=(3, 2, 3, 3)).astype("f"), name="filters")
    dense = ct.shared(rng.normal(size=(48, 40)).astype("f") / 9)
    steps = ct.shared(np.zeros(2, "int32"))
    loss = ct.mean(ct.cross_entropy(ct.reshape(ct.conv(x, filters), (-1, 48)) @ dense, labels))
    halved = ct.while_loop(lambda v: ct.max(v) > 0.1, lambda v: v / 2, x, max_steps=20)
    outputs = [loss, ct.unique_values(labels), halved.astype("float16")]
    updates = {filters: filters - ct.grad(loss, filters), steps: steps + 1}
    f = ct.function([x, labels], outputs, updates, mode="interpret")
    return f, [rng.normal(size=(5, 2, 6, 6)).astype("f"), np.array([3, 39, 3, 0, 7])]


def test_devices_and_options_are_checked_without_a_gpu(tmp_path):
    x = ct.vector("x")
    for name in ("gpu", "cuda:", "cuda:-1", "cuda:0 ", "cuda:99999999999"):
        with pytest.raises(ct.DeviceError, match=r"test_gpu_ahead\.py.*there is no device"):
            ct.function([x], x, device=name)
    with pytest.raises(ct.Error, match="workspace_limit"):
        ct.function([x], x, device="cuda", workspace_limit=-1)
    f = ct.function([x], x + 1, device="cuda:3")
    assert f.device == "cuda:3" and "__global__" in f.source()
    for arch in ("90", "sm_", "sm_090", "compute_90", "sm_90 -G"):
        with pytest.raises(ct.DeviceError, match="no architecture"):
            f.compile(arch=arch)
    with pytest.raises(ct.Error, match="'norm' is taken in CUDA"):
        f.emit(tmp_path, "norm", target="cuda")
    with pytest.raises(ct.Error, match="`parallel` is only for"):
        f.emit(tmp_path, target="cuda", parallel=True)


def test_a_missing_driver_says_what_to_do():
    script = """
        x = ct.vector("x")
        try:
            ct.function([x], x + 1, device="cuda")([1.0])
        except ct.DeviceError as error:
            print(error)
    """
    said = devices.run_python(script, CUDA_VISIBLE_DEVICES="", **REAL)
    assert re.search(r'(install NVIDIA\'s driver|nvidia-smi).*use device="cpu"', said)


@needs_stand_ins
def test_a_filled_cache_needs_no_nvrtc(tmp_path):
    script = """
        x = ct.vector("x")
        f = ct.function([x], x + 1, device="cuda")
        try:
            print(f.compile(arch="sm_90").report.cache_hit, f([1.0]).numpy())
        except ct.DeviceError as error:
            print(error)
    """
    # A library of that name which lacks NVRTC's functions hides any that is installed.
    driver = next(library for library in devices.STAND_INS if library.name == "libcuda.so.1")
    (tmp_path / "libnvrtc.so.13").symlink_to(driver)
    present = devices.library_path()
    absent = f"{tmp_path}:{present}"
    said = [
        devices.run_python(script, CROTON_CACHE_DIR=tmp_path / "cache", LD_LIBRARY_PATH=path)
        for path in (absent, present, absent)
    ]
    assert "install the CUDA toolkit" in said[0]
    assert said[1:] == ["False [2.]", "True [2.]"]


@needs_stand_ins
@pytest.mark.parametrize("separate_weights", [False, True])
def test_emitted_cuda_passes_its_self_test_on_the_cpu(tmp_path, separate_weights):
    f, arguments = stateful()
    f.emit(tmp_path, target="cuda", self_test=arguments, separate_weights=separate_weights)
    driver = devices.BUILT / "stand_in" / "libcuda.so.1"
    run(
        *[shutil.which("clang++-19") or "clang++", "-std=c++20", "-w", "-fno-strict-aliasing"],
        *["-ftrivial-auto-var-init=zero", "-DCT_NO_CUBLAS", "-DCT_NO_CUDNN", "-DMODEL_SELF_TEST"],
        *[f"-I{ROOT / 'tests/gpu/stand_in'}", f"-Wl,-rpath,{driver.parent}"],
        *[driver, "-x", "c++", "model.cu"],
        folder=tmp_path,
    )
    assert "self-test passed" in run("./a.out", folder=tmp_path)


@needs_toolkit
@pytest.mark.parametrize("name", WORKLOADS)
def test_workloads_compile_without_spills(name):
    script = """
        from workloads import WORKLOADS
        f = WORKLOADS[sys.argv[1]].function(device="cuda")
        for arch in ("sm_80", "sm_90"):
            print(ct._core.Function_assembler_log(f, arch))
    """
    log = devices.run_python(script, name, **REAL)
    assert "for 'sm_80'" in log and "for 'sm_90'" in log
    assert set(re.findall(r"(\d+) bytes spill", log)) == {"0"}, log


@needs_toolkit
def test_routines_compile_without_spills():
    script = """
        a = ct.tensor("a", (None, 12, 12), "float64")
        x = ct.vector("x")
        results = [*ct.linalg.svd(a), *ct.linalg.eigh(a), ct.linalg.inv(a), ct.linalg.cholesky(a)]
        results += [ct.argsort(x), ct.cumsum(x), ct.grad(ct.sum(ct.cumprod(x)), x)]
        f = ct.function([a, x], results, device="cuda")
        print(ct._core.Function_assembler_log(f, "sm_90"))
    """
    log = devices.run_python(script, **REAL)
    assert set(re.findall(r"(\d+) bytes spill", log)) == {"0"}, log


@needs_toolkit
@pytest.mark.unsanitized("a sanitizer's dlopen ignores the run path by which cuDNN finds its parts")
def test_a_toolkit_that_the_loader_does_not_know_compiles(tmp_path, monkeypatch):
    loader = Path("/lib64/ld-linux-x86-64.so.2")
    if not loader.exists():
        pytest.skip("needs glibc's loader for x86-64")
    monkeypatch.setenv("CUDA_HOME", str(Path(NVCC).resolve().parents[1]))
    monkeypatch.setenv("CROTON_CACHE_DIR", str(tmp_path))
    script = "import croton as ct; x = ct.vector('x'); ct.function([x], -x).compile(arch='sm_90')"
    run(loader, "--inhibit-cache", sys.executable, "-c", script, folder=None)


@needs_toolkit
def test_an_architecture_that_nvrtc_lacks_is_refused():
    script = """
        x = ct.vector("x")
        try:
            ct.function([x], x + 1).compile(arch="sm_11")
        except ct.DeviceError as error:
            print(error)
    """
    assert re.search(
        "cannot compile for sm_11, only for.*sm_90", devices.run_python(script, **REAL)
    )


@needs_toolkit
def test_emitted_workloads_build_and_link_into_one_c_program(tmp_path):
    for name, workload in WORKLOADS.items():
        workload.function().emit(tmp_path, name, target="cuda")
    includes = "".join(f'#include "{name}.h"\n' for name in WORKLOADS)
    needs = " && ".join(
        f"{name}_workspace_bytes() == {name.upper()}_WORKSPACE_BYTES" for name in WORKLOADS
    )
    (tmp_path / "main.c").write_text(
        f"{includes}int main(void) {{ tiny_context context = {{0}};\n"
        f"return !({needs} && tiny(0, 0, 0, 0, &context) == 1\n"
        "&& tiny(0, 0, 0, &context, 0) == 4); }"
    )

    def build(name):
        return run(NVCC, "-arch=sm_80", "-c", f"{name}.cu", folder=tmp_path)

    with ThreadPoolExecutor(2) as pool:
        assert "".join(pool.map(build, WORKLOADS)) == ""
    objects = [f"{name}.o" for name in WORKLOADS]
    run(NVCC, "-arch=sm_80", "main.c", *objects, "-lcublas", "-lcudnn", folder=tmp_path)
    run("./a.out", folder=tmp_path)


@needs_toolkit
def test_the_self_test_builds_as_its_header_says(tmp_path, pytestconfig):
    f, arguments = stateful()
    f.emit(tmp_path, target="cuda", self_test=arguments)
    options = re.search(r"Build with: nvcc (.*)", (tmp_path / "model.h").read_text())[1].split()
    assert options == ["-arch=native", "model.cu", "-lcublas", "-lcudnn"]
    # In a rehearsal the driver is the stand-in, which NVIDIA's runtime cannot use.
    if pytestconfig.getoption("hardware") and not hasattr(
        ctypes.CDLL("libcuda.so.1"), "stand_in_count"
    ):
        run(NVCC, *options, "-DMODEL_SELF_TEST", folder=tmp_path)
        assert "self-test passed" in run("./a.out", folder=tmp_path)
    else:
        assert run(NVCC, "-arch=sm_90", *options[1:], "-DMODEL_SELF_TEST", folder=tmp_path) == ""
