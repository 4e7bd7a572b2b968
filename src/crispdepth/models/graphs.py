"""Build each graph from a folder of weights."""

from collections.abc import Callable
from pathlib import Path

from crispdepth.models.config import read_model_config
from crispdepth.models.folder import loaded, read_model, read_trunk
from crispdepth.nn.graph import Graph
from crispdepth.sharpedge.graphs import Climb, Decode, Encode, Lay, Subject
from crispdepth.sharpedge.outline import Outline
from crispdepth.sharpedge.saliency import SaliencyPredictor
from crispdepth.snap.graph import Choose
from crispdepth.snap.network import Snap


def _on_tokens(kind: type[Decode | Lay], folder: Path) -> Graph:
    config, network = read_model(folder)
    return kind(network, config.trunk_width)


GRAPHS: dict[str, Callable[[Path], Graph]] = {
    "encode": lambda folder: Encode(read_trunk(folder, read_model_config(folder))),
    "decode": lambda folder: _on_tokens(Decode, folder),
    "lay": lambda folder: _on_tokens(Lay, folder),
    "outline": lambda folder: Climb(loaded(Outline(), folder)),
    "saliency": lambda folder: Subject(loaded(SaliencyPredictor(), folder)),
    "snap": lambda folder: Choose(loaded(Snap(), folder)),
}
