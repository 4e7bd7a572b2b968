"""A model folder's file names and settings, readable without torch."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crispdepth.depth import Kind, parse_kind
from crispdepth.errors import CrispdepthError
from crispdepth.sharpedge.design import Design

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
    mirror: bool = False
    """Whether the layout is averaged with that of the mirrored photo."""
    design: Design = field(default_factory=Design)
    swin: dict[str, Any] | None = None
    """If each branch has its own Swin. `trunk` then only names what they started from."""
    tuned_blocks: int = 0
    """How many of the shared trunk's last blocks the folder holds."""


def read_config(folder: Path) -> dict[str, Any]:
    """The settings of a folder that crispdepth wrote, without their version."""
    try:
        fields = json.loads((folder / CONFIG_FILE).read_text(encoding="utf-8-sig"))
        version = int(fields.pop("crispdepth"))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(folder) from error
    if version > FORMAT:
        raise CrispdepthError(f"{folder}: was written by a newer crispdepth; upgrade to load it")
    return dict(fields)


def read_model_config(folder: Path) -> ModelConfig:
    fields = read_config(folder)
    if "base" in fields:
        raise CrispdepthError(f"{folder}: holds ECFNet's modules, not a SharpEdge model")
    try:
        fields |= {"kind": parse_kind(fields["kind"]), "design": Design(**fields.get("design", {}))}
        return ModelConfig(**fields)
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(folder) from error


def damaged(folder: Path) -> CrispdepthError:
    return CrispdepthError(
        f"{folder}: is not a crispdepth model: its {CONFIG_FILE} is missing or damaged"
    )
