"""Time a Python process, and read its peak memory."""

import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def cost(*arguments: object, **environment: str) -> Cost:
    """Linux counts the parent's peak as the child's, so the caller has to stay small."""
    command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
    quiet = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
    child = os.posix_spawn(sys.executable, command, os.environ | environment, file_actions=quiet)
    _, status, usage = os.wait4(child, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9)


def command_cost(*arguments: object, **environment: str) -> Cost:
    return cost("-m", "crispdepth", *arguments, **environment)


def apart(work: Callable[..., Any], *arguments: object) -> Any:
    """In a process of its own, so that no two runtimes' threads compete."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()
