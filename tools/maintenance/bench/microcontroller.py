"""Counts the flash, RAM and instructions of emitted C on QEMU's Cortex-M4F, beside Arm's CMSIS.

The programs are a 512-point spectrum and four int8 models of MLPerf Tiny. Those are published in
the repository github.com/mlcommons/tiny, and are searched for in the given folder. Their results
are checked against LiteRT's reference kernels.

CMSIS is not run: its figures are recorded ones. RAM is the static data and the stack, without the
input and the output. QEMU counts instructions, not cycles.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from markdown_table import mean_ratio, print_table, ratio
from numpy.typing import NDArray

import croton as ct


class Costs(NamedTuple):
    flash: int
    ram: int
    instructions: int


class Job(NamedTuple):
    function: ct.Function
    argument: NDArray[Any]
    expected: NDArray[Any]
    tolerance: float


#: The kernels of CMSIS-NN and CMSIS-DSP, called with no interpreter around them, built by GCC 12
#: and counted as below. A model has the name of its file.
CMSIS = {
    "kws_ref_model": Costs(53_900, 20_660, 7_844_800),
    "pretrainedResnet_quant": Costs(104_900, 56_360, 29_872_520),
    "vww_96_int8": Costs(296_600, 96_124, 24_711_520),
    "ad01_int8": Costs(277_000, 2_128, 579_440),
    "spectrum": Costs(10_800, 4_456, 29_360),
}

DRIVER = Path(__file__).resolve().with_name("microcontroller_driver.c")
START_UP = DRIVER.parents[3] / "tests/emit/cortex_m.c"
PROCESSOR = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
COMPILER = ["arm-none-eabi-gcc", "-O3", *PROCESSOR, "-ffunction-sections", "-fdata-sections", "-I."]
LINKING = [
    "--specs=rdimon.specs",
    "-Wl,--section-start=.vectors=0,--gc-sections,-u,main,-T,keep.ld",
]
KEEP_VECTORS = "SECTIONS { .vectors : { KEEP(*(.vectors)) } } INSERT BEFORE .init;"
BOARD = ["qemu-system-arm", "-M", "mps2-an386", "-display", "none", "-semihosting"]
#: With `-icount shift=0` an instruction takes a nanosecond, and the board's timer runs at 25 MHz.
INSTRUCTIONS_PER_TICK = 40
C_TYPES = {"int8": "int8_t", "float32": "float"}


def model_job(path: Path) -> Job:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    reference = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    reference.allocate_tensors()
    (first,), (last,) = reference.get_input_details(), reference.get_output_details()
    _, zero_point = first["quantization"]
    values = np.random.default_rng(0).normal(zero_point / 2, 20, first["shape"])
    argument = values.clip(-128, 127).astype("int8")
    reference.set_tensor(first["index"], argument)
    reference.invoke()
    return Job(ct.tflite.load(path), argument, reference.get_tensor(last["index"]), tolerance=1)


def spectrum_job(length: int = 512) -> Job:
    signal = np.random.default_rng(0).standard_normal(length).astype("float32")
    expected = np.abs(np.fft.rfft(signal * np.hanning(length + 1)[:-1])) ** 2
    x = ct.tensor("x", (length,), "float32")
    real, imaginary = ct.stft(x, length, center=False)
    function = ct.function([x], (real * real + imaginary * imaginary).ravel())
    return Job(function, signal, expected.astype("float32"), 1e-5 * expected.max())


def arrays_in_c(job: Job) -> str:
    values = ", ".join(map(repr, job.argument.ravel().tolist()))
    return (
        f"{C_TYPES[job.argument.dtype.name]} in[] = {{{values}}};\n"
        f"{C_TYPES[job.expected.dtype.name]} out[{job.expected.size}];\n"
    )


def output_of(command: list[str | Path], folder: Path) -> str:
    return subprocess.check_output(command, cwd=folder, stdin=subprocess.DEVNULL, text=True)


def build(folder: Path, *sources: str) -> NDArray[Any]:
    """Links job.elf, and gives the bytes of its code, its initialised data and its other data."""
    output_of([*COMPILER, DRIVER, START_UP, *sources, *LINKING, "-lm", "-o", "job.elf"], folder)
    sizes = output_of(["arm-none-eabi-size", "job.elf"], folder).splitlines()[1]
    return np.array(sizes.split()[:3], int)


def measure(name: str, job: Job) -> Costs:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        job.function.emit(folder, name="job")
        (folder / "arrays.h").write_text(arrays_in_c(job))
        (folder / "keep.ld").write_text(KEEP_VECTORS)
        driver_alone = build(folder)
        code, data, zeroed = build(folder, "-DJOB", "job.c") - driver_alone
        words = output_of([*BOARD, "-icount", "shift=0", "-kernel", "job.elf"], folder).split()
    status, ticks, stack = map(int, words[:3])
    if status != 0:
        sys.exit(f"{name}: the emitted code failed with status {status}")
    results = np.array(words[3:], float)
    np.testing.assert_allclose(results, job.expected.ravel(), 0, job.tolerance, err_msg=name)
    return Costs(code + data, data + zeroed + stack, INSTRUCTIONS_PER_TICK * ticks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="without it, only the spectrum runs")
    parser.add_argument("--only", nargs="+", choices=CMSIS)
    options = parser.parse_args()
    names = options.only or (list(CMSIS) if options.folder else ["spectrum"])
    files = {}
    for name in (name for name in names if name != "spectrum"):
        found = sorted(options.folder.rglob(f"{name}.tflite")) if options.folder else []
        if not found:
            parser.error(f"give a folder with {name}.tflite, from github.com/mlcommons/tiny")
        files[name] = found[0]

    rows, ratios = [], []
    for name in names:
        costs = measure(name, model_job(files[name]) if name in files else spectrum_job())
        ratios.append([theirs / ours for ours, theirs in zip(costs, CMSIS[name], strict=True)])
        pairs = zip(costs, ratios[-1], strict=True)
        rows.append([name, *(cell for ours, gain in pairs for cell in (f"{ours:,}", ratio(gain)))])
    means = (cell for column in zip(*ratios, strict=True) for cell in ("", mean_ratio(column)))
    columns = ["Program", "Flash bytes", "Ratio", "RAM bytes", "Ratio", "Instructions", "Ratio"]
    print_table(columns, [*rows, ["Geometric mean", *means]])
    print("\nA ratio is CMSIS's recorded figure over Croton's.")
    if not options.folder:
        print("For MLPerf Tiny's models, give a checkout of github.com/mlcommons/tiny.")


if __name__ == "__main__":
    main()
