"""The models, and what is done with them. Importing this package does not import torch."""

from crispdepth.models.base import Model, wrap
from crispdepth.models.loading import load
from crispdepth.models.presets import DEFAULT_MODEL
from crispdepth.models.refining import refine, to_metres

__all__ = ["DEFAULT_MODEL", "Model", "load", "refine", "to_metres", "wrap"]
