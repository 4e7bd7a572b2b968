"""`crispdepth evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from crispdepth.cli.console import (
    MODELS,
    Channel,
    Device,
    ModelKind,
    Overwrite,
    Quality,
    Refiner,
    Runtime,
    note,
    printable,
    progress_bar,
)
from crispdepth.data.reading import ReadOptions
from crispdepth.errors import CrispdepthError
from crispdepth.evaluation.protocols import ALIGNMENTS, PROTOCOLS
from crispdepth.models import DEFAULT_MODEL


def evaluate(
    manifest: Annotated[
        Path, typer.Argument(help="A CSV of photos and true depth, or a data set's folder.")
    ],
    model: Annotated[str | None, typer.Option(help=f"{MODELS} [default: {DEFAULT_MODEL}]")] = None,
    predictions: Annotated[
        Path | None, typer.Option(help="A folder of depth files to score in place of a model.")
    ] = None,
    protocol: Annotated[str, typer.Option(help=f"One of {', '.join(PROTOCOLS)}.")] = "full",
    align: Annotated[str, typer.Option(help=f"One of auto, {', '.join(ALIGNMENTS)}.")] = "auto",
    json: Annotated[Path | None, typer.Option(help="Write the figures to this file.")] = None,
    report: Annotated[
        Path | None, typer.Option(help="Write a page of error maps into this folder.")
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(help="What the predictions hold: metric, relative, disparity or affine."),
    ] = None,
    scale: Annotated[
        float | None, typer.Option(help="Divide the predictions' stored values by this.")
    ] = None,
    missing: Annotated[
        float | None, typer.Option(help="The stored value that marks a hole in a prediction.")
    ] = None,
    channel: Channel = None,
    overwrite: Overwrite = False,
    quality: Quality = "balanced",
    refiner: Refiner = "auto",
    model_kind: ModelKind = None,
    device: Device = "auto",
    runtime: Runtime = None,
) -> None:
    """Score a model, or a folder of anyone's predictions."""
    from crispdepth.evaluation.report import PAGE
    from crispdepth.evaluation.run import FromFolder, FromModel, run_evaluation

    read_options = ReadOptions(kind, scale, missing, channel)
    if predictions is None and read_options != ReadOptions():
        raise CrispdepthError(
            "--kind, --scale, --missing and --channel describe --predictions; "
            "the manifest describes the truth"
        )
    if predictions is not None and model is not None:
        raise CrispdepthError("give --model or --predictions, not both")
    if predictions is not None and refiner not in ("auto", "none"):
        raise CrispdepthError("--refiner is for --model; run crispdepth refine on predictions")
    subject = (
        FromModel(model or DEFAULT_MODEL, device, model_kind, refiner, quality, runtime)
        if predictions is None
        else FromFolder(predictions, read_options)
    )
    with progress_bar() as progress:
        summary = run_evaluation(
            manifest,
            subject,
            protocol,
            align,
            json,
            report,
            lambda pairs: progress.track(pairs, description="Scoring"),
            overwrite,
        )
    typer.echo("\n".join(map(printable, summary.heading())) + "\n")
    for label, value in summary.table():
        typer.echo(f"{label:<28}{value:>10}")
    if report is not None:
        note(f"Wrote {report / PAGE}")
