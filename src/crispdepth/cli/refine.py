"""`crispdepth refine`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from crispdepth import models
from crispdepth.cli.batch import check_matte, report, run_clips, run_jobs, save_depth
from crispdepth.cli.console import (
    Channel,
    DepthKind,
    Device,
    Formats,
    Matte,
    Missing,
    Output,
    Overwrite,
    Rate,
    Runtime,
    Scale,
    Steady,
    note,
)
from crispdepth.data.reading import Reading
from crispdepth.depth import Depth, check_scale, parse_kind
from crispdepth.io.clips import DEFAULT_RATE
from crispdepth.io.formats import FORMATS
from crispdepth.io.jobs import Destination, Job, plan_pairs
from crispdepth.io.naming import no_result
from crispdepth.io.photo import Photo, read_photo
from crispdepth.video.depth_clips import read_depth_clip
from crispdepth.video.run import Finder, Options, paired


def refine(
    image: Annotated[Path, typer.Argument(help="A photo, a folder of them, or a video.")],
    depth: Annotated[Path, typer.Argument(help="Its depth: a file, a folder, or a video.")],
    output: Output,
    kind: DepthKind = None,
    scale: Scale = None,
    missing: Missing = None,
    channel: Channel = None,
    fill: Annotated[bool, typer.Option("--fill", help="Fill the holes too.")] = False,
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
    reading = Reading(None if kind is None else parse_kind(kind), scale, missing, channel)
    jobs, sources = plan_pairs(image, depth, Destination(output, formats, overwrite, note))
    check_matte(jobs, matte)

    def read(job: Job) -> tuple[Photo, Depth]:
        if job.photo not in sources:
            raise no_result(job.photo, depth)
        theirs = reading.read(*sources[job.photo])
        for name in job.outputs:
            FORMATS[name].check(theirs.kind)
        return read_photo(job.photo), theirs

    def work(pairs: list[tuple[Photo, Depth]]) -> list[Depth]:
        return [models.refine(*pair, fill, device, runtime) for pair in pairs]

    def write(job: Job, pair: tuple[Photo, Depth], sharp: Depth) -> None:
        save_depth(job, pair[0], sharp, matte)

    def find(job: Job) -> Finder:
        theirs = read_depth_clip(sources[job.photo][0], **asdict(reading))
        return paired(
            theirs, lambda pixels, each: models.refine(pixels, each, fill, device, runtime)
        )

    failed = run_jobs(jobs, read, work, write, "Refining")
    failed += run_clips(jobs, find, Options(rate, steady, matte))
    report(jobs, failed, "sharpened", output)
    if failed:
        raise typer.Exit(1)
