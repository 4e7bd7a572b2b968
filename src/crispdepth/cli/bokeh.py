"""`crispdepth bokeh`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from crispdepth import effects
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
)
from crispdepth.data.reading import Reading
from crispdepth.effects.bokeh import DEFAULT_APERTURE, MOST_APERTURE, check_focus
from crispdepth.effects.files import (
    PICTURES,
    DepthSource,
    check_output,
    save_picture,
)
from crispdepth.errors import CrispdepthError
from crispdepth.io.photo import read_photo


def bokeh(
    image: PhotoFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="A JPEG, PNG or TIFF file.")],
    focus: Annotated[
        str | None, typer.Option(help="X,Y in pixels of the upright photo. [default: the subject]")
    ] = None,
    aperture: Annotated[
        float,
        typer.Option(
            min=0, max=MOST_APERTURE, help="The widest blur, in percent of the longer side."
        ),
    ] = DEFAULT_APERTURE,
    highlights: Annotated[
        float,
        typer.Option(min=0, max=8, help="Stops by which clipped lights were really brighter."),
    ] = 0,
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
    """Blur a photo as a wide lens would."""
    check_output(output, PICTURES, overwrite, image, depth)
    photo, point = read_photo(image), None if focus is None else _point(focus)
    check_focus(point, photo.pixels.shape)
    source = DepthSource(depth, Reading(kind, scale, missing, channel), model, quality, device)
    found = source.depth_of(photo)
    save_picture(output, effects.bokeh(photo, found, point, aperture, highlights), photo)
    note(f"Wrote {output}")


def _point(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, re.split(r"\s*[,;x ]\s*", text.strip(" ()")))
    except ValueError:
        raise CrispdepthError(f"--focus is X,Y in pixels, such as 320,240, not {text!r}") from None
    return x, y
