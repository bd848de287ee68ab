"""A new process for each measurement, without paying for a system's imports each time."""

import contextlib
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any
from unittest import mock

from environment import fair_environment

#: Runs in a worker, up to its next `yield` each time that it is asked.
Job = Callable[[], Iterator[Any]]


class WorkerError(Exception):
    """A job raised an exception, crashed or ran out of time."""


def receive(pipe: Connection, timeout: float | None = None) -> Any:
    if not pipe.poll(timeout):
        raise WorkerError(f"no result in {timeout:g} s")
    try:
        message = pipe.recv()
    except (EOFError, ConnectionResetError):
        raise WorkerError("its process ended") from None
    if isinstance(message, WorkerError):
        raise message
    return message


def work(job: Job, pipe: Connection) -> None:
    os.setpgid(0, 0)  # So that the compilers that it starts are stopped with it.
    pipe.send(os.getpid())
    answers = job()
    while pipe.recv():
        try:
            pipe.send(next(answers))
        except Exception as error:
            pipe.send(WorkerError(f"{type(error).__name__}: {error}".splitlines()[0]))


def fork_workers(prepare: Callable[[], object], pipe: Connection) -> None:
    # Locks that a peer makes then have no names, which a killed worker would leave behind.
    multiprocessing.set_start_method("fork", force=True)
    prepare()
    pipe.send(None)
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            job, worker_pipe = pipe.recv()
            if os.fork() == 0:
                try:
                    work(job, worker_pipe)
                finally:
                    os._exit(0)
            worker_pipe.close()


class Launcher(contextlib.AbstractContextManager["Launcher"]):
    """A process in the fair environment that has only run `prepare`, and forks the workers."""

    def __init__(self, prepare: Callable[[], object]) -> None:
        self._pipe, far_end = multiprocessing.Pipe()
        spawning = multiprocessing.get_context("spawn")  # malloc reads its settings at the start.
        self._process = spawning.Process(target=fork_workers, args=(prepare, far_end))
        with mock.patch.dict(os.environ, fair_environment(), clear=True):
            self._process.start()
        far_end.close()
        receive(self._pipe)

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()

    @contextlib.contextmanager
    def worker(self, job: Job, timeout: float | None = None) -> Iterator[Callable[[], Any]]:
        """Gives a callable that asks the job for its next answer."""
        pipe, far_end = multiprocessing.Pipe()
        self._pipe.send((job, far_end))
        far_end.close()
        group = receive(pipe)

        def ask() -> Any:
            pipe.send(True)
            return receive(pipe, timeout)

        try:
            yield ask
        finally:
            os.killpg(group, signal.SIGKILL)
            pipe.close()

    def run(self, job: Job, timeout: float | None = None) -> Any:
        """The job's first answer."""
        with self.worker(job, timeout) as ask:
            return ask()
