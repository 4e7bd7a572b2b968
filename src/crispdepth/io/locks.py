"""Keep a second command out of a folder that one is working in."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from crispdepth.errors import CrispdepthError

LOCK = ".lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system lets go of the lock when its process ends, however that happens."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise CrispdepthError(
            f"{folder}: another command is working in it; wait, or use another folder"
        ) from None
    with held:
        yield
