"""Find a model or a refiner by name. Each shipped folder holds its card, with the data's terms."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

from crispdepth.errors import CrispdepthError
from crispdepth.models.config import CONFIG_FILE, read_config

WEIGHTS = Path(__file__).parent / "weights"


class Preset(NamedTuple):
    """A model that `load` knows by name. Each has the calibrator, which predicts the lens."""

    network: str
    """The folder of its SharpEdge network, in `WEIGHTS`."""
    is_scaled: bool = False
    """Whether the calibrator turns its relative depth into metres."""
    needs_room: bool = False
    """Whether it refuses a photo that shows no room."""


PRESETS = {
    "general": Preset("general"),
    "metric": Preset("general", is_scaled=True),
    "indoor": Preset("indoor", needs_room=True),
}
DEFAULT_MODEL = "general"
QUALITIES = ("fast", "balanced", "best")
RefinerName = Literal["none", "snap"] | Path
"""A path is a folder of ECFNet's modules."""


def find_model(name: str | os.PathLike[str]) -> Path:
    """A preset's name wins over a folder of that name, which `./general` reaches."""
    if isinstance(name, str) and name in PRESETS:
        return WEIGHTS / PRESETS[name].network
    if not Path(name).is_dir():
        raise CrispdepthError(f"{name}: is no preset ({', '.join(PRESETS)}) and no folder")
    return Path(name)


def find_refiner(
    name: str | os.PathLike[str], best: RefinerName, staged: bool = False
) -> RefinerName:
    """`best` is what "auto" stands for. Only ECFNet can be `staged`."""
    named: dict[object, RefinerName] = {
        "auto": best,
        "none": "none",
        "snap": "snap",
        "ecfnet": WEIGHTS / "ecfnet",
    }
    if name not in named and not (Path(name).is_dir() and "base" in read_config(Path(name))):
        raise CrispdepthError(
            f"{name}: is no refiner; use auto, none, snap, ecfnet, or a folder of ECFNet's modules"
        )
    refiner = named.get(name, Path(name))
    if staged and not isinstance(refiner, Path):
        raise CrispdepthError("only ECFNet has stages; give --refiner ecfnet")
    return refiner


def is_foreign_model(name: str | os.PathLike[str]) -> bool:
    """Whether this is a `transformers` folder, or a hub name. A mistyped path whose parent exists
    is neither, so it is not sent to the hub."""
    path = Path(name)
    if name in PRESETS:
        return False
    if path.is_dir():
        config = path / CONFIG_FILE
        return config.is_file() and b'"model_type"' in config.read_bytes()
    is_hub_name = isinstance(name, str) and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)
    return bool(is_hub_name) and not path.parent.is_dir()


TERMS = {
    "BSDS500": "offered for non-commercial research and education",
    "CCP": "published under Apache-2.0; the photos stay their owners'",
    "DUTS": "non-commercial",
    "ECSSD": "offered for research",
    "ImageNet": "non-commercial research and education; the photos stay their owners'",
    "Middlebury": "free to use with citation",
    "NYU": "no formal licence; cite it",
    "OSIE": "published under the MIT licence; the photos stay their owners'",
    "ReDWeb": "research only",
    "Sun-Hays": "offered for research",
    "Urban100": "offered for research",
}
"""Each training set's. The code's licence does not cover them."""


class Shipped(NamedTuple):
    """One set of shipped weights."""

    job: str
    data: tuple[str, ...]
    """The sets that it learned from, itself or through another model."""


_FIRST = ("ECSSD", "Middlebury", "NYU", "ReDWeb")
_PHOTOS = ("CCP", "DUTS", "ImageNet", "OSIE", "ReDWeb", "Sun-Hays", "Urban100")
_ALL = tuple(name for name in TERMS if name != "BSDS500")
SHIPPED = {
    "trunk": Shipped("the encoder that the heads share", _ALL),
    "general": Shipped("--model: relative depth for any photo", _ALL),
    "metric": Shipped("--model: metres anywhere; the lens", _ALL),
    "indoor": Shipped("--model: metres in rooms", _ALL),
    "snap": Shipped("--refiner, and refine: sharp edges", ("Middlebury",)),
    "completion": Shipped("refine --fill, and --points", _ALL),
    "matting": Shipped("mattes, and hair in effects", _PHOTOS),
    "ecfnet": Shipped("--refiner: ECFNet's modules", ("BSDS500", *_FIRST)),
    "edges": Shipped("ECFNet's edge detector", ("BSDS500",)),
    "outline": Shipped("outlines in large photos", _FIRST),
    "curator": Shipped("curate's judges", _ALL),
    "saliency": Shipped("a photo's subject", _ALL),
}
