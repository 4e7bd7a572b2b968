"""Open the graphs of stored weights. torch is imported only if one has to be built."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from crispdepth.models.config import CONFIG_FILE, WEIGHTS_FILE, ModelConfig
from crispdepth.models.presets import WEIGHTS
from crispdepth.nn.arrays import Run
from crispdepth.nn.hub import find_trunk
from crispdepth.runtime.target import Target

if TYPE_CHECKING:
    from crispdepth.nn.graph import Graph


def open_stored(target: Target, name: str, folder: Path, files: Sequence[Path]) -> Run:
    def build() -> "Graph":
        from crispdepth.models.graphs import GRAPHS

        return GRAPHS[name](folder)

    return target.open(name, files, build)


def open_encoder(target: Target, folder: Path, config: ModelConfig) -> Run:
    """Models that leave a trunk as it is share its graph."""
    names = CONFIG_FILE, WEIGHTS_FILE
    files = [] if config.swin else [find_trunk(config.trunk_in(folder)) / each for each in names]
    if config.tuned_blocks or config.swin:
        files += [folder / each for each in names]
    return open_stored(target, "encode", folder, files)


@cache
def shipped(target: Target, name: str) -> Run:
    """ "outline", "saliency" or "snap"."""
    return open_stored(target, name, WEIGHTS / name, [WEIGHTS / name / WEIGHTS_FILE])
