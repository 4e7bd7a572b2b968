"""Where each network's graph and weights are. Nothing here imports torch."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from crispdepth.errors import needs_extra
from crispdepth.io.cache import digest
from crispdepth.models.config import CONFIG_FILE, WEIGHTS_FILE, ModelConfig, read_model_config
from crispdepth.models.presets import DEFAULT_MODEL, PRESETS, WEIGHTS, RefinerName, find_model
from crispdepth.nn.grid import PATCH, resize_photo, token_grid
from crispdepth.nn.hub import find_trunk, trunk_config
from crispdepth.refiners import Refiner
from crispdepth.refiners.snap.refiner import SnapRefiner
from crispdepth.runtime.backend import Backend, find_backend, opening
from crispdepth.runtime.spec import GraphSpec, Precision, Session
from crispdepth.sharpedge.postprocess import subject_map

if TYPE_CHECKING:
    from crispdepth.runtime.torch_session import Graph

GRAPHS = Path(__file__).parent / "graphs"
"""ONNX graphs without weights, each named for its architecture. `recipes/graphs.py` writes them."""
_TRUNK_ARCHITECTURE = (
    "model_type hidden_size num_hidden_layers num_attention_heads mlp_ratio hidden_act "
    "image_size patch_size layer_norm_eps qkv_bias use_swiglu_ffn"
).split()
_SALIENCY_TOKENS = 520


def _spec(
    name: str,
    build: "Callable[[], Graph]",
    precision: Precision,
    files: Sequence[Path],
    architecture: str | None = "",
) -> GraphSpec:
    """`architecture` tells this network's graphs apart, or is None where none could serve."""
    onnx = None if architecture is None else GRAPHS / f"{name}{architecture}.onnx"
    return GraphSpec(name, tuple(files), build, precision, onnx)


def _builders() -> ModuleType:
    from crispdepth.models import builders

    return builders


def _shipped(name: str, build: "Callable[[], Graph]", precision: Precision) -> GraphSpec:
    return _spec(name, build, precision, [WEIGHTS / name / WEIGHTS_FILE])


OUTLINE = _shipped("outline", lambda: _builders().outline_graph(), "bfloat16")
SALIENCY = _shipped("saliency", lambda: _builders().saliency_graph(), "mixed")
SNAP = _shipped("snap", lambda: _builders().snap_graph(), "mixed")
CALIBRATOR = _shipped("metric", lambda: _builders().calibrator_graph(), "float32")
COMPLETION = _shipped("completion", lambda: _builders().completion_graph(), "float32")
MATTING = _shipped("matting", lambda: _builders().matting_graph(), "bfloat16")
EDGES = _shipped("edges", lambda: _builders().edges_graph(), "float32")


class ModelSpecs(NamedTuple):
    """The networks of one SharpEdge model."""

    trunk: GraphSpec
    decoder: GraphSpec
    coarse: GraphSpec


def model_specs(folder: Path, config: ModelConfig) -> ModelSpecs:
    """Models that leave a trunk as it is share its compiled graph."""
    own, trunk_files = [folder / WEIGHTS_FILE, folder / CONFIG_FILE], []
    trunk_key = decoder_key = None
    if not config.swin:
        trunk = config.trunk_in(folder)
        trunk_files = [find_trunk(trunk) / path.name for path in own]
        decoder_key = _key(config.trunk_width, config.max_depth, config.design)
        if config.holds_trunk or not config.tuned_blocks:
            trunk_key = _key(*map(trunk_config(trunk).get, _TRUNK_ARCHITECTURE))
    trunk_files += own if trunk_key is None else []
    return ModelSpecs(
        _spec("trunk", lambda: _builders().trunk_graph(folder), "bfloat16", trunk_files, trunk_key),
        _spec("decoder", lambda: _builders().decoder_graph(folder), "mixed", own, decoder_key),
        _spec("coarse", lambda: _builders().coarse_graph(folder), "mixed", own, decoder_key),
    )


def _key(*settings: object) -> str:
    return f"-{digest(*settings)[:8]}"


def preset_specs(name: str) -> ModelSpecs:
    """`model_specs` for a preset."""
    return model_specs(find_model(name), read_model_config(find_model(name)))


def shipped_specs() -> list[GraphSpec]:
    """One for each graph that ships."""
    specs = [
        OUTLINE,
        SALIENCY,
        SNAP,
        EDGES,
        CALIBRATOR,
        COMPLETION,
        MATTING,
        *(spec for name in PRESETS for spec in preset_specs(name)),
    ]
    return list({spec.onnx: spec for spec in specs}.values())


@cache
def shared_session(backend: Backend, spec: GraphSpec) -> Session:
    """One session for all callers, which is opened when it is first asked for."""
    return backend.open(spec)


@cache
def tile_session(backend: Backend, spec: GraphSpec) -> Session:
    """The same for a network that runs on batches of tiles, which have few shapes."""
    return backend.open_by_shape(spec)


class LazySession:
    """A session that is opened when it is first run, since many photos never need it."""

    def __init__(self, open_session: Callable[[], Session]) -> None:
        self.open = cache(open_session)

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        with opening():
            session = self.open()
        return session(**inputs)


_TRUNKS = WeakValueDictionary[tuple[Backend, tuple[Path, ...]], Session]()


def open_trunk(backend: Backend, spec: GraphSpec) -> Session:
    """The shipped trunk is held once, however many models read it."""
    if not all(WEIGHTS in path.parents for path in spec.files):
        return backend.open(spec)
    with opening():
        session = _TRUNKS[backend, spec.files] = _TRUNKS.get((backend, spec.files)) or backend.open(
            spec
        )
    return session


@cache
def _shipped_trunk(backend: Backend) -> Session:
    folder = WEIGHTS / PRESETS[DEFAULT_MODEL].network
    return open_trunk(backend, model_specs(folder, read_model_config(folder)).trunk)


def find_subject(pixels: np.ndarray) -> np.ndarray:
    """A small saliency map from 0 to 1, for H×W×3 uint8 `pixels`."""
    backend, grid = find_backend("cpu"), token_grid(len(pixels), len(pixels[0]), _SALIENCY_TOKENS)
    small = resize_photo(pixels, grid[0] * PATCH, grid[1] * PATCH)
    tokens = _shipped_trunk(backend)(pixels=small[None])["tokens"]
    return subject_map(shared_session(backend, SALIENCY)(tokens=tokens)["saliency"][0, 0])


def edge_detector(device: str) -> Session:
    """ECFNet's edge detector, in torch."""
    return shared_session(find_backend(device, "torch"), EDGES)


def open_refiner(
    name: RefinerName, backend: Backend, stages: dict[str, np.ndarray] | None = None
) -> Refiner | None:
    """None for "none". ECFNet puts a picture of each of its stages into `stages`."""
    if not isinstance(name, Path):
        return SnapRefiner(shared_session(backend, SNAP)) if name == "snap" else None
    with needs_extra("torch", "ECFNet"):
        from crispdepth.models.builders import ecfnet_modules
        from crispdepth.refiners.ecfnet.pipeline import EcfnetRefiner
    device = backend.device
    return EcfnetRefiner(ecfnet_modules(name, device), edge_detector(device), stages)
