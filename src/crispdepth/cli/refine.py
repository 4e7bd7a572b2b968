"""`crispdepth refine`."""

from pathlib import Path
from typing import Annotated

import typer

from crispdepth import models
from crispdepth.cli.batch import report, run_jobs
from crispdepth.cli.console import Device, Formats, Output, Runtime
from crispdepth.depth import Depth, check_scale, parse_kind, read_depth
from crispdepth.io.formats import FORMATS
from crispdepth.io.jobs import Job, plan_pairs
from crispdepth.io.naming import no_result
from crispdepth.io.photo import Photo, read_photo


def refine(
    image: Annotated[Path, typer.Argument(help="A photo, or a folder of them.")],
    depth: Annotated[Path, typer.Argument(help="Its depth file, or a folder of them.")],
    output: Output,
    kind: Annotated[
        str | None, typer.Option(help="What the depth holds: metric, relative or disparity.")
    ] = None,
    scale: Annotated[float | None, typer.Option(help="Divide its stored values by this.")] = None,
    missing: Annotated[
        float | None, typer.Option(help="The stored value that marks a hole.")
    ] = None,
    fill: Annotated[bool, typer.Option("--fill", help="Fill the holes too.")] = False,
    formats: Formats = None,
    device: Device = "auto",
    runtime: Runtime = None,
) -> None:
    """Put the edges of existing depth on the photo's edges."""
    check_scale(scale)
    stated = None if kind is None else parse_kind(kind)
    jobs, sources = plan_pairs(image, depth, output, formats)

    def read(job: Job) -> tuple[Photo, Depth]:
        if job.photo not in sources:
            raise no_result(job.photo, depth)
        theirs = read_depth(sources[job.photo], stated, scale, missing)
        for name in job.outputs:
            FORMATS[name].check_kind(theirs.kind)
        return read_photo(job.photo), theirs

    def work(pairs: list[tuple[Photo, Depth]]) -> list[Depth]:
        return [models.refine(*pair, fill, device, runtime) for pair in pairs]

    def write(job: Job, pair: tuple[Photo, Depth], sharp: Depth) -> None:
        for name, path in job.outputs.items():
            sharp.save(path, name, photo=pair[0])

    failed = run_jobs(jobs, read, work, write, "Refining")
    report(jobs, failed, "sharpened", output)
    if failed:
        raise typer.Exit(1)
