"""Keep several cores busy. OpenCV, NumPy, the codecs and the runtimes all release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")
Item = TypeVar("Item")


_WORKERS = min(8, os.cpu_count() or 1)


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order. Unlike `Executor.map`, it runs only a few items ahead."""
    with ThreadPoolExecutor(_WORKERS) as pool:
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > _WORKERS:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def one_ahead(items: Iterable[Item]) -> Generator[Item, None, None]:
    """The same items. The next one is made in a thread while the caller works on this one."""
    source = ([item] for item in items)
    with ThreadPoolExecutor(1) as pool:
        coming: Future[list[Item]] = pool.submit(next, source, [])
        while made := coming.result():
            coming = pool.submit(next, source, [])
            yield made.pop()
