"""Know a result of ours again, and whether anyone has changed it since.

Each result is sealed with the photo that it was made from and a digest of its own bytes. The seal
is inside the file where the format has room for it. Else it is an extended attribute of the file,
or where the system has none, a hidden file beside it.
"""

import hashlib
import mmap
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, NamedTuple

from crispdepth.errors import CrispdepthError
from crispdepth.io.atomic import atomic

BLANK = f"crispdepth-seal:{'0' * 48}"
"""What a writer puts in its file, for `result` to fill in."""
_SEAL = re.compile(rb"crispdepth-seal:([0-9a-f]{12})([0-9a-f]{12})([0-9a-f]{24})")
_PNG_TEXT, _ATTRIBUTE, _BESIDE = b"tEXt", "user.crispdepth", ".crispdepth"


class Origin(NamedTuple):
    """Digests of a photo's place and of its content. It stays the same photo if one changes."""

    place: str = "0" * 12
    content: str = "0" * 12

    def is_same(self, other: "Origin") -> bool:
        """Whether they share their place or their content."""
        return other != Origin() and (self.place == other.place or self.content == other.content)


_origin: ContextVar[Origin | None] = ContextVar("origin", default=None)


@contextmanager
def made_from(origin: Origin) -> Iterator[None]:
    """Around a command's writing. Outside it, results name no photo and get no hidden file."""
    token = _origin.set(origin)
    try:
        yield
    finally:
        _origin.reset(token)


@contextmanager
def result(path: Path) -> Iterator[Path]:
    """As `atomic`, and the file is sealed."""
    origin = _origin.get()
    with atomic(path) as partial:
        yield partial
        with partial.open("r+b") as file:
            field = _field(file)
            seal = "".join([*(origin or Origin()), _digest(file, field)])
            if field is not None:
                _fill_in(file, field, seal.encode())
            file.flush()
            os.fsync(file.fileno())  # a network's disk may only now say that it is full
        line = f"{BLANK[:-48]}{seal}".encode()
        if field is None and not _attach(partial, line) and origin is not None:
            with atomic(_beside(path)) as record:  # with the last seal, in case this is killed
                record.write_bytes(b"\n".join([line, *_records(path)[:1]]))


def write_result(path: Path, content: bytes | str) -> None:
    """Write and seal a file."""
    if isinstance(content, str):
        content = content.encode(errors="backslashreplace")
    with result(path) as partial:
        partial.write_bytes(content)


def remove_result(path: Path) -> None:
    """Delete a file with its seal."""
    path.unlink()
    _beside(path).unlink(missing_ok=True)


def origin_of_result(path: Path) -> Origin | None:
    """None unless the file is a result of ours that nobody has edited."""
    with suppress(OSError), path.open("rb") as file:
        seals = _records(path)
        if (field := _field(file)) is not None:
            file.seek(field.start + 48 - len(BLANK))
            seals = [file.read(len(BLANK))]
        digest = _digest(file, field).encode() if seals else None
        for seal in filter(None, map(_SEAL.fullmatch, seals)):
            if seal[3] == digest:
                return Origin(seal[1].decode(), seal[2].decode())
    return None


def is_free(path: Path) -> bool:
    """Whether there is nothing to lose at this name."""
    return not os.path.lexists(path) or (path.is_file() and not path.stat().st_size)


def check_replaceable(paths: Iterable[Path], overwrite: bool = False) -> None:
    """For files that the user names: each may replace any unedited result."""
    for path in paths:
        if os.path.exists(path) and not path.is_file():
            raise CrispdepthError(f"{path}: is not a plain file")
        if not (overwrite or is_free(path) or origin_of_result(path) is not None):
            raise CrispdepthError(
                f"{path}: is a file that crispdepth did not write, or that has been edited, and "
                "would be overwritten; choose another name, or give --overwrite"
            )


class _Field(NamedTuple):
    """Where a seal's 48 digits start, and for a PNG where its chunk starts and ends."""

    start: int
    chunk: tuple[int, int] | None


def _field(file: BinaryIO) -> _Field | None:
    if not os.fstat(file.fileno()).st_size:
        return None
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        index = content.find(BLANK[:-48].encode())
        if index < 0 or not _SEAL.fullmatch(content[index : index + len(BLANK)]):
            return None
        chunk = None
        if content[1:4] == b"PNG" and (start := content.rfind(_PNG_TEXT, 0, index)) > 0:
            chunk = start, start + len(_PNG_TEXT) + int.from_bytes(content[start - 4 : start])
        return _Field(index + len(BLANK) - 48, chunk)


def _digest(file: BinaryIO, field: _Field | None) -> str:
    """Of all but the seal's digits, and the checksum of a PNG chunk that holds them."""
    skipped = [] if field is None else [(field.start, 48)]
    skipped += [(field.chunk[1], 4)] if field and field.chunk else []
    digest = hashlib.sha256()
    file.seek(0)
    for start, length in [*skipped, (os.fstat(file.fileno()).st_size, 0)]:
        while block := file.read(max(0, min(1 << 20, start - file.tell()))):
            digest.update(block)
        file.seek(start + length)
    return digest.hexdigest()[:24]


def _fill_in(file: BinaryIO, field: _Field, seal: bytes) -> None:
    file.seek(field.start)
    file.write(seal)
    if field.chunk is not None:
        file.seek(field.chunk[0])
        checksum = zlib.crc32(file.read(field.chunk[1] - field.chunk[0]))
        file.write(checksum.to_bytes(4))


def _beside(path: Path) -> Path:
    return path.parent / _BESIDE / path.name


def _attach(path: Path, seal: bytes) -> bool:
    with suppress(AttributeError, OSError):
        os.setxattr(path, _ATTRIBUTE, seal)
        return True
    return False


def _records(path: Path) -> list[bytes]:
    with suppress(AttributeError, OSError):
        return [os.getxattr(path, _ATTRIBUTE)]
    return _beside(path).read_bytes().split() if os.path.isfile(_beside(path)) else []
