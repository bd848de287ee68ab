"""Times Croton's emitted C beside CasADi's, built in the same way and called from C."""

import argparse
import shlex
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import casadi
import numpy as np
from emitted_programs import PROGRAMS, Program
from markdown_table import figure, mean_ratio, print_table, ratio
from racing import TURNS

import croton as ct


def emit_with_casadi(program: Program, folder: Path) -> None:
    m = SimpleNamespace(stack=casadi.vcat, constant=casadi.DM, tanh=casadi.tanh)
    # Its better kind of graph for each: matrices, or scalars with common subexpressions merged.
    x: Any = (casadi.MX if program.has_matrices else casadi.SX).sym("x", program.inputs)
    y = program.compute(m, x)
    if program.derivative == "jacobian":
        y = casadi.jacobian(y, x).T  # CasADi stores by column.
    elif program.derivative == "hessian":
        y = casadi.hessian(casadi.sumsqr(y), x)[0]
    function = casadi.Function("job", [x], [casadi.densify(y)], {"cse": not program.has_matrices})
    generator = casadi.CodeGenerator("job.c", {"with_header": True})
    generator.add(function)
    generator.generate(f"{folder}/")


def emit_with_croton(program: Program, folder: Path) -> None:
    x = ct.tensor("x", (program.inputs,), "float64")
    y = program.compute(ct, x)
    if program.derivative == "jacobian":
        y = ct.jacobian(y, x)
    elif program.derivative == "hessian":
        y = ct.hessian(ct.sum(y * y), x)
    ct.function([x], y).emit(folder, name="job")


def build(program: Program, folder: Path, compiler: list[str], *defines: str) -> float:
    """Links the emitted code with the driver, and gives the seconds that it took to compile."""
    start = time.perf_counter()
    subprocess.run([*compiler, "-c", "job.c"], cwd=folder, check=True)
    seconds = time.perf_counter() - start
    sizes = f"-DINPUTS={program.inputs}", f"-DOUTPUTS={program.outputs}"
    driver = Path(__file__).resolve().with_name("emitted_driver.c")
    link = [*compiler, *defines, *sizes, "-I.", str(driver), "job.o", "-lm", "-o", "driver"]
    subprocess.run(link, cwd=folder, check=True)
    return seconds


def run_driver(folder: Path) -> tuple[float, list[float]]:
    nanoseconds, *results = map(float, subprocess.check_output([folder / "driver"]).split())
    return nanoseconds, results


def measure(program: Program, compiler: list[str]) -> tuple[list[str], float]:
    """The table's cells, and CasADi's time over Croton's."""
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        theirs, ours = Path(first), Path(second)
        emit_with_casadi(program, theirs)
        emit_with_croton(program, ours)
        seconds = build(program, theirs, compiler, "-DCASADI"), build(program, ours, compiler)
        np.testing.assert_allclose(run_driver(ours)[1], run_driver(theirs)[1], 1e-9, 1e-12)
        turns = [(run_driver(theirs)[0], run_driver(ours)[0]) for _ in range(TURNS)]
    their_time, our_time = map(statistics.median, zip(*turns, strict=True))
    speedup = their_time / our_time
    compiling = " / ".join(figure(value, 2) for value in seconds)
    return [figure(their_time), figure(our_time), ratio(speedup), compiling], speedup


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PROGRAMS, default=list(PROGRAMS))
    parser.add_argument(
        "--compiler", type=shlex.split, default="gcc -O2 -march=native", help="with its flags"
    )
    options = parser.parse_args()
    rows = {name: measure(PROGRAMS[name], options.compiler) for name in options.only}
    mean = mean_ratio(speedup for _, speedup in rows.values())
    print_table(
        ["Program", "CasADi ns", "Croton ns", "Ratio", "Seconds to compile, CasADi / Croton"],
        [*([name, *row[0]] for name, row in rows.items()), ["Geometric mean", "", "", mean, ""]],
    )


if __name__ == "__main__":
    main()
