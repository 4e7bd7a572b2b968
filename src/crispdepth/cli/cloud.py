"""`crispdepth cloud`."""

from pathlib import Path
from typing import Annotated

import typer

from crispdepth.camera import Camera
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
from crispdepth.effects.cloud import MOST_POINTS, own_camera, point_cloud
from crispdepth.effects.files import (
    DepthSource,
    check_output,
)
from crispdepth.errors import CrispdepthError
from crispdepth.io.clouds import SUFFIXES
from crispdepth.io.photo import read_photo


def cloud(
    image: PhotoFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="A PLY or GLB file.")],
    mesh: Annotated[
        bool, typer.Option("--mesh", help="Join the points, but not across steps.")
    ] = False,
    focal: Annotated[
        float | None, typer.Option(help="The focal length in pixels. [default: from EXIF]")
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
    source = DepthSource(depth, Reading(kind, scale, missing, channel), model, quality, device)
    found = source.depth_of(photo, camera)
    camera = camera or own_camera(photo, found)
    if centre is not None:
        camera = Camera(camera.fx, camera.fy, *centre, camera.source)
    made = point_cloud(photo, found, camera, mesh, ratio, max_points)
    made.save(output)
    lens = f"focal length {camera.fx:.0f} px ({camera.source})"
    note(f"Wrote {len(made.points):,} points to {output}; {lens}")
