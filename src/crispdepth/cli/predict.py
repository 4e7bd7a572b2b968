"""`crispdepth predict`."""

from pathlib import Path
from typing import Annotated

import typer

from crispdepth.camera import Camera
from crispdepth.cli.console import Device, complain, note, progress_bar
from crispdepth.errors import CrispdepthError
from crispdepth.io.formats import FORMATS
from crispdepth.io.jobs import plan_jobs
from crispdepth.io.photo import open_image, read_photo
from crispdepth.models import DEFAULT_MODEL, load


def predict(
    inputs: Annotated[list[Path], typer.Argument(help="Photos, or folders of them.")],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="A folder, or one file with a depth format's suffix."),
    ],
    model: Annotated[
        str, typer.Option(help="general (relative depth), indoor (metres), or a trained folder.")
    ] = DEFAULT_MODEL,
    formats: Annotated[
        str | None,
        typer.Option(
            "--format", help=f"Any of {', '.join(FORMATS)}, with commas. [default: png,preview]"
        ),
    ] = None,
    focal: Annotated[
        float | None, typer.Option(help="The focal length in pixels. [default: from EXIF]")
    ] = None,
    device: Device = "auto",
) -> None:
    """Predict depth for photos."""
    camera = None if focal is None else Camera(focal)
    jobs = plan_jobs(inputs, output, formats)
    if len(jobs) == 1:
        with open_image(jobs[0].photo):  # a bad header fails before the model loads
            pass
    predictor = load(model, device)
    for name in jobs[0].outputs:
        FORMATS[name].check_kind(predictor.kind)

    failed = assumed = 0
    with progress_bar() as progress:
        for job in progress.track(jobs, description="Predicting"):
            try:
                photo = read_photo(job.photo)
                depth = predictor.predict(photo, camera)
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
    note(f"Wrote {predictor.kind} depth for {done} to {output}")
    if assumed:
        note(
            f"{assumed} had no focal length, so their metres assume the training "
            "camera's field of view; give --focal"
        )
    if failed:
        raise typer.Exit(1)
