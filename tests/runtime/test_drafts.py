"""A save that is killed leaves the old file, and nothing else for good."""

import os
import signal
import subprocess
import sys
import time

import pytest

import croton as ct

WRITER = """if True:
    import resource, signal, sys, numpy as np, croton as ct
    path, w = sys.argv[1], ct.shared(np.ones(10_000))
    f = ct.function([], w * 2, mode="interpret")
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
"""
DIES_MIDWAY = "resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000));"

# A file system that has no unnamed files, as NFS has none. The writer stops before it renames.
NAMED_FILES_ONLY = """
#define _GNU_SOURCE
#include <errno.h>
#include <linux/fcntl.h>
#include <signal.h>
#include <stdio.h>
int openat(int folder, const char *path, int flags, ...);
int open64(const char *path, int flags, unsigned mode) {
  if ((flags & O_TMPFILE) != O_TMPFILE) return openat(AT_FDCWD, path, flags, mode);
  errno = EOPNOTSUPP;
  return -1;
}
int rename(const char *from, const char *to) {
  raise(SIGSTOP);
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
"""


def save(path):
    ct.function([], ct.shared(3.0), mode="interpret").save(path)


def start_writer(statement, path, **environment):
    command = [sys.executable, "-B", "-c", f"{WRITER}\n{statement}", path]
    return subprocess.Popen(command, env=os.environ | environment)


@pytest.mark.parametrize("saver", ["f.save(path)", "ct.nn.save_checkpoint(path, w=w)"])
def test_a_writer_that_is_killed_leaves_only_the_old_file(tmp_path, saver):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    path = tmp_path / "model"
    path.write_text("old")
    assert start_writer(DIES_MIDWAY + saver, path).wait() == -signal.SIGXFSZ
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


@pytest.mark.parametrize("last_signal", [signal.SIGKILL, signal.SIGCONT])
def test_a_named_draft_is_removed_once_its_writer_is_dead(tmp_path, last_signal):
    library, folder = tmp_path / "named.so", tmp_path / "models"
    folder.mkdir()
    build = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", library]
    subprocess.run(build, input=NAMED_FILES_ONLY, text=True, check=True)
    preloaded = f"{os.environ.get('LD_PRELOAD', '')} {library}"
    with start_writer("f.save(path)", folder / "first", LD_PRELOAD=preloaded) as writer:
        try:
            os.waitid(os.P_PID, writer.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            (draft,) = folder.iterdir()
            os.utime(draft, (0, 0))
            save(folder / "second")
            os.utime(draft)  # It is still there, however old.
        finally:
            writer.send_signal(last_signal)
    save(folder / "second")
    survived = last_signal == signal.SIGCONT
    assert sorted(os.listdir(folder)) == (["first", "second"] if survived else ["second"])
    assert not survived or ct.load(folder / "first", mode="interpret")().sum() == 20_000


def test_drafts_of_other_machines_are_removed_only_when_old(tmp_path):
    for name, age in [(".croton-1-1.tmp", 60), (".croton-1-2.tmp", 7200), (".croton.tmp", 7200)]:
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (time.time() - age,) * 2)
    save(tmp_path / "f")
    assert sorted(os.listdir(tmp_path)) == [".croton-1-1.tmp", ".croton.tmp", "f"]
