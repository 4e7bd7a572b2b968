"""`crispdepth train`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import TaskID

from crispdepth.cli.console import Device, note, printable, progress_bar, training_extra


def train(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The run's folder, which then loads as a model.")
    ],
    manifest: Annotated[
        Path | None, typer.Argument(help="A CSV of photos and depth. A config may list more.")
    ] = None,
    start: Annotated[
        str | None,
        typer.Option("--from", help="A preset, a trained folder, or scratch. [default: general]"),
    ] = None,
    config: Annotated[Path | None, typer.Option(help="A TOML file of settings.")] = None,
    steps: Annotated[int | None, typer.Option(help="[default: 1000]")] = None,
    device: Device = "auto",
) -> None:
    """Train a model on photos with depth. A rerun resumes."""
    with training_extra():
        from crispdepth.training import run
        from crispdepth.training.recipe import Recipe, Source, read_recipe

    recipe = Recipe() if config is None else read_recipe(config)
    if manifest is not None and manifest.resolve() not in [
        each.manifest.resolve() for each in recipe.data
    ]:
        recipe = replace(recipe, data=(Source(manifest), *recipe.data))
    recipe = replace(
        recipe, start=start or recipe.start, steps=recipe.steps if steps is None else steps
    )

    tasks: dict[str, TaskID] = {}
    with progress_bar() as progress:

        def report(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = progress.add_task(printable(stage), total=total)
            progress.update(tasks[stage], completed=done)
            if progress.disable and 10 * done // total > 10 * (done - 1) // total:
                note(f"{stage}: {done}/{total}")

        run.train(recipe, output, device, report)
    note(f"Wrote the model to {output}")
