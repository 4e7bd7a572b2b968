"""What the commands share: options, messages and progress."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeRemainingColumn,
)

from crispdepth.camera import Camera
from crispdepth.errors import STDERR_LOCK, CrispdepthError, Report, first_line, is_out_of_memory
from crispdepth.io.formats import FORMATS

_QUIET_SECONDS = 20
MODELS = "general (relative depth), metric or indoor (metres), a folder, or a transformers model."
ModelKind = Annotated[
    str | None,
    typer.Option(help="What a transformers model predicts, if not what its family does."),
]
Output = Annotated[
    Path, typer.Option("--output", "-o", help="A folder, or one file with a depth format's suffix.")
]
Formats = Annotated[
    str | None,
    typer.Option(
        "--format",
        help=f"Any of {', '.join(FORMATS)}, with commas; for a video also mp4 and mkv. "
        "[default: png,preview; for a video mp4,preview]",
    ),
]
Rate = Annotated[float, typer.Option("--fps", help="The frame rate of a numbered sequence.")]
Steady = Annotated[bool, typer.Option(help="Take the flicker out of a video's depth.")]
Matte = Annotated[bool, typer.Option("--matte", help="Add an edge-coverage channel to EXR files.")]
DepthKind = Annotated[
    str | None,
    typer.Option(help="What the depth file holds: metric, relative, disparity or affine."),
]
Scale = Annotated[float | None, typer.Option(help="Divide its stored values by this.")]
Missing = Annotated[float | None, typer.Option(help="The stored value that marks a hole.")]
Channel = Annotated[
    str | None, typer.Option(help="Its EXR channel, NPZ or MAT key, or band, if it has several.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace files that are not unedited results, too.")
]
PhotoFile = Annotated[Path, typer.Argument(help="A photo.")]
DepthFile = Annotated[
    Path | None,
    typer.Option(help="Its depth file, or itself if it holds depth. [default: predict it]"),
]
EffectModel = Annotated[str | None, typer.Option(help=f"{MODELS} [default: general]")]
Refiner = Annotated[
    str,
    typer.Option(help="auto (the best for the model), none, snap, ecfnet, or a trained folder."),
]
Force = Annotated[bool, typer.Option("--force", help="Let indoor take any photo for a room.")]
Panorama = Annotated[
    bool, typer.Option("--panorama", help="Take it for a 360° panorama, even if no tag says so.")
]
Quality = Annotated[str, typer.Option(help="fast, balanced, or best, which looks at tiles.")]
Runtime = Annotated[
    str | None, typer.Option(help="tuned, or torch for plain float32. [default: tuned]")
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]


def printable(text: str) -> str:
    """A file's name may hold line breaks or terminal codes."""
    return "".join(
        character if character.isprintable() else ascii(character)[1:-1] for character in text
    )


def note(text: str) -> None:
    """Print one line on stderr."""
    with STDERR_LOCK:
        typer.echo(printable(text), err=True)


def print_error(error: Exception) -> None:
    """Print an error as one line on stderr."""
    if isinstance(error, OSError):
        name = error.filename2 or error.filename
        note(f"error: {name}: {first_line(error)}" if name else f"error: {first_line(error)}")
    elif is_out_of_memory(error):
        note("error: out of memory; try a smaller photo, --quality fast or --device cpu")
    else:
        note(f"error: {error}")


def is_first_process() -> bool:
    """Under `torchrun`, only one speaks."""
    return os.environ.get("RANK", "0") == "0"


def progress_bar() -> Progress:
    """On stderr, if that is a terminal."""
    console = Console(stderr=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        disable=not console.is_terminal,
    )


@contextmanager
def reporter() -> Iterator[Report]:
    """A bar for each stage; with no terminal, a line for each tenth of a slow one."""
    tasks: dict[str, TaskID] = {}
    start = time.monotonic()
    with progress_bar() as progress:

        def report(stage: str, done: int, total: int) -> None:
            if not is_first_process():
                return
            if stage not in tasks:
                tasks[stage] = progress.add_task(printable(stage), total=total)
            progress.update(tasks[stage], completed=done, total=total)
            is_tenth = 10 * done // total > 10 * (done - 1) // total
            if progress.disable and is_tenth and time.monotonic() > start + _QUIET_SECONDS:
                note(f"{stage}: {done}/{total}")

        yield report


def stated_camera(focal: float | None, panorama: bool) -> Camera | None:
    """What `--focal` or `--panorama` says."""
    if panorama and focal is not None:
        raise CrispdepthError("a panorama has no focal length; give --panorama or a lens, not both")
    return Camera.panorama() if panorama else None if focal is None else Camera(focal)
