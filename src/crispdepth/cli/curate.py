"""`crispdepth curate`."""

from pathlib import Path
from typing import Annotated

import typer

from crispdepth.cli.console import Device, Overwrite, note, reporter


def curate(
    manifest: Annotated[
        Path, typer.Argument(help="A CSV of photos and depth, or a published data set's folder.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for the scores and the report.")
    ],
    keep: Annotated[
        float | None,
        typer.Option(help="The share to keep, up to 1. [default: pairs that score 0.5 or more]"),
    ] = None,
    score: Annotated[str, typer.Option(help="judge, or sacf for the paper's filter.")] = "judge",
    gamma: Annotated[float, typer.Option(help="SACF's threshold on the S-measure.")] = 0.8,
    masks: Annotated[
        bool, typer.Option("--masks", help="Also mask the pixels that look wrong in kept.csv.")
    ] = False,
    overwrite: Overwrite = False,
    device: Device = "auto",
) -> None:
    """Score how well each depth map fits its photo, and write a manifest of the sound pairs."""
    from crispdepth.curation import outputs, run

    with reporter() as report:
        settings = run.Settings(score, gamma, keep, masks)
        outcome = run.curate(manifest, output, settings, device, report, overwrite)
    typer.echo("\n".join(outcome.lines()))
    note(f"Wrote {outputs.SCORES}, {outputs.KEPT} and {outputs.PAGE} to {output}")
