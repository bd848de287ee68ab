"""Building emitted code, and calling it from a C driver that allocates exactly what it is told."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import croton as ct

FIXTURES = Path(__file__).parents[1] / "emit"
WARNINGS = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
STRICT = ["-std=c99", *WARNINGS]
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
COMPILERS = {
    "gcc": ["gcc", *STRICT, "-O2", "-march=native"],
    "clang": ["clang-19", *STRICT, "-O1"],
    "tcc": ["tcc", *STRICT],
    "g++": ["g++", "-x", "c++", "-std=c++11", *WARNINGS],
    "clang++": ["clang++-19", "-x", "c++", "-std=c++20", *WARNINGS],
    "sanitized": ["gcc", *STRICT, *SANITIZERS],
}

DRIVER = """
#include <stdio.h>
#include <stdlib.h>
#include "model.h"
static void *held[256];
static int count;
static void *room(size_t bytes) { return held[count++] = malloc(bytes); }
int main(void) {
  FILE *in = fopen("in.bin", "rb"), *out = fopen("out.bin", "wb");
  const size_t bytes = model_workspace_bytes(%(sizes)s);
  char *workspace = bytes ? (char *)room(bytes + 1) + 1 : NULL;
  for (size_t i = 0; i < bytes; ++i) workspace[i] = -1;
  %(body)s
  while (count > 0) free(held[--count]);
  return fclose(in) || fclose(out);
}
"""


def run(command, folder, status=0):
    """The command's output. A missing program skips the test."""
    command = [str(word) for word in command]
    if "/" not in command[0] and shutil.which(command[0]) is None:
        pytest.skip(f"needs {command[0]}")
    done = subprocess.run(
        command, cwd=folder, text=True, capture_output=True, timeout=120, check=False
    )
    assert done.returncode == status, f"{' '.join(command)}\n{done.stdout}{done.stderr[:3000]}"
    return done.stdout + done.stderr


def build_and_run(folder, *arguments, compiler="gcc", status=0):
    run([*COMPILERS[compiler], "-I.", *arguments, "-lm", "-o", "main"], folder)
    return run(["./main"], folder, status)


def run_statements(folder, statements, names=("model",), compiler="sanitized"):
    """Runs C statements in a main that is linked with the emitted functions."""
    headers = ["<assert.h>", "<stdio.h>", "<stdlib.h>", *(f'"{name}.h"' for name in names)]
    includes = "".join(f"#include {header}\n" for header in headers)
    (folder / "main.c").write_text(f"{includes}int main(void) {{\n{statements}\nreturn 0;\n}}\n")
    return build_and_run(folder, "main.c", *(f"{name}.c" for name in names), compiler=compiler)


def c_type(dtype):
    names = {"float32": "float", "float64": "double", "float16": "uint16_t", "bool": "uint8_t"}
    return names.get(dtype.name, f"{dtype.name}_t")


def sizes_of(inputs, arguments):
    """The run-time sizes in order of appearance, for inputs whose sizes are numbers or names."""
    sizes = {}
    for x, argument in zip(inputs, arguments, strict=True):
        for size, value in zip(x.shape, argument.shape, strict=True):
            if not isinstance(size, int):
                sizes.setdefault(str(size), str(value))
    return list(sizes.values())


def write_driver(folder, f, arguments, like, **options):
    """Emits `f`, with a main that calls it twice and stores results like those in `like`."""
    f.emit(folder, **options)
    header = (folder / "model.h").read_text()
    sizes = sizes_of(f.inputs, arguments)
    listed = ", ".join(sizes)
    lines, passed, stores = [], [], []

    def allocate(name, ctype, count):
        lines.append(f"{ctype} *{name} = ({ctype} *)room({count} * sizeof({ctype}));")
        passed.append(name)

    for i, argument in enumerate(arguments):
        allocate(f"in{i}", c_type(argument.dtype), argument.size)
        lines.append(f"if (fread(in{i}, 1, {argument.nbytes}, in) != {argument.nbytes}) return 9;")
    if "model_state" in header:
        allocate("state", "model_state", 1)
        lines.append("model_state_init(state);")
    for i, result in enumerate(like):
        count = str(result.size)
        if f"out{i}_shape" in header:
            allocate(f"out{i}", c_type(result.dtype), f"model_out{i}_capacity({listed})")
            allocate(f"shape{i}", "int64_t", result.ndim)
            count = " * ".join(f"(size_t)shape{i}[{axis}]" for axis in range(result.ndim))
        else:
            allocate(f"out{i}", c_type(result.dtype), count)
        stores.append(f"fwrite(out{i}, sizeof *out{i}, {count}, out);")
    call = [f"if (model({', '.join([*passed, *sizes, 'workspace'])})) return 8;", *stores]
    lines += call * 2
    for member in re.findall(r"^  \w+ (\w+)\[\d+\]; /\* (?!.*[\[ ]0[,\]])", header, re.MULTILINE):
        lines.append(f"fwrite(state->{member}, sizeof state->{member}, 1, out);")
    (folder / "main.c").write_text(DRIVER % {"sizes": listed, "body": "\n  ".join(lines)})
    (folder / "in.bin").write_bytes(b"".join(argument.tobytes() for argument in arguments))


def driver_results(folder, compiler, like, *flags):
    """What the driver stored, cut into arrays like those in `like`."""
    build_and_run(folder, *flags, "main.c", "model.c", compiler=compiler)
    stored = (folder / "out.bin").read_bytes()
    assert len(stored) == sum(array.nbytes for array in like)
    ends = np.cumsum([array.nbytes for array in like])
    return [
        np.frombuffer(stored[end - array.nbytes : end], array.dtype).reshape(array.shape)
        for array, end in zip(like, ends, strict=True)
    ]


def check_saved_and_emitted(folder, f, arguments, compiler="sanitized", tolerance=1e-10):
    """Saves and loads `f`, and compares two calls of that, interpreted, with its emitted C."""
    f.save(folder / "f.croton")
    loaded = ct.load(folder / "f.croton", mode="interpret")
    expected = [*loaded(*arguments), *loaded(*arguments)]
    write_driver(folder, f, arguments, expected[: len(expected) // 2])
    expected += [value.get_value() for value in loaded.shared]
    for got, want in zip(driver_results(folder, compiler, expected), expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)
