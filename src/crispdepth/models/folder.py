"""A model folder: `config.json`, `model.safetensors`, and its own copy of the trunk."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar, cast

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from crispdepth.errors import CrispdepthError, first_line
from crispdepth.io.atomic import atomic, write_text
from crispdepth.models.config import (
    CONFIG_FILE,
    FORMAT,
    TRUNK_FOLDER,
    WEIGHTS_FILE,
    ModelConfig,
    damaged,
    read_model_config,
)
from crispdepth.nn.hub import copy_trunk
from crispdepth.nn.trunk import Cells, Trunk
from crispdepth.sharpedge.network import SharpEdge

_TUNED = "tuned."
Network = TypeVar("Network", bound=nn.Module)


def build_network(config: ModelConfig) -> SharpEdge:
    """With fresh weights."""
    return SharpEdge(config.swin or config.trunk_width, config.max_depth, config.design)


def save_weights(module: nn.Module, folder: Path, blocks: nn.Module | None = None) -> None:
    """As float16, which halves the file. `blocks` are a trunk's tuned ones."""
    state = module.state_dict() | ({} if blocks is None else blocks.state_dict(prefix=_TUNED))
    state = {
        name: (value.half() if value.is_floating_point() else value).cpu().contiguous()
        for name, value in state.items()
    }
    with atomic(folder / WEIGHTS_FILE) as partial:
        partial.write_bytes(save(state))


def load_weights(module: nn.Module, folder: Path, is_tuned: bool = False) -> None:
    """From a folder. With `is_tuned`, those of the trunk's tuned blocks."""
    try:
        stored = load_file(folder / WEIGHTS_FILE).items()
        module.load_state_dict(
            {
                name.removeprefix(_TUNED): weight
                for name, weight in stored
                if name.startswith(_TUNED) == is_tuned
            }
        )
    except (OSError, SafetensorError, RuntimeError) as error:
        raise CrispdepthError(
            f"{folder / WEIGHTS_FILE}: cannot be read: {first_line(error)}"
        ) from error


def loaded(network: Network, folder: Path) -> Network:
    """The network with the folder's weights, ready to predict."""
    load_weights(network, folder)
    return network.eval()


def write_folder(
    folder: Path, config: dict[str, object], network: nn.Module, blocks: nn.Module | None = None
) -> None:
    """Write the weights, and then the settings."""
    save_weights(network, folder, blocks)
    write_config(folder, config)


def write_config(folder: Path, config: dict[str, object]) -> None:
    """With the format's version."""
    write_text(folder / CONFIG_FILE, json.dumps({"crispdepth": FORMAT, **config}, indent=2) + "\n")


def write_model(
    folder: Path, config: ModelConfig, network: SharpEdge, trunk: nn.Module | str | None = None
) -> None:
    """`trunk` is one that has been tuned, or the name of a frozen one."""
    if config.holds_trunk and isinstance(trunk, Trunk):
        trunk.save(folder / TRUNK_FOLDER)
    elif config.holds_trunk:
        copy_trunk(str(trunk), folder / TRUNK_FOLDER)
    is_apart = isinstance(trunk, Trunk) and not config.holds_trunk
    blocks = cast(Trunk, trunk).blocks(config.tuned_blocks) if is_apart else None
    write_folder(folder, asdict(config), network, blocks)


def read_model(folder: Path) -> tuple[ModelConfig, SharpEdge]:
    """A folder's settings, and its network with its weights."""
    config = read_model_config(folder)
    try:
        network = build_network(config)
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(folder) from error
    return config, loaded(network, folder)


def read_trunk(folder: Path, config: ModelConfig) -> Trunk | Cells:
    """The trunk that a folder's network reads."""
    trunk = Cells() if config.swin else Trunk(config.trunk_in(folder))
    if trunk.width != config.trunk_width:
        raise CrispdepthError(f"{folder}: was trained on another trunk than {config.trunk} now is")
    if isinstance(trunk, Trunk) and config.tuned_blocks and not config.holds_trunk:
        load_weights(trunk.blocks(config.tuned_blocks), folder, is_tuned=True)
    return trunk
