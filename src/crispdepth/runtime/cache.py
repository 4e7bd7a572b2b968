"""Keep compiled graphs between runs. Any file here may be deleted at any time.

A file is named for all that went into it, so a stale one is never met, and ends in its checksum.
"""

import hashlib
import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from crispdepth.io.atomic import atomic

LIMIT = 2_000_000_000
"""Bytes. Beyond it, the files that were used longest ago go."""
_SUFFIX, _SMALL = ".graph", 32_000_000


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("CRISPDEPTH_CACHE") or Path(home, "crispdepth")) / "graphs"


def entry(name: str, files: Iterable[Path], *facts: object) -> Path:
    """A large file is known by its place, size, time and a part, since all would take long."""
    digest = hashlib.sha256(repr((_code(), facts)).encode())
    for path in files:
        with suppress(OSError), path.open("rb") as file:  # the build says what is wrong
            status = path.stat()
            is_large = status.st_size > _SMALL
            if is_large:  # whole seconds, which a copy into a container keeps
                digest.update(
                    ascii((path.resolve(), status.st_size, int(status.st_mtime))).encode()
                )
                file.seek(status.st_size // 2)
            digest.update(file.read(_SMALL // 32 if is_large else -1))
    return cache_folder() / f"{name}-{digest.hexdigest()[:32]}{_SUFFIX}"


@cache
def _code() -> bytes:
    package = Path(__file__).parents[1]
    parts = ("nn", "sharpedge", "snap", "runtime", "models")
    sources = sorted(path for part in parts for path in (package / part).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def read(path: Path) -> np.ndarray | None:
    """None if it is absent or damaged."""
    try:
        content = np.memmap(path, np.uint8, "c")
    except (OSError, ValueError):
        return None
    with suppress(OSError):
        os.utime(path)
    return content[:-4] if content[-4:].tobytes() == _checksum(content[:-4]) else None


def write(path: Path, content: np.ndarray) -> None:
    """Where nothing can be written, nothing is kept."""
    with suppress(OSError):
        with atomic(path) as partial, partial.open("wb") as file:
            file.write(content.data)
            file.write(_checksum(content))
        total = 0
        for each in sorted(path.parent.glob(f"*{_SUFFIX}"), key=os.path.getmtime, reverse=True):
            total += each.stat().st_size
            if total > LIMIT and each != path:
                each.unlink()


def _checksum(content: np.ndarray) -> bytes:
    return zlib.crc32(content.data, 1).to_bytes(4)
