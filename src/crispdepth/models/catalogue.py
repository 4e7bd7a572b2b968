"""One record for each set of shipped weights."""

from typing import NamedTuple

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
    job: str
    data: tuple[str, ...]
    """The sets that it learned from, itself or through another model."""


_FIRST = ("ECSSD", "Middlebury", "NYU", "ReDWeb")
_ALL = tuple(name for name in TERMS if name != "BSDS500")
SHIPPED = {
    "trunk": Shipped("the encoder that the heads share", _ALL),
    "general": Shipped("--model: relative depth for any photo", _ALL),
    "indoor": Shipped("--model: metres in rooms", _ALL),
    "snap": Shipped("--refiner, and refine: sharp steps", _FIRST),
    "ecfnet": Shipped("--refiner: ECFNet's modules", ("BSDS500", *_FIRST)),
    "edges": Shipped("ECFNet's edge detector", ("BSDS500",)),
    "outline": Shipped("outlines in large photos", _FIRST),
    "curator": Shipped("curate's judges", _ALL),
    "saliency": Shipped("a photo's subject", _ALL),
}
