"""Keeping other threads busy during a test."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor


@contextlib.contextmanager
def meanwhile(*actions):
    """Repeats each action on a thread of its own, once at least. Their failures are the test's."""
    done = threading.Event()

    def repeat(action):
        action()
        while not done.is_set():
            action()

    with ThreadPoolExecutor(len(actions)) as pool:
        running = [pool.submit(repeat, action) for action in actions]
        try:
            yield
        finally:
            done.set()
    for each in running:
        each.result()
