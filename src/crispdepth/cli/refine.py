"""`crispdepth refine`."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from crispdepth import models
from crispdepth.cli.batch import Pipeline, check_matte, report, run_clips, save_depth
from crispdepth.cli.console import (
    MODELS,
    Channel,
    DepthKind,
    Device,
    Formats,
    Matte,
    Missing,
    ModelKind,
    Output,
    Overwrite,
    Rate,
    Runtime,
    Scale,
    Steady,
    note,
)
from crispdepth.data.reading import ReadOptions
from crispdepth.depth import Depth, check_scale, parse_kind, read_own_depth
from crispdepth.errors import CrispdepthError
from crispdepth.io.clips import DEFAULT_RATE
from crispdepth.io.formats import FORMATS
from crispdepth.io.jobs import Destination, Job, plan_pairs
from crispdepth.io.naming import no_result
from crispdepth.io.photo import Photo, read_photo
from crispdepth.models.presets import DEFAULT_MODEL
from crispdepth.video.depth_clips import read_depth_clip
from crispdepth.video.run import Options, paired


@dataclass(frozen=True)
class _Refinement:
    """What the command does with each photo and clip."""

    folder: Path | None
    """None where each photo holds its own depth."""
    sources: dict[Path, list[Path]]
    """Each photo's depth files."""
    read_options: ReadOptions
    sharpen: Callable[[Photo, Depth], Depth]
    matte: bool
    extras: tuple[str, ...]

    def read(self, job: Job) -> tuple[Photo, Depth]:
        if self.folder is None:
            depth = read_own_depth(job.photo)
        elif job.photo in self.sources:
            depth = self.read_options.read(*self.sources[job.photo])
        else:
            raise no_result(job.photo, self.folder)
        for name in job.outputs:
            FORMATS[name].check(depth.kind, self.extras)
        return read_photo(job.photo), depth

    def write(self, job: Job, pair: tuple[Photo, Depth], sharp: Depth) -> None:
        save_depth(job, pair[0], sharp, self.matte)

    def stream(self, job: Job, frames: Iterator[Photo]) -> Iterator[Depth]:
        depths = read_depth_clip(self.sources[job.photo][0], **asdict(self.read_options))
        return paired(frames, depths, self.sharpen)


def refine(
    image: Annotated[Path, typer.Argument(help="A photo, a folder of them, or a video.")],
    output: Output,
    depth: Annotated[
        Path | None,
        typer.Argument(
            help="Its depth: a file, a folder, or a video. [default: a phone photo's own]"
        ),
    ] = None,
    kind: DepthKind = None,
    scale: Scale = None,
    missing: Missing = None,
    channel: Channel = None,
    fill: Annotated[
        bool, typer.Option("--fill", help="Fill the holes from predicted depth.")
    ] = False,
    model: Annotated[
        str | None, typer.Option(help=f"For --fill: {MODELS} [default: general]")
    ] = None,
    model_kind: ModelKind = None,
    formats: Formats = None,
    rate: Rate = DEFAULT_RATE,
    steady: Steady = True,
    matte: Matte = False,
    overwrite: Overwrite = False,
    device: Device = "auto",
    runtime: Runtime = None,
) -> None:
    """Put the edges of existing depth on the photo's edges."""
    check_scale(scale)
    read_options = ReadOptions(None if kind is None else parse_kind(kind), scale, missing, channel)
    if depth is None and read_options != ReadOptions():
        raise CrispdepthError("--kind, --scale, --missing and --channel describe a depth file")
    if not fill and (model or model_kind):
        raise CrispdepthError("--model predicts the depth that --fill uses; give that too")
    jobs, sources = plan_pairs(image, depth, Destination(output, formats, overwrite, note))
    check_matte(jobs, matte)

    sharpen = partial(models.refine, fill=fill, device=device, runtime=runtime)
    if fill:
        prior = models.load(model or DEFAULT_MODEL, device, model_kind, runtime=runtime, force=True)
        sharpen = partial(sharpen, model=prior)
    task = _Refinement(depth, sources, read_options, sharpen, matte, ("confidence",) * fill)
    with Pipeline(jobs, task.read, task.write, "Refining") as pipeline:
        for pairs in pipeline:
            with pipeline.skipping_faults():
                pipeline.write([sharpen(*pair) for pair in pairs])
    failed = pipeline.failed + run_clips(jobs, task.stream, Options(rate, steady, matte))
    report(jobs, failed, "completed" if fill else "sharpened", output)
    if failed:
        raise typer.Exit(1)
