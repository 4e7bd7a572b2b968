"""Load a model by name or folder. Importing this package does not import torch."""

import os

from crispdepth.models.base import Model
from crispdepth.models.presets import DEFAULT_MODEL, find_model

__all__ = ["DEFAULT_MODEL", "Model", "load"]


def load(model: str | os.PathLike[str] = DEFAULT_MODEL, device: str = "auto") -> Model:
    """Load "general", "indoor", or a folder that `crispdepth train` wrote.

    `device` is a torch device, or "auto" for a CUDA GPU if there is one and else the CPU.
    """
    folder = find_model(model)
    from crispdepth.models.builtin import SharpEdgeModel

    return SharpEdgeModel(folder, device)
