"""`crispdepth predict`."""

from pathlib import Path
from typing import Annotated

import typer

from crispdepth.camera import Camera
from crispdepth.cli.console import MODELS, Device, ModelKind, complain, note, progress_bar
from crispdepth.data.points import read_points
from crispdepth.errors import CrispdepthError
from crispdepth.io.formats import FORMATS
from crispdepth.io.jobs import plan_jobs, refuse_inputs
from crispdepth.io.photo import read_photo
from crispdepth.models import DEFAULT_MODEL, load
from crispdepth.models.anchoring import to_metres


def predict(
    inputs: Annotated[list[Path], typer.Argument(help="Photos, or folders of them.")],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="A folder, or one file with a depth format's suffix."),
    ],
    model: Annotated[str, typer.Option(help=MODELS)] = DEFAULT_MODEL,
    formats: Annotated[
        str | None,
        typer.Option(
            "--format", help=f"Any of {', '.join(FORMATS)}, with commas. [default: png,preview]"
        ),
    ] = None,
    focal: Annotated[
        float | None, typer.Option(help="The focal length in pixels. [default: from EXIF]")
    ] = None,
    points: Annotated[
        Path | None,
        typer.Option(
            help="Known distances in one photo: a CSV of x, y, metres, or a sparse depth file."
        ),
    ] = None,
    scale: Annotated[
        float | None, typer.Option(help="Divide the points' stored distances by this.")
    ] = None,
    model_kind: ModelKind = None,
    device: Device = "auto",
) -> None:
    """Predict depth for photos."""
    camera = None if focal is None else Camera(focal)
    jobs = plan_jobs(inputs, output, formats)
    if points is None and scale is not None:
        raise CrispdepthError("--scale describes --points, which is not given")
    if points is not None and len(jobs) > 1:
        raise CrispdepthError("--points describes one photo, but there are several")
    only = known = None
    if len(jobs) == 1:  # bad input fails before the model loads
        only = read_photo(jobs[0].photo)
        if points is not None:
            refuse_inputs(list(jobs[0].outputs.values()), [points])
            known = read_points(points, only.pixels.shape[:2], scale)
    predictor = load(model, device, model_kind)
    kind = predictor.kind if known is None else "metric"
    for name in jobs[0].outputs:
        FORMATS[name].check_kind(kind)

    failed = assumed = 0
    with progress_bar() as progress:
        for job in progress.track(jobs, description="Predicting"):
            try:
                photo = only or read_photo(job.photo)
                depth = predictor.predict(photo, camera)
                if known is not None:
                    depth = to_metres(depth, known)
                for name, path in job.outputs.items():
                    depth.save(path, name, photo=photo)
                assumed += depth.camera is not None and depth.camera.source == "assumed"
            except CrispdepthError as error:
                if len(jobs) == 1:
                    raise
                named = str(error).startswith(str(job.photo))
                complain(error if named else CrispdepthError(f"{job.photo}: {error}"))
                failed += 1
    done = f"{len(jobs) - failed} of {len(jobs)} photos" if len(jobs) > 1 else "1 photo"
    note(f"Wrote {kind} depth for {done} to {output}")
    if assumed and known is None:
        note(
            f"{assumed} had no focal length, so their metres assume the training "
            "camera's field of view; give --focal"
        )
    if failed:
        raise typer.Exit(1)
