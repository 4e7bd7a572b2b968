"""`crispdepth predict`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from crispdepth.camera import Camera
from crispdepth.cli.batch import check_matte, report, run_clips, run_jobs, save_depth
from crispdepth.cli.console import (
    MODELS,
    Device,
    Formats,
    Matte,
    ModelKind,
    Output,
    Overwrite,
    Quality,
    Rate,
    Refiner,
    Runtime,
    Steady,
    note,
)
from crispdepth.data.points import read_points
from crispdepth.depth import Depth
from crispdepth.errors import CrispdepthError
from crispdepth.io.clips import DEFAULT_RATE
from crispdepth.io.finding import gather_photos, is_clip
from crispdepth.io.formats import FORMATS
from crispdepth.io.jobs import Destination, Job, plan_jobs
from crispdepth.io.photo import Photo, read_photo
from crispdepth.io.writing import write_array
from crispdepth.models import DEFAULT_MODEL, load
from crispdepth.models.anchoring import to_metres
from crispdepth.models.presets import STAGES, find_refiner
from crispdepth.video.run import Finder, Options

_Made = tuple[Depth, dict[str, np.ndarray]]


def predict(
    inputs: Annotated[
        list[Path],
        typer.Argument(help="Photos, videos, folders of them, or frames such as plate.####.exr."),
    ],
    output: Output,
    model: Annotated[str, typer.Option(help=MODELS)] = DEFAULT_MODEL,
    formats: Formats = None,
    quality: Quality = "balanced",
    refiner: Refiner = "auto",
    stages: Annotated[
        bool, typer.Option("--stages", help="Also write a picture of each of ECFNet's stages.")
    ] = False,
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
    rate: Rate = DEFAULT_RATE,
    steady: Steady = True,
    matte: Matte = False,
    overwrite: Overwrite = False,
    model_kind: ModelKind = None,
    device: Device = "auto",
    runtime: Runtime = None,
) -> None:
    """Predict depth for photos and videos."""
    camera = None if focal is None else Camera(focal)
    to, others = Destination(output, formats, overwrite, note), [points] if points else []
    jobs = plan_jobs(*gather_photos(inputs, True), to, STAGES if stages else (), others)
    check_matte(jobs, matte)
    is_one_photo = len(jobs) == 1 and not is_clip(jobs[0].photo)
    if points is None and scale is not None:
        raise CrispdepthError("--scale describes --points, which is not given")
    if points is not None and not is_one_photo:
        raise CrispdepthError("--points describes one photo, and not several or a video")
    only = known = None
    if is_one_photo:  # bad input fails before the model loads
        only = read_photo(jobs[0].photo)
        if points is not None:
            known = read_points(points, only.pixels.shape[:2], scale)
    predictor = load(model, device, model_kind, quality, runtime)
    kind = predictor.kind if known is None else "metric"
    find_refiner(refiner, predictor.best_refiner, stages)
    for name in jobs[0].outputs.keys() & FORMATS:
        FORMATS[name].check(kind, predictor.extras)
    assumed = set()

    def noted(job: Job, depth: Depth) -> Depth:
        if depth.camera is not None and depth.camera.source == "assumed":
            assumed.add(job.photo)
        return depth

    def work(photos: list[Photo]) -> list[_Made]:
        if not stages:
            return [(each, {}) for each in predictor.predict_batch(photos, camera, refiner)]
        pictures: dict[str, np.ndarray] = {}
        return [(predictor.predict(photos[0], camera, refiner, pictures), pictures)]

    def write(job: Job, photo: Photo, made: _Made) -> None:
        depth = noted(job, made[0]) if known is None else to_metres(made[0], known)
        save_depth(job, photo, depth, matte)
        for name, picture in made[1].items():
            write_array(job.pictures[name], picture, {"encoding": "preview"})

    def find(job: Job) -> Finder:
        return lambda frames: (
            noted(job, each) for each in predictor.predict_batch(frames, camera, refiner)
        )

    batch = 1 if stages else predictor.target.batch
    failed = run_jobs(
        jobs, lambda job: only or read_photo(job.photo), work, write, "Predicting", batch
    )
    failed += run_clips(jobs, find, Options(rate, steady, matte))
    report(jobs, failed, kind, output)
    if assumed:
        note(
            f"{len(assumed)} had no focal length, so their metres assume the training "
            "camera's field of view; give --focal"
        )
    if failed:
        raise typer.Exit(1)
