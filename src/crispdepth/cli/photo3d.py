"""`crispdepth photo3d`."""

from pathlib import Path
from typing import Annotated

import typer

from crispdepth.cli.console import (
    Channel,
    DepthFile,
    DepthKind,
    Device,
    EffectModel,
    Missing,
    Overwrite,
    PhotoFile,
    Quality,
    Scale,
    note,
    reporter,
)
from crispdepth.data.reading import Reading
from crispdepth.effects.files import (
    DEFAULT_SECONDS,
    PICTURES,
    DepthSource,
    check_output,
    save_loop,
    save_picture,
)
from crispdepth.effects.parallax import DEFAULT_SHIFT, MOST_SHIFT, stereo_pair
from crispdepth.io.photo import read_photo


def photo3d(
    image: PhotoFile,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="An MP4 for a loop, or a picture for a stereo pair."),
    ],
    shift: Annotated[
        float,
        typer.Option(
            min=0,
            max=MOST_SHIFT,
            help="How far near moves against far, in percent of the longer side.",
        ),
    ] = DEFAULT_SHIFT,
    seconds: Annotated[
        float, typer.Option(min=0.1, max=60, help="One loop's length.")
    ] = DEFAULT_SECONDS,
    depth: DepthFile = None,
    kind: DepthKind = None,
    scale: Scale = None,
    missing: Missing = None,
    channel: Channel = None,
    model: EffectModel = None,
    quality: Quality = "balanced",
    overwrite: Overwrite = False,
    device: Device = "auto",
) -> None:
    """Make a looping parallax video, or a side-by-side stereo pair."""
    check_output(output, (".mp4", *PICTURES), overwrite, image, depth)
    photo = read_photo(image)
    source = DepthSource(depth, Reading(kind, scale, missing, channel), model, quality, device)
    found = source.depth_of(photo)
    if output.suffix.lower() == ".mp4":
        with reporter() as report:
            save_loop(output, photo, found, shift, seconds, report)
    else:
        save_picture(output, stereo_pair(photo, found, shift), photo)
    note(f"Wrote {output}")
