"""The weights that ship in the package. Each folder holds its model card, with the data's terms."""

import os
import re
from pathlib import Path

from crispdepth.errors import CrispdepthError

WEIGHTS = Path(__file__).parent / "weights"
PRESETS = ("general", "indoor")
DEFAULT_MODEL = "general"


def find_model(name: str | os.PathLike[str]) -> Path:
    """A preset's name wins over a folder of that name, which `./general` reaches."""
    if name in PRESETS:
        return WEIGHTS / name
    if not Path(name).is_dir():
        raise CrispdepthError(f"{name}: is no preset ({', '.join(PRESETS)}) and no folder")
    return Path(name)


def is_foreign_model(name: str | os.PathLike[str]) -> bool:
    """Whether this is a `transformers` folder, or a hub name. A mistyped path whose parent exists
    is neither, so it is not sent to the hub."""
    path = Path(name)
    if name in PRESETS:
        return False
    if path.is_dir():
        config = path / "config.json"
        return config.is_file() and b'"model_type"' in config.read_bytes()
    is_hub_name = isinstance(name, str) and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)
    return bool(is_hub_name) and not path.parent.is_dir()
