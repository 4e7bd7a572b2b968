"""Load a model by name or folder. Importing this package does not import torch."""

import os
from pathlib import Path
from typing import Any

from crispdepth.depth import parse_kind
from crispdepth.errors import CrispdepthError
from crispdepth.models.base import Model
from crispdepth.models.config import read_config
from crispdepth.models.presets import DEFAULT_MODEL, find_model, is_foreign_model
from crispdepth.models.sharpen import refine
from crispdepth.models.wrapped import wrap

__all__ = ["DEFAULT_MODEL", "Model", "load", "refine", "wrap"]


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
    config = read_config(folder)
    if "base" in config:
        return _with_own_ecfnet(folder, config, device, stated)
    from crispdepth.models.builtin import SharpEdgeModel

    loaded = SharpEdgeModel(folder, device)
    if stated not in (None, loaded.kind):
        raise CrispdepthError(f"{model}: predicts {loaded.kind} depth, not {stated}")
    return loaded


def _with_own_ecfnet(folder: Path, config: dict[str, Any], device: str, kind: str | None) -> Model:
    """A folder of ECFNet's modules loads as the model that they were trained for."""
    if config["base"] is None:
        raise CrispdepthError(f"{folder}: was trained for a function; give it as the refiner")
    try:
        base = load(str(config["base"]), device, kind or config.get("kind"))
    except CrispdepthError as error:
        raise CrispdepthError(f"{folder}: needs its base model: {error}") from error
    base.best_refiner = folder.resolve()
    return base
