"""`crispdepth bokeh`, `cloud` and `photo3d`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from crispdepth import effects
from crispdepth.camera import Camera
from crispdepth.cli.console import (
    Channel,
    DepthFile,
    DepthKind,
    Device,
    EffectModel,
    Force,
    Missing,
    Overwrite,
    PhotoFile,
    Quality,
    Scale,
    note,
    reporter,
)
from crispdepth.data.reading import ReadOptions
from crispdepth.effects.bokeh import DEFAULT_APERTURE, MOST_APERTURE, check_focus
from crispdepth.effects.cloud import MOST_POINTS, own_camera, point_cloud
from crispdepth.effects.files import (
    DEFAULT_SECONDS,
    PICTURES,
    DepthSource,
    check_output,
    save_loop,
    save_picture,
)
from crispdepth.effects.parallax import DEFAULT_SHIFT, MOST_SHIFT, stereo_pair
from crispdepth.errors import CrispdepthError
from crispdepth.io.clouds import SUFFIXES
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
    source = DepthSource(depth, ReadOptions(kind, scale, missing, channel), model, quality, device)
    scene_depth = source.depth_of(photo)
    save_picture(output, effects.bokeh(photo, scene_depth, point, aperture, highlights), photo)
    note(f"Wrote {output}")


def _point(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, re.split(r"\s*[,;x ]\s*", text.strip(" ()")))
    except ValueError:
        raise CrispdepthError(f"--focus is X,Y in pixels, such as 320,240, not {text!r}") from None
    return x, y


def cloud(
    image: PhotoFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="A PLY or GLB file.")],
    mesh: Annotated[
        bool, typer.Option("--mesh", help="Join the points, but not across steps.")
    ] = False,
    focal: Annotated[
        float | None,
        typer.Option(help="The focal length in pixels. [default: from EXIF, or predicted]"),
    ] = None,
    fov: Annotated[
        float | None, typer.Option(help="Or the horizontal field of view, in degrees.")
    ] = None,
    centre: Annotated[
        tuple[float, float] | None, typer.Option(help="The principal point. [default: the middle]")
    ] = None,
    ratio: Annotated[
        float | None, typer.Option(help="For disparity: the farthest distance over the nearest.")
    ] = None,
    max_points: Annotated[
        int, typer.Option(min=4, help="A larger photo is thinned.")
    ] = MOST_POINTS,
    depth: DepthFile = None,
    kind: DepthKind = None,
    scale: Scale = None,
    missing: Missing = None,
    channel: Channel = None,
    model: EffectModel = None,
    quality: Quality = "balanced",
    force: Force = False,
    overwrite: Overwrite = False,
    device: Device = "auto",
) -> None:
    """Make a coloured point cloud or mesh."""
    check_output(output, SUFFIXES, overwrite, image, depth)
    if focal is not None and fov is not None:
        raise CrispdepthError("give --focal or --fov, not both")
    photo = read_photo(image)
    camera = None if focal is None else Camera(focal)
    camera = camera if fov is None else Camera.from_fov(fov, photo.pixels.shape[1])
    source = DepthSource(
        depth, ReadOptions(kind, scale, missing, channel), model, quality, device, force
    )
    scene_depth = source.depth_of(photo, camera)
    camera = camera or own_camera(photo, scene_depth)
    if centre is not None:
        camera = Camera(camera.fx, camera.fy, *centre, camera.source)
    made = point_cloud(photo, scene_depth, camera, mesh, ratio, max_points)
    made.save(output)
    lens = f"focal length {camera.fx:.0f} px ({camera.source})"
    note(f"Wrote {len(made.points):,} points to {output}; {lens}")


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
    source = DepthSource(depth, ReadOptions(kind, scale, missing, channel), model, quality, device)
    scene_depth = source.depth_of(photo)
    if output.suffix.lower() == ".mp4":
        with reporter() as report:
            save_loop(output, photo, scene_depth, shift, seconds, report)
    else:
        save_picture(output, stereo_pair(photo, scene_depth, shift), photo)
    note(f"Wrote {output}")
