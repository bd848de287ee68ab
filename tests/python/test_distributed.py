"""Jobs of two ranks on this machine, and the same code in one process."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
import ranks

import croton as ct
from croton.distributed import all_reduce, broadcast, data_parallel
from helpers import assert_close

MPIRUN = [
    "mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2", "--mca", "pml", "ob1",
    "--mca", "btl", "self,vader", "--mca", "btl_vader_single_copy_mechanism", "none",
    "--mca", "oob_tcp_if_include", "lo", "--mca", "odls_base_sigkill_timeout", "0",
]  # fmt: skip


def mpirun(*arguments, **environment):
    command = [*MPIRUN, sys.executable, *arguments]
    environment = os.environ | environment
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)


def test_two_ranks_give_the_weights_of_one_on_the_joined_batch(tmp_path):
    x = ct.scalar("x")
    ct.function([x], all_reduce(x, "mean")).save(tmp_path / "mean.croton")
    job = mpirun(ranks.__file__, "succeed", tmp_path)
    assert job.returncode == 0, job.stderr
    first, second = np.load(tmp_path / "0.npy"), np.load(tmp_path / "1.npy")
    assert first.tobytes() == second.tobytes()
    assert_close(first, ranks.train(8)[1], atol=1e-12)


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("raises", "ValueError: spoilt"),
        ("is killed", "signal 9"),
        ("returns", "all-reduce 1, the sum of 1 x float64.*has finished|has finished.*all-reduce"),
        ("has another shape", r"sum of \d x float64, but rank \d is at .* sum of \d x float64"),
        ("is stuck", "waited 4 s.*CROTON_RANK_TIMEOUT"),
        ("never starts", "waited 4 s|exiting improperly"),
    ],
)
def test_a_rank_that_fails_ends_the_job(how, message):
    patience = "4" if "waited" in message else ""
    job = mpirun(ranks.__file__, "fail", how, CROTON_RANK_TIMEOUT=patience)
    assert job.returncode != 0 and re.search(message, job.stderr + job.stdout), job.stderr


def test_without_mpirun_there_is_one_rank(tmp_path):
    assert (ct.distributed.rank(), ct.distributed.size()) == (0, 1)
    x = ct.tensor("x", (3,), "float32")
    both = all_reduce({"a": x, "b": 2 * x}, "mean")
    f = ct.function([x], [both["a"], both["b"]])
    assert np.array(f([1, 2, 3])).tolist() == [[1, 2, 3], [2, 4, 6]]
    f.emit(tmp_path)
    assert "all_reduce(" not in (tmp_path / "model.c").read_text()


def test_wrong_calls():
    x, unused = ct.vector("x"), ct.shared(1.0)
    for call, message in [
        (lambda: all_reduce(x, "product"), "'sum', 'mean'"),
        (lambda: broadcast(unused, root=1), "no rank 1 among 1"),
        (lambda: broadcast(x), "needs shared values"),
        (lambda: data_parallel(ct.sum(x), [unused]), "none of the parameters"),
        (lambda: data_parallel(ct.sum(x), [x], weight=x), "must be a scalar"),
        (lambda: ct.grad(data_parallel(ct.sum(x), [x, unused]), unused), "does not depend"),
    ]:
        with pytest.raises(ct.Error, match=message):
            call()
