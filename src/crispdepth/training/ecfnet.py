"""Train ECFNet's two modules for a frozen model, from photos with no labels."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import save
from torch import Tensor
from torch.utils.data import default_collate

from crispdepth.errors import CrispdepthError, Report
from crispdepth.io.atomic import atomic, locked
from crispdepth.io.cache import digest
from crispdepth.io.finding import gather_photos
from crispdepth.io.photo import read_photo
from crispdepth.models import Model, load
from crispdepth.models.folder import write_folder
from crispdepth.models.presets import PRESETS
from crispdepth.models.specs import edge_detector
from crispdepth.nn.device import find_device
from crispdepth.refiners.ecfnet.examples import CROP, RESOLUTIONS, make_example
from crispdepth.refiners.ecfnet.losses import WEIGHTS, edge_guided_pairs, loss_terms
from crispdepth.refiners.ecfnet.networks import Modules
from crispdepth.refiners.ecfnet.pipeline import whole_inverse
from crispdepth.training import run_folder
from crispdepth.training.fitting import Task, fit

STEPS, _BATCH, _RATE = 400, 4, 0.002


def train_ecfnet(
    model: str | Model,
    photos: str | os.PathLike[str],
    output: str | os.PathLike[str],
    steps: int = STEPS,
    device: str = "auto",
    kind: str | None = None,
    report: Report = lambda *_: None,
) -> None:
    """`output` then serves as a refiner, and loads as a model if `model` is a name for `load`.

    A rerun resumes.
    """
    if os.environ.get("WORLD_SIZE", "1") != "1":
        raise CrispdepthError("ECFNet's modules train in one process; run this without torchrun")
    if steps < 1:
        raise CrispdepthError(f"steps is at least 1, not {steps}")
    if not Path(photos).is_dir():
        raise CrispdepthError(f"{photos}: is not a folder of photos")
    folder, (paths, root) = Path(output), gather_photos([Path(photos)])
    base = load(model, device, kind, force=True) if isinstance(model, str) else model
    if base.has_one_resolution:
        raise CrispdepthError(f"{model}: runs at one resolution, and ECFNet learns from five")
    models = [base.at_resolution(factor) for factor in RESOLUTIONS]
    name = model if isinstance(model, str) else None
    if name is not None and name not in PRESETS and Path(name).is_dir():
        name = str(Path(name).resolve())
    names = [path.relative_to(root).as_posix() for path in paths]
    settings: dict[str, object] = {"refiner": "ecfnet", "model": name, "photos": digest(names)}
    settings["kind"] = base.kind
    run_folder.refuse_other(folder, settings)
    with locked(folder):
        run_folder.claim(folder, settings)

        examples = []
        for done, path in enumerate(paths, 1):
            examples.append(_example(models, path, folder / "cache", device))
            report("Predicting", done, len(paths))
        torch.manual_seed(0)
        modules = Modules()
        task = Task(modules, partial(draw, examples), loss_terms, WEIGHTS, steps, _RATE)
        fit(task, folder, find_device(device), report)
        write_folder(folder, {"base": name, "kind": base.kind}, modules)
        summary = "It holds ECFNet's modules for one model. Pass this folder as the refiner."
        run_folder.write_card(
            folder, summary, [f"{Path(photos).resolve().name}: {len(paths)} photos"]
        )


def _example(models: Sequence[Model], photo: Path, cache: Path, device: str) -> Path:
    status = photo.stat()
    path = cache / f"{digest(photo.resolve(), status.st_size, status.st_mtime_ns)}.maps"
    if not path.exists():
        predictors = [partial(_inverse, model) for model in models]
        maps = make_example(predictors, edge_detector(device), read_photo(photo).pixels)
        with atomic(path) as partial_file:
            partial_file.write_bytes(save(maps))
    return path


def _inverse(model: Model, pixels: np.ndarray) -> np.ndarray:
    return whole_inverse(model.predict(pixels, refiner="none"))


def draw(examples: Sequence[Path], number: int) -> dict[str, Tensor]:
    """The batch of this number: crops of cached examples."""
    rng, crops = np.random.default_rng(number), []
    for index in rng.integers(len(examples), size=_BATCH):
        with safe_open(examples[index], "pt") as file:
            top, left = (
                int(rng.integers(side - CROP + 1))
                for side in file.get_slice("depths").get_shape()[1:]
            )
            crop = np.s_[:, top : top + CROP, left : left + CROP]
            crops.append({name: file.get_slice(name)[crop].float() for name in file.offset_keys()})
    batch = default_collate(crops)
    batch["pairs"] = edge_guided_pairs(batch.pop("gradient"), torch.Generator().manual_seed(number))
    return batch
