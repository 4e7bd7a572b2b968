"""Numbered frames, named by a pattern: `plate.####.exr` or `plate.%04d.exr`."""

import os
import re
from pathlib import Path

_NUMBER = re.compile(r"(.*?)(#+|%0?\d?d)([^#%]*\.\w+)", re.DOTALL)


def is_pattern(path: Path) -> bool:
    """Whether it has a mark for numbers, and is no file."""
    return _NUMBER.fullmatch(path.name) is not None and not os.path.lexists(path)


def _parts(pattern: Path) -> tuple[str, int, str]:
    match = _NUMBER.fullmatch(pattern.name)
    assert match is not None
    before, mark, after = match.groups()
    return before, len(mark) if mark[0] == "#" else int(mark[1:-1] or 1), after


def frame_path(pattern: Path, number: int) -> Path:
    """The file of one frame."""
    before, digits, after = _parts(pattern)
    return pattern.with_name(f"{before}{number:0{digits}}{after}")


def frames_of(pattern: Path) -> dict[int, Path]:
    """Those that exist, in order. The suffix may be in any case."""
    before, _, after = _parts(pattern)
    name = re.compile(rf"{re.escape(before)}([0-9]+)(?i:{re.escape(after)})")
    paths = pattern.parent.iterdir() if os.path.isdir(pattern.parent) else ()
    numbered = ((int(match[1]), path) for path in paths if (match := name.fullmatch(path.name)))
    return dict(
        sorted(frame for frame in numbered if frame_path(pattern, frame[0]).stem == frame[1].stem)
    )


def files_named(path: Path) -> list[Path]:
    """A pattern's frames, or else the path itself."""
    return list(frames_of(path).values()) if is_pattern(path) else [path]


def without_number(pattern: Path) -> Path:
    """The sequence's own name."""
    before, _, after = _parts(pattern)
    stem = (before.rstrip("._- ") + after.rpartition(".")[0]).strip("._- ") or "frames"
    return pattern.with_name(stem + pattern.suffix)
