"""Decide, before any work, which files a command reads and writes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from crispdepth.errors import CrispdepthError
from crispdepth.io import formats
from crispdepth.io.finding import gather_photos
from crispdepth.io.naming import is_foreign, plan_outputs
from crispdepth.io.photo import SUFFIXES as PHOTO_SUFFIXES

_DEFAULT_FORMATS = "png,preview"


@dataclass(frozen=True)
class Job:
    photo: Path
    outputs: dict[str, Path]
    """By format name."""


def plan_jobs(inputs: Sequence[Path], output: Path, format_names: str | None = None) -> list[Job]:
    """No output is an input, another photo's output, or a picture that crispdepth did not write."""
    names = [name for name in (format_names or _DEFAULT_FORMATS).split(",") if name.strip()]
    chosen = list(dict.fromkeys(map(formats.format_named, names or [""])))
    photos, root = gather_photos(inputs)
    if output.suffix.lower() in formats.SUFFIXES | PHOTO_SUFFIXES and not output.is_dir():
        if len(photos) > 1 or (format_names and len(chosen) > 1):
            raise CrispdepthError(
                f"{output}: is one file, but there are several results; name a folder"
            )
        jobs = [
            Job(
                photos[0],
                {formats.format_for(output, chosen[0].name if format_names else None).name: output},
            )
        ]
    elif output.exists() and not output.is_dir():
        raise CrispdepthError(f"{output}: is a file, not a folder")
    else:
        jobs = list(map(Job, photos, plan_outputs(photos, root, output, chosen)))
    refuse_inputs([path for job in jobs for path in job.outputs.values()], photos)
    if is_foreign(output):
        raise CrispdepthError(
            f"{output}: is a picture that crispdepth did not write; choose another name"
        )
    return jobs


def refuse_inputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Compare files and not names, which links and case can hide."""

    def identity(path: Path) -> tuple[int, int]:
        status = os.stat(path)
        return status.st_dev, status.st_ino

    read = {identity(path) for path in inputs if path.exists()}
    for path in outputs:
        if path.exists() and identity(path) in read:
            raise CrispdepthError(
                f"{path}: is an input, and would be overwritten; choose another name"
            )
