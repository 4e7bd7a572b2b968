"""`crispdepth train`, and `pack` and `unpack`, which carry a run to another machine."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from crispdepth.cli.console import Device, ModelKind, is_first_process, note, reporter
from crispdepth.errors import CrispdepthError, needs_extra
from crispdepth.io.atomic import refuse_occupied
from crispdepth.io.pieces import join_pieces, split_folder
from crispdepth.models import DEFAULT_MODEL
from crispdepth.models.config import CONFIG_FILE


def train(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The run's folder, which then loads as a model.")
    ],
    data: Annotated[
        Path | None,
        typer.Argument(
            help="A manifest, or a data set's folder. For --refiner, a folder of photos."
        ),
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
    minutes: Annotated[
        float | None, typer.Option(help="Train for so long, in place of a number of steps.")
    ] = None,
    refiner: Annotated[
        str | None, typer.Option(help="ecfnet trains its two modules and leaves the model frozen.")
    ] = None,
    model_kind: ModelKind = None,
    device: Device = "auto",
) -> None:
    """Train a model on photos with depth, or ECFNet on photos alone. A rerun resumes."""
    with needs_extra("train", "this command"):
        from crispdepth.training import ecfnet, run
        from crispdepth.training.recipe import Recipe, Source, read_recipe

    if refiner is not None:
        if refiner != "ecfnet":
            raise CrispdepthError(f"only the refiner ecfnet can be trained, not {refiner!r}")
        if data is None or config is not None or minutes is not None:
            raise CrispdepthError(
                "--refiner ecfnet takes a folder of photos, and no --config or --minutes"
            )
        steps = ecfnet.STEPS if steps is None else steps
        with reporter() as report:
            ecfnet.train_ecfnet(
                start or DEFAULT_MODEL, data, output, steps, device, model_kind, report
            )
    else:
        recipe = Recipe() if config is None else read_recipe(config)
        if data is not None and data.resolve() not in [
            source.manifest.resolve() for source in recipe.data
        ]:
            recipe = replace(recipe, data=(Source(data), *recipe.data))
        if steps is not None and minutes is not None:
            raise CrispdepthError("give --steps or --minutes, not both")
        if steps is not None or minutes is not None:
            recipe = replace(
                recipe, steps=recipe.steps if steps is None else steps, minutes=minutes
            )
        with reporter() as report:
            recipe = replace(recipe, start=start or recipe.start)
            if outcome := run.train(recipe, output, device, report):
                note(outcome)
    if is_first_process():
        note(f"Wrote the model to {output}")


NewFolder = Annotated[Path, typer.Option("--output", "-o", help="A new folder.")]


def pack(
    source: Annotated[
        Path, typer.Argument(help="A run's TOML config or its manifest; or a trained folder.")
    ],
    output: NewFolder,
    piece_mb: Annotated[
        float, typer.Option(min=0.001, max=4000, help="The most megabytes in a piece.")
    ] = 50,
) -> None:
    """Pack a run with compact data, or a trained model's weights, into pieces to send."""
    with needs_extra("train", "this command"):
        from crispdepth.training.packing import gather_model, gather_run
        from crispdepth.training.recipe import Recipe, Source, read_recipe

    refuse_occupied(output)
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=output.parent) as scratch, reporter() as report:
        if (source / CONFIG_FILE).is_file():
            gather_model(source, Path(scratch))
        else:
            is_config = source.suffix.lower() == ".toml"
            recipe = read_recipe(source) if is_config else Recipe((Source(source),))
            gather_run(recipe, Path(scratch), report)
        count = split_folder(Path(scratch), output, int(piece_mb * 1e6))
    note(f"Wrote {count} {'piece' if count == 1 else 'pieces'} to {output}")


def unpack(
    pieces: Annotated[Path, typer.Argument(help="The folder that pack wrote.")], output: NewFolder
) -> None:
    """Check the pieces of a pack, and join them."""
    refuse_occupied(output)
    join_pieces(pieces, output)
    note(f"Wrote {output}")
