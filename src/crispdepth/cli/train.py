"""`crispdepth train`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import TaskID

from crispdepth.cli.console import Device, ModelKind, note, printable, progress_bar, training_extra
from crispdepth.errors import CrispdepthError
from crispdepth.models import DEFAULT_MODEL


def train(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The run's folder, which then loads as a model.")
    ],
    data: Annotated[
        Path | None,
        typer.Argument(help="A CSV of photos and depth; for --refiner, a folder of photos."),
    ] = None,
    start: Annotated[
        str | None,
        typer.Option(
            "--from",
            help="A preset, a folder or scratch; for --refiner, any model. [default: general]",
        ),
    ] = None,
    config: Annotated[Path | None, typer.Option(help="A TOML file of settings.")] = None,
    steps: Annotated[int | None, typer.Option(help="[default: 1000; 400 for --refiner]")] = None,
    refiner: Annotated[
        str | None, typer.Option(help="ecfnet trains its two modules and leaves the model frozen.")
    ] = None,
    model_kind: ModelKind = None,
    device: Device = "auto",
) -> None:
    """Train a model on photos with depth, or ECFNet on photos alone. A rerun resumes."""
    with training_extra():
        from crispdepth.training import ecfnet, run
        from crispdepth.training.recipe import Recipe, Source, read_recipe

    if refiner is not None:
        if refiner != "ecfnet":
            raise CrispdepthError(f"only the refiner ecfnet can be trained, not {refiner!r}")
        if data is None or config is not None:
            raise CrispdepthError("--refiner ecfnet takes a folder of photos, and no --config")
        steps = ecfnet.STEPS if steps is None else steps
        with _reporter() as report:
            ecfnet.train_ecfnet(
                start or DEFAULT_MODEL, data, output, steps, device, model_kind, report
            )
    else:
        if data is not None and data.is_dir():
            raise CrispdepthError(f"{data}: is no manifest; photos alone train --refiner ecfnet")
        recipe = Recipe() if config is None else read_recipe(config)
        if data is not None and data.resolve() not in [
            each.manifest.resolve() for each in recipe.data
        ]:
            recipe = replace(recipe, data=(Source(data), *recipe.data))
        steps = recipe.steps if steps is None else steps
        with _reporter() as report:
            run.train(
                replace(recipe, start=start or recipe.start, steps=steps), output, device, report
            )
    note(f"Wrote the model to {output}")


@contextmanager
def _reporter() -> Iterator[Callable[[str, int, int], None]]:
    """A bar for each stage; with no terminal, a line for each tenth."""
    tasks: dict[str, TaskID] = {}
    with progress_bar() as progress:

        def report(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = progress.add_task(printable(stage), total=total)
            progress.update(tasks[stage], completed=done)
            if progress.disable and 10 * done // total > 10 * (done - 1) // total:
                note(f"{stage}: {done}/{total}")

        yield report
