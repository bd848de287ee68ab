"""The harness in tools/maintenance/bench, on programs that take little time."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from compare import agree
from comparison_tables import Row
from folders import ROOT
from markdown_table import figure, ratio
from processes import Launcher, WorkerError
from racing import Call, Entrant, Figures, race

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


def test_emitted_c_agrees_with_casadi() -> None:
    pytest.importorskip("casadi")
    assert "| quadrotor_step |" in run_script("emitted_c.py", "--only", "quadrotor_step").stdout


def test_long_graphs() -> None:
    assert "| 40 |" in run_script("long_graphs.py", 40).stdout
