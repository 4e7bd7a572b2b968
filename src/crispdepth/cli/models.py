"""`crispdepth models`, `export` and `app`: list, export and serve the models."""

from pathlib import Path
from typing import Annotated

import typer

from crispdepth.cli.console import MODELS, Device, Overwrite, note
from crispdepth.errors import needs_extra
from crispdepth.models import DEFAULT_MODEL
from crispdepth.models.presets import SHIPPED, TERMS, WEIGHTS


def list_models() -> None:
    """List the shipped weights, and the terms of the data that they learned from."""
    for name, record in SHIPPED.items():
        typer.echo(f"{name:<10}{record.job:<40}{', '.join(record.data)}")
    typer.echo("\nThe code's licence does not cover the data's terms.")
    for name, terms in TERMS.items():
        typer.echo(f"{name:<12}{terms}")
    typer.echo(f"\nEach has a card in {WEIGHTS}")


def export(
    output: Annotated[Path, typer.Option("--output", "-o", help="The .onnx file to write.")],
    model: Annotated[
        str, typer.Option(help="A preset, a trained folder, or snap (the refiner).")
    ] = DEFAULT_MODEL,
    quality: Annotated[str, typer.Option(help="fast or balanced.")] = "balanced",
    kind: Annotated[
        str | None,
        typer.Option(help="What snap is to take: metric, relative or disparity. [default: depth]"),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one ONNX file that takes photos of any size."""
    with needs_extra("torch", "this command"):
        from crispdepth.export import export

    difference = export(model, output, quality, kind, overwrite)
    note(f"Wrote {output}; in ONNX Runtime it is within {difference:.2%} of the original")


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 7860,
    model: Annotated[
        str, typer.Option(help=f"One more model to offer, and to start with: {MODELS}")
    ] = DEFAULT_MODEL,
    device: Device = "auto",
) -> None:
    """Try it all in a browser, on this machine alone."""
    with needs_extra("app", "this command"):
        from crispdepth.app.server import serve

        serve(port, model, device, lambda address: note(f"Open {address}; Ctrl-C stops it"))
