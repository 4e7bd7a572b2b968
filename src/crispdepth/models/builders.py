"""Build each network in torch, with its stored weights."""

from pathlib import Path

from crispdepth.models.config import read_model_config
from crispdepth.models.folder import loaded, read_model, read_trunk
from crispdepth.models.presets import WEIGHTS
from crispdepth.nn.device import find_device
from crispdepth.nn.hub import SHIPPED_WIDTH
from crispdepth.refiners.completion.network import CompletionGraph, Interpolator
from crispdepth.refiners.ecfnet.networks import EdgeDetector, EdgeGraph, Modules
from crispdepth.refiners.matting.network import Matting, MattingGraph
from crispdepth.refiners.snap.network import Snap, SnapGraph
from crispdepth.runtime.torch_session import Graph
from crispdepth.sharpedge.calibrator import Calibrator
from crispdepth.sharpedge.graphs import (
    CalibratorGraph,
    CoarseGraph,
    DecoderGraph,
    OutlineGraph,
    SaliencyGraph,
    TrunkGraph,
)
from crispdepth.sharpedge.heads import OutlineUpsampler, SaliencyPredictor


def trunk_graph(folder: Path) -> Graph:
    """The trunk of the model in `folder`."""
    return TrunkGraph(read_trunk(folder, read_model_config(folder)))


def decoder_graph(folder: Path) -> Graph:
    """All that follows the trunk of the model in `folder`."""
    config, network = read_model(folder)
    return DecoderGraph(network, config.trunk_width)


def coarse_graph(folder: Path) -> Graph:
    """The part of the decoder that gives coarse depth."""
    config, network = read_model(folder)
    return CoarseGraph(network, config.trunk_width)


def saliency_predictor() -> SaliencyPredictor:
    """The shipped RGB saliency predictor."""
    return loaded(SaliencyPredictor(), WEIGHTS / "saliency")


def saliency_graph() -> Graph:
    """`saliency_predictor`, for a runtime."""
    return SaliencyGraph(saliency_predictor(), SHIPPED_WIDTH)


def outline_graph() -> Graph:
    """The shipped upsampler of outlines."""
    return OutlineGraph(loaded(OutlineUpsampler(), WEIGHTS / "outline"))


def snap_graph() -> Graph:
    """The shipped `snap` network."""
    return SnapGraph(loaded(Snap(), WEIGHTS / "snap"))


def edges_graph() -> Graph:
    """ECFNet's shipped edge detector."""
    return EdgeGraph(loaded(EdgeDetector(), WEIGHTS / "edges"))


def ecfnet_modules(folder: Path, device: str) -> Modules:
    """ECFNet's two modules from `folder`."""
    return loaded(Modules(), folder).to(find_device(device))


def calibrator_graph() -> Graph:
    """The shipped head for scale, focal length and setting."""
    return CalibratorGraph(loaded(Calibrator(), WEIGHTS / "metric"), SHIPPED_WIDTH)


def completion_graph() -> Graph:
    """The shipped interpolator of known depth."""
    return CompletionGraph(loaded(Interpolator(), WEIGHTS / "completion"))


def matting_graph() -> Graph:
    """The shipped matting network."""
    return MattingGraph(loaded(Matting(), WEIGHTS / "matting"))
