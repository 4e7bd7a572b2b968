"""Keep a loaded model working in a forked child, which inherits none of its parent's threads."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_changed, _busy = threading.Condition(), [0]
_workers = set[int]()
"""The system's ids of the threads that have worked, and that it may not have ended yet."""
_MOST_WORKERS, _LONGEST_EXIT = 64, 1.0


def begin_work() -> None:
    """A fork waits until the matching `end_work`, which may come from another thread."""
    with _changed:
        _busy[0] += 1


def end_work() -> None:
    """Let a waiting fork go on."""
    with _changed:
        if len(_workers) > _MOST_WORKERS:
            _forget_ended()
        _workers.add(threading.current_thread().native_id or 0)
        _busy[0] -= 1
        _changed.notify_all()


@contextmanager
def no_fork() -> Iterator[None]:
    """A fork waits until the block ends."""
    begin_work()
    try:
        yield
    finally:
        end_work()


def _forget_ended() -> None:
    """OpenVINO takes a lock to clean up after a thread, when Python already counts it as ended. A
    child that inherited that lock would wait for ever, so this waits until the thread is gone."""
    deadline = time.monotonic() + _LONGEST_EXIT
    while ended := _workers - {thread.native_id for thread in threading.enumerate()}:
        _workers.remove(number := ended.pop())
        while os.path.exists(f"/proc/self/task/{number}") and time.monotonic() < deadline:
            time.sleep(0.001)


def _before() -> None:
    _changed.acquire()
    _changed.wait_for(lambda: not _busy[0])
    _forget_ended()


def _in_child() -> None:
    """torch's OpenMP would wait for ever on its parent's threads."""
    _changed.release()
    if (torch := sys.modules.get("torch")) is not None:
        torch.set_num_threads(1)


@cache
def guard() -> None:
    """From now on."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=_before, after_in_parent=_changed.release, after_in_child=_in_child
        )
