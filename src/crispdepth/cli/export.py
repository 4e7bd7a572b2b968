"""`crispdepth export`."""

from pathlib import Path
from typing import Annotated

import typer

from crispdepth.cli.console import Overwrite, note
from crispdepth.models import DEFAULT_MODEL


def export(
    output: Annotated[Path, typer.Option("--output", "-o", help="The .onnx file to write.")],
    model: Annotated[
        str, typer.Option(help="general, indoor, a trained folder, or snap (the refiner).")
    ] = DEFAULT_MODEL,
    quality: Annotated[str, typer.Option(help="fast or balanced.")] = "balanced",
    kind: Annotated[
        str | None,
        typer.Option(help="What snap is to take: metric, relative or disparity. [default: depth]"),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one ONNX file that takes photos of any size."""
    from crispdepth.export.run import export

    difference = export(model, output, quality, kind, overwrite)
    note(f"Wrote {output}; in ONNX Runtime it is within {difference:.2%} of the original")
