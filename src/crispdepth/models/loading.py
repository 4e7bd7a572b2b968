"""Load a model by name or folder."""

import os

from crispdepth.depth import parse_kind
from crispdepth.errors import CrispdepthError, check_choice, needs_extra
from crispdepth.models.base import Model
from crispdepth.models.builtin import SharpEdgeModel
from crispdepth.models.config import read_config
from crispdepth.models.presets import (
    DEFAULT_MODEL,
    PRESETS,
    QUALITIES,
    find_model,
    is_foreign_model,
)
from crispdepth.runtime.backend import find_backend


def load(
    model: str | os.PathLike[str] = DEFAULT_MODEL,
    device: str = "auto",
    kind: str | None = None,
    quality: str = "balanced",
    runtime: str | None = None,
    force: bool = False,
) -> Model:
    """Load "general", "metric", "indoor", a trained folder, or a `transformers` depth model by
    hub name or folder.

    `device` is a torch device, or "auto" for a GPU if there is one and else the CPU. `kind` says
    what a `transformers` model predicts, where it is not what its family does. `quality` is "fast",
    "balanced" or "best". `runtime` is "tuned", or "torch" for plain float32; the default is the
    variable CRISPDEPTH_RUNTIME, else "tuned". With `force`, "indoor" takes any photo for a room.
    """
    opened = _open(model, device, kind, quality, runtime)
    name = model if model in PRESETS or not os.path.isdir(model) else os.path.abspath(model)
    opened.recipe = (
        load,
        (name, device, kind, quality, "tuned" if opened.backend.is_tuned else "torch", force),
    )
    opened.is_forced = force
    return opened


def _open(
    model: str | os.PathLike[str], device: str, kind: str | None, quality: str, runtime: str | None
) -> Model:
    stated = None if kind is None else parse_kind(kind)
    check_choice("quality", quality, QUALITIES)
    if is_foreign_model(model):
        check_choice(f"the quality of {model}", quality, ("balanced", "best"))
        with needs_extra("torch", "a transformers model"):
            from crispdepth.models.families import load_foreign

        return load_foreign(os.fspath(model), find_backend(device, runtime), stated).set_quality(
            quality
        )
    folder = find_model(model)
    config = read_config(folder)
    if "base" not in config:
        preset = PRESETS.get(model) if isinstance(model, str) else None
        loaded = SharpEdgeModel(folder, find_backend(device, runtime), quality, preset)
        if stated not in (None, loaded.kind):
            raise CrispdepthError(f"{model}: predicts {loaded.kind} depth, not {stated}")
        return loaded

    # A folder of ECFNet's modules loads as the model that they were trained for.
    if config["base"] is None:
        raise CrispdepthError(f"{folder}: was trained for a function; give it as the refiner")
    try:
        base = load(str(config["base"]), device, stated or config.get("kind"), quality, runtime)
    except CrispdepthError as error:
        raise CrispdepthError(f"{folder}: needs its base model: {error}") from error
    base.best_refiner = folder.resolve()
    return base
