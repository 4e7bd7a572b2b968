"""The `crispdepth` program."""

import io
import logging
import os
import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from crispdepth.cli.console import note, print_error
from crispdepth.cli.datasets import curate, render
from crispdepth.cli.effects import bokeh, cloud, photo3d
from crispdepth.cli.evaluate import evaluate
from crispdepth.cli.models import export, list_models, serve
from crispdepth.cli.predict import predict
from crispdepth.cli.refine import refine
from crispdepth.cli.train import pack, train, unpack
from crispdepth.errors import CrispdepthError, is_out_of_memory

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (predict, refine, bokeh, cloud, photo3d, evaluate, curate, train, render, export):
    app.command()(command)
app.command()(pack)
app.command()(unpack)
app.command("models")(list_models)
app.command("app")(serve)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"crispdepth {version('crispdepth')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Depth from photos, with edges that sit on the objects' edges."""


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def main() -> None:
    """Run the program. Bad input ends it with one line and the status 1."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    for name in ("SIGTERM", "SIGHUP"):  # so that cleanup runs, also when the terminal closes
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    for stream in (sys.stdout, sys.stderr):  # on Windows a pipe or a file gets cp1252
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    logging.getLogger("crispdepth").handlers = [_Notes()]
    try:
        app(prog_name="crispdepth")
    except Exception as error:
        if not (isinstance(error, CrispdepthError | OSError) or is_out_of_memory(error)):
            raise
        print_error(error)
        sys.exit(1)
