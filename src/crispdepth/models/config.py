"""A model folder's file names and version, readable without torch."""

import json
from pathlib import Path
from typing import Any

from crispdepth.errors import CrispdepthError

FORMAT = 1
CONFIG_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"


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


def damaged(folder: Path) -> CrispdepthError:
    return CrispdepthError(
        f"{folder}: is not a crispdepth model: its {CONFIG_FILE} is missing or damaged"
    )
