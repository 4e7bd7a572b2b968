"""`crispdepth curate` and `render`, which prepare training data."""

from pathlib import Path
from typing import Annotated

import typer

from crispdepth.cli.console import Device, Overwrite, note, progress_bar, reporter
from crispdepth.errors import needs_extra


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
    with needs_extra("torch", "this command"):
        from crispdepth.curation import outputs, run

    with reporter() as report:
        settings = run.Settings(score, gamma, keep, masks)
        outcome = run.curate(manifest, output, settings, device, report, overwrite)
    typer.echo("\n".join(outcome.lines()))
    note(f"Wrote {outputs.SCORES}, {outputs.KEPT} and {outputs.PAGE} to {output}")


def render(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A new folder, or one to go on with.")
    ],
    count: Annotated[int, typer.Option(min=1)] = 100,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    width: Annotated[int, typer.Option(min=32, max=4096)] = 512,
    height: Annotated[int, typer.Option(min=32, max=4096)] = 384,
    textures: Annotated[
        Path | None, typer.Option(help="A folder of photos to paint on surfaces.")
    ] = None,
    masks: Annotated[
        Path | None, typer.Option(help="Masks of those photos' subjects, to paste as cut-outs.")
    ] = None,
) -> None:
    """Render scenes with exact depth, and their manifest."""
    with needs_extra("train", "this command"):
        from crispdepth.data.scenes.folder import write_scenes

    with progress_bar() as progress:
        manifest = write_scenes(
            output,
            count,
            seed,
            (height, width),
            textures,
            masks,
            lambda numbers: progress.track(numbers, description="Rendering"),
        )
    note(f"Wrote {manifest}")
