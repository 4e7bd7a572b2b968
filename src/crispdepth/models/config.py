"""A model folder's file names and settings, readable without torch."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crispdepth.depth import Kind, parse_kind
from crispdepth.errors import CrispdepthError
from crispdepth.sharpedge.design import VERSION_1, Design

FORMAT = 2
CONFIG_FILE, WEIGHTS_FILE, TRUNK_FOLDER = "config.json", "model.safetensors", "trunk"


@dataclass(frozen=True)
class ModelConfig:
    """A SharpEdge model's `config.json`."""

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
    """How many of the shared trunk's last blocks were tuned in this folder. Without its own copy
    of the trunk, as in version 1, the weights' file holds them."""
    holds_trunk: bool = False
    """If the folder has its own copy of the trunk. `trunk` then only names what it started from."""
    stage: int = 0
    """How many runs led to this one's start. It seeds the batches, so that a run which goes on
    from a model's weights does not repeat those that the model has seen."""

    def trunk_in(self, folder: Path) -> str:
        """The name to open the trunk by, for the model in `folder`."""
        if self.holds_trunk and not (folder / TRUNK_FOLDER).is_dir():
            raise CrispdepthError(
                f"{folder}: lacks its {TRUNK_FOLDER} folder; copy the model whole"
            )
        return str(folder / TRUNK_FOLDER) if self.holds_trunk else self.trunk


def read_config(folder: Path) -> dict[str, Any]:
    """The settings of a folder that crispdepth wrote, without their version."""
    try:
        fields = json.loads((folder / CONFIG_FILE).read_text(encoding="utf-8-sig"))
        version = int(fields.pop("crispdepth"))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(folder) from error
    if version > FORMAT:
        raise CrispdepthError(f"{folder}: was written by a newer crispdepth; upgrade to load it")
    if version == 1 and "base" not in fields and isinstance(fields.get("design", {}), dict):
        fields["design"] = VERSION_1 | fields.get("design", {})
    return dict(fields)


def read_model_config(folder: Path) -> ModelConfig:
    """Of any format version up to this one."""
    fields = read_config(folder)
    if "base" in fields:
        raise CrispdepthError(f"{folder}: holds ECFNet's modules, not a SharpEdge model")
    try:
        fields |= {"kind": parse_kind(fields["kind"]), "design": Design(**fields.get("design", {}))}
        return ModelConfig(**fields)
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(folder) from error


def damaged(folder: Path) -> CrispdepthError:
    """The error for a folder whose settings cannot be read."""
    return CrispdepthError(
        f"{folder}: is not a crispdepth model: its {CONFIG_FILE} is missing or damaged"
    )
