"""Products of bytes and of bfloat16, on each narrow matrix unit."""

import functools
import operator
import re

import devices
import numpy as np
import pytest
from emitted import COMPILERS, FIXTURES, STRICT, driver_results, run, write_driver
from narrow_products import Case, masked_case, random_case

import croton as ct

MODELS = ["-include", FIXTURES / "modelled_units.h"]
# With models of their instructions, the rows for x86 run on any machine.
UNITS = {
    "AMX": ["-DCT_LANES=16", "-DCT_AMX", *MODELS],
    "AVX-512 VNNI": ["-DCT_LANES=16", "-D__AVX512VNNI__", *MODELS],
    "AVX-512 BF16": ["-DCT_LANES=16", "-D__AVX512BF16__", "-D__AVX512BW__", *MODELS],
    "AVX-VNNI": ["-DCT_LANES=8", "-D__AVXVNNI__", *MODELS],
    "Other vectors": ["-DCT_LANES=4"],
    "Portable C": ["-DCT_LANES=1"],
}


def several(kind, seeds, **options):
    return functools.reduce(operator.add, (random_case(seed, kind, **options) for seed in seeds))


@pytest.mark.parametrize("kind", ["bytes", "halves"])
@pytest.mark.parametrize("seed", range(0, 72, 3))
def test_compiled_products(seed, kind):
    case = several(kind, range(seed, seed + 3))
    case.check(case.function()(*case.arguments))


@pytest.mark.parametrize("lanes", [1, 4, 8, 16])
def test_other_widths(lanes, monkeypatch):
    monkeypatch.setenv("CROTON_LANES", str(lanes))
    seeds = range(100 * lanes, 100 * lanes + 9)
    case = several("bytes", seeds) + several("halves", seeds[::3]) + masked_case()
    case.check(case.function()(*case.arguments))


@pytest.mark.parametrize("unit", UNITS)
def test_emitted_products_on_each_unit(unit, tmp_path):
    first = 1000 + 9 * list(UNITS).index(unit)
    seeds = range(first, first + 9)
    case = several("bytes", seeds) + several("halves", seeds[::2]) + masked_case()
    write_driver(tmp_path, case.function(), case.arguments, case.expected)
    results = driver_results(tmp_path, "sanitized", 2 * case.expected, *UNITS[unit])
    (case + case).check(results)


@pytest.mark.parametrize("compiler", ["gcc", "tcc", "g++", "sanitized"])
def test_small_code(compiler, tmp_path):
    first = 2000 + 9 * list(COMPILERS).index(compiler)
    case = several("bytes", range(first, first + 9), fixed_sizes=True)
    write_driver(tmp_path, case.function(), case.arguments, case.expected, small=True)
    (case + case).check(driver_results(tmp_path, compiler, 2 * case.expected))


def results_in(folder, case):
    stored = np.frombuffer((folder / "out.bin").read_bytes(), "int32")
    parts = np.split(stored, np.cumsum([each.size for each in case.expected]))
    return [part.reshape(each.shape) for part, each in zip(parts, case.expected, strict=False)]


def test_on_an_emulated_cortex_m4(tmp_path):
    case = several("bytes", range(3000, 3009), fixed_sizes=True)
    write_driver(tmp_path, case.function(), case.arguments, case.expected, small=True)
    processor = ["-mcpu=cortex-m4", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
    link = [FIXTURES / "cortex_m.c", "--specs=rdimon.specs", "-Wl,--section-start=.vectors=0"]
    run(["arm-none-eabi-gcc", *STRICT, "-O1", *processor, "main.c", "model.c", *link], tmp_path)
    assert "smlad" in run(["arm-none-eabi-objdump", "-d", "a.out"], tmp_path)
    board = ["-M", "mps2-an386", "-display", "none", "-semihosting"]
    run(["qemu-system-arm", *board, "-kernel", "a.out"], tmp_path)
    case.check(results_in(tmp_path, case))


def test_on_emulated_neon_dot_products(tmp_path):
    case = several("bytes", range(4000, 4009))
    write_driver(tmp_path, case.function(), case.arguments, case.expected)
    options = ["--target=aarch64-linux-gnu", "-march=armv8.2-a+dotprod", "-fuse-ld=lld-19"]
    run([*COMPILERS["clang"], *options, "-static", "main.c", "model.c", "-lm"], tmp_path)
    run([*COMPILERS["clang"], *options[:2], "-S", "model.c"], tmp_path)
    assert "sdot" in (tmp_path / "model.s").read_text()
    run(["qemu-aarch64", "-cpu", "max", "a.out"], tmp_path)
    case.check(results_in(tmp_path, case))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    ("options", "instructions"),
    [
        (["-march=sapphirerapids", "-DCT_AMX"], {"tdpbusd", "tdpbf16ps", "ldtilecfg"}),
        (["-march=cooperlake"], {"vpdpbusd", "vdpbf16ps"}),
        (["-march=skylake-avx512"], {"vpmaddubsw", "vpmaddwd"}),
        (["-march=alderlake"], {"vpdpbusd"}),
    ],
)
def test_the_real_instructions_assemble(compiler, options, instructions, tmp_path):
    x, w = ct.tensor("x", ("n", 64), "float32"), ct.shared(np.ones((64, 64), "float32"))
    sums = ct.astype(ct.astype(x, "uint8"), "int32") @ ct.astype(ct.astype(w, "int8"), "int32")
    ct.function([x], [sums, ct.nn.autocast(x @ w, "bfloat16")]).emit(tmp_path)
    run([*COMPILERS[compiler], *options, "-O1", "-c", "model.c"], tmp_path)
    assert instructions <= set(re.findall(r"\w+", run(["objdump", "-d", "model.o"], tmp_path)))


@pytest.mark.parametrize("depth", [4, 700, 33000])
def test_the_largest_terms_do_not_saturate(depth):
    x = ct.tensor("x", (9, depth), "uint8")
    weights = np.tile(np.array([-128, 127], "int8"), (depth, 20))
    f = ct.function([x], ct.astype(x, "int32") @ ct.astype(ct.constant(weights), "int32"))
    for value in (128, 129, 255):
        rows = np.full((9, depth), value, "uint8")
        rows[:4] = 0
        Case([], [], [], [rows.astype("int32") @ weights.astype("int32")]).check([f(rows)])


def test_bfloat16_weights_stay_whole_in_their_panels(rng):
    w = ct.shared(rng.normal(size=(131, 70)), dtype="bfloat16")
    before = ct.function([], ct.astype(w, "float32"), mode="interpret")()
    x = ct.tensor("x", ("n", 131), "float32")
    f = ct.function([x], ct.astype(ct.astype(x, "bfloat16") @ w, "float32"))
    for rows in (131, 1):
        np.testing.assert_array_equal(f(np.eye(131, dtype="float32")[:rows]), before[:rows])
    np.testing.assert_array_equal(ct.function([], ct.astype(w, "float32"))(), before)


BITS = """
import hashlib, numpy as np, croton as ct
rng = np.random.default_rng(0)
x, w = ct.tensor("x", (None, 900), "float32"), ct.shared(rng.normal(size=(900, 300)).astype("f"))
f = ct.function([x], ct.nn.autocast([x @ w, x.T @ x], "bfloat16"))
results = f(rng.normal(size=(230, 900)).astype("f"))
print(hashlib.sha256(b"".join(y.tobytes() for y in results)).hexdigest())
"""


def test_the_bits_do_not_depend_on_the_threads():
    assert len({devices.run_python(BITS, CROTON_THREADS=str(n)) for n in (1, 2, 7)}) == 1
