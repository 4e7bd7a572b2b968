"""Open the graphs of stored weights. torch is imported only if one has to be built."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from crispdepth.models.config import WEIGHTS_FILE
from crispdepth.models.presets import WEIGHTS
from crispdepth.nn.arrays import Run
from crispdepth.runtime.target import Target

if TYPE_CHECKING:
    from crispdepth.nn.graph import Graph


def open_stored(target: Target, name: str, folder: Path, files: Sequence[Path]) -> Run:
    def build() -> "Graph":
        from crispdepth.models.graphs import GRAPHS

        return GRAPHS[name](folder)

    return target.open(name, files, build)


@cache
def shipped(target: Target, name: str) -> Run:
    """ "outline", "saliency" or "snap"."""
    return open_stored(target, name, WEIGHTS / name, [WEIGHTS / name / WEIGHTS_FILE])
