"""The harness in tools/maintenance/bench, on programs that take little time."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import operators
import pytest
from compare import agree
from comparison_tables import Row
from contest import checked_error, contest_with, outcome_of
from folders import ROOT
from markdown_table import figure, ratio
from microcontroller import Job, measure
from onnx_models import example_inputs
from operator_cases import Attention, Convolution, Factorisation, Product, Spectrum
from processes import Launcher, WorkerError
from racing import Call, Entrant, Figures, Race, race

import croton as ct

pytestmark = pytest.mark.unsanitized("its workers preload a library, and set malloc's options")

BENCH = ROOT / "tools/maintenance/bench"


def run_script(name: str, *arguments: object) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, BENCH / name, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def read_environment() -> Iterator[dict[str, str]]:
    yield dict(os.environ)


def crash() -> Iterator[None]:
    yield os._exit(1)


def hang() -> Iterator[None]:
    yield time.sleep(60)


def sleeper(seconds: float) -> Callable[[], Call]:
    return lambda: lambda: [time.sleep(seconds) or seconds]


def unsupported() -> Callable[[], Call]:
    raise NotImplementedError("no such operation")


@pytest.fixture
def launcher(monkeypatch: pytest.MonkeyPatch) -> Iterator[Launcher]:
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Haswell")
    monkeypatch.syspath_prepend(Path(__file__).parent)
    with Launcher(os.getpid) as started:
        yield started


def test_only_workers_get_the_fair_environment(launcher: Launcher) -> None:
    environment = launcher.run(read_environment)
    assert "OPENBLAS_CORETYPE" not in environment and "MALLOC_TRIM_THRESHOLD_" in environment
    assert "OPENBLAS_CORETYPE" in os.environ


def test_a_launcher_outlives_workers_that_fail(launcher: Launcher) -> None:
    with pytest.raises(WorkerError, match="its process ended"):
        launcher.run(crash)
    with pytest.raises(WorkerError, match=r"no result in 0\.1 s"):
        launcher.run(hang, timeout=0.1)
    assert launcher.run(read_environment)


def test_a_race_goes_on_without_an_entrant_that_cannot_run(launcher: Launcher) -> None:
    entrants = {
        "unable": Entrant(launcher, unsupported),
        "able": Entrant(launcher, partial(sleeper, 0.002)),
    }
    figures, results, failures = race(entrants, seconds=0.02)
    assert failures == {"unable": "NotImplementedError: no such operation"}
    assert results == {"able": [0.002]}
    assert min(figures["able"].cold, figures["able"].warm, figures["able"].call) >= 0.002


def test_eager_pytorch_is_a_peer_for_calls_but_not_for_starts() -> None:
    peers = {"jax": Figures(8, 6, 4, 0), "torch": Figures(1, 1, 3, 0)}
    row = Row(Figures(2, 2, 2, 0), peers, {}, 2, 1, "FMA")
    assert [row.best_ratio(field) for field in ("cold", "warm", "call")] == [4, 3, 1.5]


def test_results_that_differ_do_not_agree() -> None:
    ones = np.ones(3)
    assert agree([ones], [ones + 1e-6])
    for others in ([ones * 1.01], [ones * np.nan], [ones[:1]], [ones, ones]):
        assert not agree([ones], others)


def test_figures_are_rounded_and_losses_are_bold() -> None:
    assert [figure(x) for x in (0.43521, 24.04, 14069.2, None)] == ["0.435", "24.0", "14,069", ""]
    assert [ratio(x) for x in (0.95, 0.999, 3.21, 43.4)] == ["**0.95**", "1.00", "3.2", "43"]


def test_a_comparison_resumes_from_its_folder(tmp_path: Path) -> None:
    pytest.importorskip("torch")
    chart = tmp_path / "chart.svg"
    arguments = ["--only", "tiny", "--peers", "torch", "--seconds", 0.01, "--folder", tmp_path]
    first = run_script("compare.py", *arguments)
    second = run_script("compare.py", *arguments, "--chart", chart)
    assert "Measuring tiny" in first.stderr and "Measuring" not in second.stderr
    assert "| PyTorch |" in first.stdout and ">tiny<" in chart.read_text()
    assert first.stdout.splitlines()[1:] == second.stdout.splitlines()[1:]


def test_a_contest_takes_the_least_time_and_the_least_memory_of_the_peers() -> None:
    figures = {"Croton": Figures(0, 0, 2e-3, 10**6), "lean": Figures(0, 0, 5e-3, 2 * 10**6)}
    figures["fast"] = Figures(0, 0, 3e-3, 9 * 10**6)
    finished = Race(figures, {name: [] for name in figures}, {"unable": "no such operation"})
    outcome = outcome_of("row", finished, reference="lean")
    assert (outcome.fastest_peer(), outcome.cells()) == ("fast", ["2.00", "1.50", "1", "2"])
    with pytest.raises(SystemExit):
        outcome_of("row", finished, reference="unable")


def test_a_wrong_result_ends_a_contest() -> None:
    ones = np.ones(3)
    assert checked_error("row", [0 * ones, ones + 1e-6], [0 * ones, ones]) == pytest.approx(1e-6)
    for wrong in (ones * 1.01, ones * np.nan, ones[:1]):
        with pytest.raises(SystemExit, match="row: "):
            checked_error("row", [ones, wrong], [ones, ones])


def test_each_kind_of_operator_agrees_with_pytorch() -> None:
    pytest.importorskip("torch")
    cases = [
        Product(3, 4, 5),
        Convolution(4, 6, size=8, kernel=3, stride=2, groups=2, gradients=True),
        Attention(8, causal=True, gradients=True),
        Factorisation("qr", 8),
        Spectrum(16, inverse=True, is_alone=True),
    ]
    with contest_with(operators.LOADERS, seconds=0.01) as contest:
        titles = [row[0] for row in operators.rows(cases, contest)]
    assert titles == [*(case.title() for case in cases), "Geometric mean"]


def test_open_sizes_of_a_model_are_taken_by_name() -> None:
    x = ct.tensor("x", ("batch", 2, "past", "other"), "float32")
    assert example_inputs(ct.function([x], x), {"past": 0}, length=7)["x"].shape == (1, 2, 0, 7)


def test_a_given_onnx_file_and_its_emitted_c_agree_with_the_peers(tmp_path: Path) -> None:
    x = ct.tensor("x", ("batch", 4), "float32")
    ct.onnx.save(
        ct.function([x], ct.tanh(x @ ct.shared(np.eye(4, dtype="f")))), tmp_path / "m.onnx"
    )
    options = "--emit", "--seconds", 0.01, "--peers", "ONNX Runtime"
    done = run_script("onnx_models.py", tmp_path / "m.onnx", *options)
    assert "| m |" in done.stdout and "failed" not in done.stderr


def test_a_given_onnx_file_in_narrow_types(tmp_path: Path) -> None:
    x = ct.tensor("x", ("batch", 4), "float32")
    weights = ct.shared(np.linspace(0, 1, 16, dtype="f").reshape(4, 4))
    ct.onnx.save(ct.function([x], x @ weights), tmp_path / "m.onnx")
    options = "--seconds", 0.01, "--peers", "ONNX Runtime", "--precisions", "bfloat16", "qdq"
    done = run_script("onnx_models.py", tmp_path / "m.onnx", *options)
    rows = [line.split(" | ") for line in done.stdout.splitlines() if line.startswith("| m")]
    assert [row[0] for row in rows] == ["| m, bfloat16", "| m, qdq"]
    assert all(float(row[-2]) > 1e-5 for row in rows), "it computed in float32"


@pytest.mark.skipif(not shutil.which("qemu-system-arm"), reason="needs QEMU")
def test_the_microcontrollers_costs_follow_the_program() -> None:
    table = np.linspace(1, 2, 2000, dtype="float32")
    x = ct.tensor("x", table.shape, "float32")
    job = Job(ct.function([x], x * table), table, table * table, 1e-6)
    flash, ram, instructions = measure("product", job)
    assert table.nbytes < flash < table.nbytes + 2000 and ram < 500
    assert 4 * table.size <= instructions < 20 * table.size
    with pytest.raises(AssertionError, match="product"):
        measure("product", job._replace(expected=table))


def test_emitted_c_agrees_with_casadi() -> None:
    pytest.importorskip("casadi")
    assert "| quadrotor_step |" in run_script("emitted_c.py", "--only", "quadrotor_step").stdout


def test_long_graphs() -> None:
    assert "| 40 |" in run_script("long_graphs.py", 40).stdout
