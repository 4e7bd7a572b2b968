"""How work reports back: the one exception that crispdepth raises on purpose, progress, and
keeping what C libraries print off the terminal.
"""

import os
import re
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, redirect_stdout

Report = Callable[[str, int, int], None]
"""Called with what is being done, how much of it is done, and how much there is."""


class CrispdepthError(ValueError):
    """Bad input, with a one-line message that names the cause."""


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a `value` that is not among `choices`."""
    if value not in choices:
        raise CrispdepthError(f"{name} is one of {', '.join(map(str, choices))}, not {value!r}")


def naming(path: object, error: Exception) -> str:
    """The error's message, starting with the file that it is about."""
    return str(error) if str(error).startswith(str(path)) else f"{path}: {error}"


def first_line(error: BaseException) -> str:
    """Another library's error, cut to fit inside a one-line message."""
    lines = str(getattr(error, "strerror", None) or error).strip().splitlines()
    return lines[0] if lines else type(error).__name__


def is_out_of_memory(error: BaseException) -> bool:
    """torch on a CPU or an Apple GPU, OpenVINO and OpenCV say so only in their messages."""
    words = "out of memory|can't allocate memory|failed to allocate|bad_alloc|insufficient memory"
    is_said = not isinstance(error, CrispdepthError) and re.search(words, str(error), re.IGNORECASE)
    return isinstance(error, MemoryError) or bool(is_said)


MAX_PIXELS = 200_000_000


def check_size(width: int, height: int, name: object) -> None:
    """Refuse a picture with no pixels, or with over 200 million."""
    if width * height > MAX_PIXELS:
        raise CrispdepthError(f"{name}: {width}×{height} is over the limit of 200 megapixels")
    if width * height == 0:
        raise CrispdepthError(f"{name}: has no pixels")


@contextmanager
def needs_extra(name: str, purpose: str) -> Iterator[None]:
    """Around imports that a plain install lacks. `name` is the extra that brings them."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise CrispdepthError(
            f'{purpose} needs {error.name}; in the checkout, run: pip install ".[{name}]"'
        ) from error


STDERR_LOCK = threading.Lock()
"""Held while the process's stderr leads nowhere. Another thread takes it to be heard."""


@contextmanager
def silenced() -> Iterator[None]:
    """Discard all that is printed, by C libraries too."""
    with STDERR_LOCK, open(os.devnull, "w", encoding="utf-8") as nowhere, redirect_stdout(nowhere):
        stderr = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
