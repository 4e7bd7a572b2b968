"""Depth from photos, with edges that sit on the objects' edges."""

from crispdepth.camera import Camera
from crispdepth.depth import Depth, read_depth
from crispdepth.errors import CrispdepthError
from crispdepth.models import Model, load, refine, wrap
from crispdepth.models.refining import to_metres

__all__ = [
    "Camera",
    "CrispdepthError",
    "Depth",
    "Model",
    "load",
    "read_depth",
    "refine",
    "to_metres",
    "wrap",
]
