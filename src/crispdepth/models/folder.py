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
from crispdepth.sharpedge.network import SharpEdge

FORMAT = 1
CONFIG_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"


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


def write_model(folder: Path, config: ModelConfig, network: SharpEdge) -> None:
    save_weights(network, folder)
    text = json.dumps({"crispdepth": FORMAT, **asdict(config)}, indent=2)
    write_text(folder / CONFIG_FILE, text + "\n")


def read_model(folder: Path) -> tuple[ModelConfig, SharpEdge]:
    try:
        fields = json.loads((folder / CONFIG_FILE).read_text(encoding="utf-8-sig"))
        version = int(fields.pop("crispdepth"))
        if version <= FORMAT:
            config = ModelConfig(**{**fields, "kind": parse_kind(fields["kind"])})
            network = SharpEdge(config.trunk_width, config.max_depth)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise CrispdepthError(
            f"{folder}: is not a crispdepth model: its {CONFIG_FILE} is missing or damaged"
        ) from error
    if version > FORMAT:
        raise CrispdepthError(f"{folder}: was written by a newer crispdepth; upgrade to load it")
    load_weights(network, folder)
    return config, network
