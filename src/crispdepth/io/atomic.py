"""Write a file whole or not at all, and keep a second command out of a folder."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from crispdepth.errors import CrispdepthError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden path beside `path`, which takes its name only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno and (error.filename is None or str(partial) in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """As UTF-8, whole or not at all."""
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def refuse_occupied(folder: Path) -> None:
    """Refuse anything but a new or an empty folder."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise CrispdepthError(f"{folder}: holds other files; use a new folder")


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """As `atomic`, for a folder that is new or empty."""
    refuse_occupied(folder)
    folder = folder.resolve()
    partial = folder.with_name(f".{uuid.uuid4().hex}.partial")
    partial.mkdir(parents=True)
    try:
        yield partial
        if folder.exists():
            folder.rmdir()
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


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
