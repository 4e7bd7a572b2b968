"""`crispdepth render`."""

from pathlib import Path
from typing import Annotated

import typer

from crispdepth.cli.console import extra, note, progress_bar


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
    with extra("train"):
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
