"""`crispdepth app`."""

from typing import Annotated

import typer

from crispdepth.cli.console import MODELS, Device, extra, note
from crispdepth.models import DEFAULT_MODEL


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 7860,
    model: Annotated[
        str, typer.Option(help=f"One more model to offer, and to start with: {MODELS}")
    ] = DEFAULT_MODEL,
    device: Device = "auto",
) -> None:
    """Try it all in a browser, on this machine alone."""
    with extra("app"):
        from crispdepth.app.server import serve

        serve(port, model, device, lambda address: note(f"Open {address}; Ctrl-C stops it"))
