"""`crispdepth predict`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from crispdepth.camera import Camera
from crispdepth.cli.batch import Pipeline, check_matte, report, run_clips, save_depth
from crispdepth.cli.console import (
    MODELS,
    Device,
    Force,
    Formats,
    Matte,
    ModelKind,
    Output,
    Overwrite,
    Panorama,
    Quality,
    Rate,
    Refiner,
    Runtime,
    Steady,
    note,
    stated_camera,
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
from crispdepth.models.base import Model
from crispdepth.models.presets import find_refiner
from crispdepth.models.refining import left_out_error, to_metres
from crispdepth.refiners.ecfnet import STAGES
from crispdepth.video.run import Options


@dataclass
class _Prediction:
    """What the command does with each photo and clip."""

    model: Model
    camera: Camera | None
    refiner: str
    matte: bool
    points: np.ndarray | None
    """Known distances, as rows of x, y and metres."""
    assumed: set[Path] = field(default_factory=set)
    """The inputs whose metres rest on an assumed focal length."""

    def write(
        self, job: Job, photo: Photo, result: tuple[Depth, dict[str, np.ndarray] | None]
    ) -> None:
        depth, stages = result
        if self.points is None:
            self._noted(job, depth)
        else:
            error = left_out_error(depth, self.points, photo)
            depth = to_metres(depth, self.points, photo=photo)
            if error is not None:
                note(f"At points left out of the fit, the median error is {error:.1%}")
        save_depth(job, photo, depth, self.matte)
        for name, picture in (stages or {}).items():
            write_array(job.pictures[name], picture, {"encoding": "preview"})

    def stream(self, job: Job, frames: Iterator[Photo]) -> Iterator[Depth]:
        for depth in self.model.for_clip().predict_batch(frames, self.camera, self.refiner):
            yield self._noted(job, depth)

    def _noted(self, job: Job, depth: Depth) -> Depth:
        if depth.camera is not None and depth.camera.source == "assumed":
            self.assumed.add(job.photo)
        return depth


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
        float | None,
        typer.Option(help="The focal length in pixels. [default: from EXIF, or predicted]"),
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
    panorama: Panorama = False,
    force: Force = False,
    overwrite: Overwrite = False,
    model_kind: ModelKind = None,
    device: Device = "auto",
    runtime: Runtime = None,
) -> None:
    """Predict depth for photos and videos."""
    camera = stated_camera(focal, panorama)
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
    predictor = load(model, device, model_kind, quality, runtime, force or known is not None)
    kind = predictor.kind if known is None else "metric"
    find_refiner(refiner, predictor.best_refiner, stages)
    for name in jobs[0].outputs.keys() & FORMATS:
        FORMATS[name].check(kind, predictor.extras)
    task = _Prediction(predictor, camera, refiner, matte, known)
    batch = 1 if stages else predictor.backend.batch
    with Pipeline(
        jobs, lambda job: only or read_photo(job.photo), task.write, "Predicting", batch
    ) as pipeline:
        for photos in pipeline:
            with pipeline.skipping_faults():
                pictures = dict[str, np.ndarray]() if stages else None
                pipeline.write(
                    list(
                        zip(
                            predictor.predict_photos(photos, camera, refiner, pictures),
                            repeat(pictures),
                        )
                    )
                )
    failed = pipeline.failed + run_clips(jobs, task.stream, Options(rate, steady, matte))
    report(jobs, failed, kind, output)
    if task.assumed:
        note(
            f"{len(task.assumed)} had no focal length, so their metres assume the training "
            "camera's field of view; give --focal"
        )
    if failed:
        raise typer.Exit(1)
