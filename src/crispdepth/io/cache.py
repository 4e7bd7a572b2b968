"""A folder of cached files with a bound on its size. Processes may share it."""

import hashlib
import os
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors.numpy import load, save

from crispdepth.io.atomic import atomic

Arrays = dict[str, np.ndarray]
_ENTRY = re.compile(r"(\w+-)?[0-9a-f]{32}\.(features|labels|facts|graph)")
"""The folder may be the user's, so nothing with another name is ever deleted."""


def digest(*parts: object) -> str:
    """32 hexadecimal digits that name these values."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


class DiskCache:
    """Past `limit` bytes, the entries that were used longest ago are deleted.

    An entry is named for all that went into it, so a stale one is never met. It ends in its
    checksum, so a damaged one counts as absent.
    """

    def __init__(self, folder: Path, limit: float) -> None:
        self.folder, self.limit, self._room = folder, limit, 0.0

    def read(self, name: str) -> np.ndarray | None:
        """The entry's bytes, mapped from its file."""
        try:
            content = np.memmap(self.folder / name, np.uint8, "c")
        except (OSError, ValueError):
            return None
        with suppress(OSError):
            os.utime(self.folder / name)
        return content[:-4] if content[-4:].tobytes() == _checksum(content[:-4].data) else None

    def write(self, name: str, content: memoryview) -> None:
        """Store bytes, unless they alone are over the limit."""
        size = content.nbytes + 4
        if size > self._room:
            self._make_room(size)
        if size <= self._room:
            self._room -= size
            with atomic(self.folder / name) as partial, partial.open("wb") as file:
                file.write(content)
                file.write(_checksum(content))

    def get(self, name: str) -> Arrays | None:
        """An entry of named arrays."""
        content = self.read(name)
        return None if content is None else load(content.tobytes())

    def put(self, name: str, arrays: Arrays) -> None:
        """Store named arrays."""
        contiguous = {key: np.ascontiguousarray(array) for key, array in arrays.items()}
        self.write(name, memoryview(save(contiguous)))

    def fetch(self, name: str, make: Callable[[], Arrays]) -> Arrays:
        """The stored arrays, or else those that `make` gives, which are then stored."""
        arrays = self.get(name)
        if arrays is None:
            self.put(name, arrays := make())
        return arrays

    def _make_room(self, needed: int) -> None:
        """It claims a tenth at a time, and so sees in good time what other processes add."""
        entries = []
        for path in self.folder.glob("*"):
            with suppress(FileNotFoundError):
                if _ENTRY.fullmatch(path.name):
                    entries.append(((status := path.stat()).st_mtime_ns, status.st_size, path))
        self._room = min(max(needed, self.limit / 10), self.limit)
        total = sum(size for _, size, _ in entries)
        for _, size, path in sorted(entries):
            if total + self._room <= self.limit:
                break
            with suppress(OSError):  # Windows keeps a file that is mapped
                path.unlink()
            total -= size


def _checksum(content: memoryview) -> bytes:
    return zlib.crc32(content, 1).to_bytes(4)
