"""`crispdepth pack` and `crispdepth unpack`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from crispdepth.cli.console import extra, note, reporter
from crispdepth.io.atomic import refuse_occupied
from crispdepth.io.pieces import join_pieces, split_folder
from crispdepth.models.config import CONFIG_FILE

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
    with extra("train"):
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
