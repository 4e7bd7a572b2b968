"""`crispdepth bokeh`, `cloud` and `photo3d`."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from crispdepth.camera import Camera
from crispdepth.cli.batch import Pipeline
from crispdepth.cli.console import (
    Channel,
    DepthFile,
    DepthKind,
    Device,
    EffectModel,
    Force,
    Missing,
    Overwrite,
    Panorama,
    PhotoFile,
    Quality,
    Scale,
    note,
    reporter,
    stated_camera,
)
from crispdepth.data.reading import ReadOptions
from crispdepth.depth import Depth
from crispdepth.effects.bokeh import DEFAULT_APERTURE, MOST_APERTURE
from crispdepth.effects.cloud import MOST_POINTS, own_camera, point_cloud
from crispdepth.effects.files import (
    DEFAULT_SECONDS,
    PICTURES,
    DepthSource,
    check_output,
    save_bokeh,
    save_loop,
    save_picture,
)
from crispdepth.effects.matting import check_focus
from crispdepth.effects.parallax import DEFAULT_SHIFT, MOST_SHIFT, for_loop, stereo_pair
from crispdepth.errors import CrispdepthError
from crispdepth.io.clouds import SUFFIXES
from crispdepth.io.jobs import Destination, Job, plan_pictures
from crispdepth.io.naming import no_result
from crispdepth.io.photo import Photo, read_photo


def bokeh(
    image: Annotated[Path, typer.Argument(help="A photo, or a folder of them.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A JPEG, PNG or TIFF; or a folder.")
    ],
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
    point, read_options = (
        None if focus is None else _point(focus),
        ReadOptions(kind, scale, missing, channel),
    )
    source = DepthSource(depth, read_options, model, quality, device)
    if image.is_dir():
        _blur_folder(
            image,
            output,
            source,
            overwrite,
            partial(save_bokeh, focus=point, aperture=aperture, highlights=highlights),
        )
        return
    check_output(output, PICTURES, overwrite, image, depth)
    photo = read_photo(image)
    check_focus(point, photo.pixels.shape)
    save_bokeh(output, photo, source.depth_of(photo), point, aperture, highlights)
    note(f"Wrote {output}")


def _blur_folder(
    folder: Path,
    output: Path,
    source: DepthSource,
    overwrite: bool,
    save: Callable[[Path, Photo, Depth], None],
) -> None:
    """`source.file` is a folder of depth files, or the photos' own folder if they hold depth."""
    jobs, files = plan_pictures(
        folder, source.file, Destination(output, None, overwrite, note), "bokeh"
    )

    def read(job: Job) -> tuple[Photo, DepthSource]:
        if source.file is None:
            return read_photo(job.photo), source
        if job.photo not in files and source.file != folder:
            raise no_result(job.photo, source.file)
        return read_photo(job.photo), replace(source, file=files.get(job.photo, [job.photo])[0])

    def write(job: Job, loaded: tuple[Photo, DepthSource], depth: Depth) -> None:
        save(job.outputs["bokeh"], loaded[0], depth)

    with Pipeline(jobs, read, write, "Blurring") as pipeline:
        for batch in pipeline:
            with pipeline.skipping_faults():
                pipeline.write([own.depth_of(photo) for photo, own in batch])
    note(f"Wrote {len(jobs) - pipeline.failed} of {len(jobs)} photos to {output}")
    if pipeline.failed:
        raise typer.Exit(1)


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
    panorama: Panorama = False,
    force: Force = False,
    overwrite: Overwrite = False,
    device: Device = "auto",
) -> None:
    """Make a coloured point cloud or mesh."""
    check_output(output, SUFFIXES, overwrite, image, depth)
    if focal is not None and fov is not None:
        raise CrispdepthError("give --focal or --fov, not both")
    photo = read_photo(image)
    focal = focal if fov is None else Camera.from_fov(fov, photo.pixels.shape[1]).fx
    camera = stated_camera(focal, panorama)
    source = DepthSource(
        depth, ReadOptions(kind, scale, missing, channel), model, quality, device, force
    )
    scene_depth = source.depth_of(photo, camera)
    del source  # and its model
    camera = camera or own_camera(photo, scene_depth)
    if centre is not None:
        camera = Camera(camera.fx, camera.fy, *centre, camera.source)
    made = point_cloud(photo, scene_depth, camera, mesh, ratio, max_points)
    made.save(output)
    lens = f"focal length {camera.fx:.0f} px ({camera.source})"
    lens = "a whole panorama" if camera.source == "panorama" else lens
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
    photo, is_loop = read_photo(image), output.suffix.lower() == ".mp4"
    if is_loop and depth is None:
        photo = for_loop(photo, shift)
    source = DepthSource(depth, ReadOptions(kind, scale, missing, channel), model, quality, device)
    scene_depth = source.depth_of(photo)
    del source  # and its model
    if is_loop:
        with reporter() as report:
            save_loop(output, photo, scene_depth, shift, seconds, report)
    else:
        save_picture(output, stereo_pair(photo, scene_depth, shift), photo)
    note(f"Wrote {output}")
