"""One record for each set of shipped weights."""

from typing import NamedTuple

TERMS = {
    "BSDS500": "offered for non-commercial research and education",
    "ECSSD": "offered for research",
    "Middlebury": "free to use with citation",
    "NYU": "no formal licence; cite it",
    "ReDWeb": "research only",
}
"""Each training set's. The code's licence does not cover them."""


class Shipped(NamedTuple):
    job: str
    data: tuple[str, ...]
    """The sets that it learned from, itself or through another model."""


_GENERAL = ("ECSSD", "Middlebury", "NYU", "ReDWeb")
SHIPPED = {
    "general": Shipped("--model: relative depth for any photo", _GENERAL),
    "indoor": Shipped("--model: metres in rooms", _GENERAL),
    "snap": Shipped("--refiner, and refine: sharp steps", _GENERAL),
    "ecfnet": Shipped("--refiner: ECFNet's modules", ("BSDS500", *_GENERAL)),
    "edges": Shipped("ECFNet's edge detector", ("BSDS500",)),
    "outline": Shipped("outlines in large photos", _GENERAL),
    "curator": Shipped("curate's judges", _GENERAL),
    "saliency": Shipped("a photo's subject", ("ECSSD",)),
}
