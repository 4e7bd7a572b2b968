"""`crispdepth models`."""

import typer

from crispdepth.models.catalogue import SHIPPED, TERMS
from crispdepth.models.presets import WEIGHTS


def list_models() -> None:
    """List the shipped weights, and the terms of the data that they learned from."""
    for name, each in SHIPPED.items():
        typer.echo(f"{name:<10}{each.job:<40}{', '.join(each.data)}")
    typer.echo("\nThe code's licence does not cover the data's terms.")
    for name, terms in TERMS.items():
        typer.echo(f"{name:<12}{terms}")
    typer.echo(f"\nEach has a card in {WEIGHTS}")
