"""The weights that ship in the package. Each folder holds its model card, with the data's terms."""

import os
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
