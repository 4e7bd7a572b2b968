"""Load a model by name or folder. Importing this package does not import torch."""

import os

from crispdepth.depth import parse_kind
from crispdepth.errors import CrispdepthError
from crispdepth.models.base import Model
from crispdepth.models.presets import DEFAULT_MODEL, find_model, is_foreign_model
from crispdepth.models.wrapped import wrap

__all__ = ["DEFAULT_MODEL", "Model", "load", "wrap"]


def load(
    model: str | os.PathLike[str] = DEFAULT_MODEL, device: str = "auto", kind: str | None = None
) -> Model:
    """Load "general", "indoor", a trained folder, or a `transformers` depth model by hub name or
    folder.

    `device` is a torch device, or "auto" for a CUDA GPU if there is one and else the CPU. `kind`
    says what a `transformers` model predicts, where it is not what its family does.
    """
    stated = None if kind is None else parse_kind(kind)
    if is_foreign_model(model):
        from crispdepth.models.foreign.families import load_foreign

        return load_foreign(os.fspath(model), device, stated)
    folder = find_model(model)
    from crispdepth.models.builtin import SharpEdgeModel

    loaded = SharpEdgeModel(folder, device)
    if stated not in (None, loaded.kind):
        raise CrispdepthError(f"{model}: predicts {loaded.kind} depth, not {stated}")
    return loaded
