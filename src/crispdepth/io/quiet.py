"""Keep the lines that C libraries print about a damaged file off the user's terminal."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

STDERR_LOCK = threading.Lock()
"""Held while the process's stderr leads nowhere. Another thread takes it to be heard."""


@contextmanager
def silenced() -> Iterator[None]:
    with STDERR_LOCK, open(os.devnull, "w", encoding="utf-8") as nowhere, redirect_stdout(nowhere):
        stderr = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
