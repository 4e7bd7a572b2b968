"""A model folder: `config.json` and `model.safetensors`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from crispdepth.depth import Kind, parse_kind
from crispdepth.errors import CrispdepthError, first_line
from crispdepth.io.atomic import atomic, write_text
from crispdepth.models.config import CONFIG_FILE, FORMAT, WEIGHTS_FILE, damaged, read_config
from crispdepth.sharpedge.network import SharpEdge


@dataclass(frozen=True)
class ModelConfig:
    kind: Kind
    trunk: str
    trunk_width: int
    tokens: int
    """About how many tokens the trunk sees."""
    zoom: float | None = None
    """`Camera.zoom` of the lens that the network's metres hold for. None if it was not known."""
    max_depth: float | None = None
    mirror: bool = False
    """Whether the layout is averaged with that of the mirrored photo."""


def save_weights(module: nn.Module, folder: Path) -> None:
    """As float16, which halves the file."""
    state = {name: value.cpu().half().contiguous() for name, value in module.state_dict().items()}
    with atomic(folder / WEIGHTS_FILE) as partial:
        partial.write_bytes(save(state))


def load_weights(module: nn.Module, folder: Path) -> None:
    try:
        module.load_state_dict(load_file(folder / WEIGHTS_FILE))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise CrispdepthError(
            f"{folder / WEIGHTS_FILE}: cannot be read: {first_line(error)}"
        ) from error


def write_folder(folder: Path, config: dict[str, object], network: nn.Module) -> None:
    save_weights(network, folder)
    write_text(folder / CONFIG_FILE, json.dumps({"crispdepth": FORMAT, **config}, indent=2) + "\n")


def write_model(folder: Path, config: ModelConfig, network: SharpEdge) -> None:
    write_folder(folder, asdict(config), network)


def read_model(folder: Path) -> tuple[ModelConfig, SharpEdge]:
    fields = read_config(folder)
    if "base" in fields:
        raise CrispdepthError(f"{folder}: holds ECFNet's modules, not a SharpEdge model")
    try:
        config = ModelConfig(**{**fields, "kind": parse_kind(fields["kind"])})
        network = SharpEdge(config.trunk_width, config.max_depth)
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(folder) from error
    load_weights(network, folder)
    return config, network
