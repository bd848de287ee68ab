"""Jobs of two ranks on this machine, and the same code in one process."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
import ranks
from command import MPIRUN
from helpers import assert_close

import croton as ct
from croton.distributed import all_reduce, broadcast, data_parallel

# With these unset, mpirun is a PMIx launcher like any other.
PLAIN_PMIX = ["env"] + [
    f"--unset=OMPI_COMM_WORLD_{name}" for name in ("SIZE", "RANK", "LOCAL_SIZE", "LOCAL_RANK")
]


def mpirun(*arguments, through=(), **environment):
    command = [*MPIRUN, *through, sys.executable, *arguments]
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


@pytest.mark.parametrize("first", ["a loader", "a loaded function"])
def test_the_ranks_of_another_launcher_join(tmp_path, first):
    x = ct.scalar("x")
    ct.function([x], all_reduce(x, "mean")).save(tmp_path / "mean.croton")
    job = mpirun(ranks.__file__, "begin_with", first, tmp_path, through=PLAIN_PMIX)
    assert job.returncode == 0, job.stderr


def test_a_job_that_mpi_sees_otherwise_is_refused():
    script = "import croton as ct; ct.distributed.size()"
    job = mpirun("-c", script, through=[*PLAIN_PMIX, "PMI_SIZE=3"])
    assert job.returncode != 0 and "of 3, but Open MPI does not find the same job" in job.stderr


@pytest.mark.parametrize(
    ("variables", "refused"),
    [
        ("SLURM_STEP_NUM_TASKS=2 SLURM_NTASKS=2 SLURM_PROCID=0", True),
        ("SLURM_NTASKS=2 SLURM_PROCID=1", True),
        ("PMI_SIZE=2 PMI_RANK=0", True),
        ("PMI_ID=0", True),
        ("SLURM_NTASKS=2 SLURM_PROCID=0", False),  # A batch script.
        ("SLURM_STEP_NUM_TASKS=1 SLURM_NTASKS=2 SLURM_PROCID=0", False),
        ("SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 OMPI_COMM_WORLD_SIZE=1", False),
    ],
)
def test_ranks_that_cannot_join_do_not_train_alone(variables, refused):
    script = """if True:
        import croton as ct
        assert len(ct.data.Loader([[1, 2]], 1, rank=0, ranks=1)) == 2
        for count in ct.distributed.size, lambda: len(ct.data.Loader([[1, 2]], 2)):
            try:
                print(count())
            except ct.Error as error:
                print(error)
    """
    command = ["env", *variables.split(), sys.executable, "-c", script]
    said = subprocess.check_output(command, text=True)
    assert said.count("does not offer PMIx") == 2 if refused else said == "1\n1\n"


def threads_under(*launcher):
    command = [*launcher, sys.executable, "-m", "croton", "doctor"]
    environment = os.environ | {"CROTON_THREADS": ""}
    said = subprocess.check_output(command, env=environment, text=True, process_group=0)
    return [int(count) for count in re.findall(r"threads: (\d+)", said)]


def test_ranks_divide_the_cpus_of_their_launcher_whether_bound_or_not():
    half = max(threads_under()[0] // 2, 1)
    assert threads_under(*MPIRUN, "--bind-to", "none") == [half, half]
    # As under Open MPI 5, nothing says that this rank is bound.
    rank = ["env", "OMPI_COMM_WORLD_SIZE=2", "OMPI_COMM_WORLD_LOCAL_SIZE=2"]
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:half]))
    assert threads_under(*rank, "taskset", "-c", cpus) == [half]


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
