"""Train a model from a recipe."""

import math
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch
from lightning.pytorch.utilities import move_data_to_device

from crispdepth.data.manifest import open_manifest
from crispdepth.depth import Kind, parse_kind
from crispdepth.errors import CrispdepthError, Report
from crispdepth.io.atomic import locked
from crispdepth.io.cache import DiskCache
from crispdepth.models.config import WEIGHTS_FILE
from crispdepth.models.folder import write_config, write_model
from crispdepth.nn import ranks
from crispdepth.nn.device import find_device
from crispdepth.nn.trunk import Trunk
from crispdepth.training import run_folder
from crispdepth.training.batches import Batches
from crispdepth.training.datasets import ManifestDataset, SceneDataset, checked, make_datasets
from crispdepth.training.fitting import Task, fit
from crispdepth.training.module import TrainingModule
from crispdepth.training.progress import CHECKPOINT, Length, ValidationResult
from crispdepth.training.recipe import SCRATCH, Recipe
from crispdepth.training.samples import Samples
from crispdepth.training.validation import validate

_CALIBRATION_SAMPLES = 64
_FIGURES = {
    "abs_rel": "AbsRel {:.3f} on the held-out pairs",
    "delta1": "δ1 {:.3f}",
    "rendered_boundary_f1": "boundary F1 {:.2f} on held-out rendered scenes",
}


def train(
    recipe: Recipe, folder: Path, device: str = "auto", report: Report = lambda *_: None
) -> str | None:
    """Train into `folder`, which then loads as a model. A rerun resumes from its checkpoint.

    Returns a line on the model that this call kept, if it kept one.
    """
    length = Length(recipe.steps, recipe.minutes)
    with ranks.joined(find_device(device)) as where, ExitStack() as held:
        with ranks.leader_first():
            is_resumed = run_folder.can_resume(folder)
            module = None if is_resumed else TrainingModule(recipe)  # a bad start is refused first
            data = open_data(recipe, folder, report, held)
        if module is None or run_folder.can_resume(folder):
            module = TrainingModule(recipe, folder)
        if isinstance(module.trunk, Trunk):
            module.trunk.suited_to(where)
        seeded = replace(recipe, seed=(recipe.seed + 1000 * module.config.stage) % 2**32)
        batches = data.batches(seeded, None if module.trunk else module.trunk_name, where)
        module.config = replace(module.config, kind=data.kind, zoom=batches.zoom)
        if ranks.is_leader() and not (folder / CHECKPOINT).exists():  # the others get its weights
            _calibrate(module.to(where), batches, data.datasets, report)
        saver = _BestModelSaver(module, batches, data, folder)
        task = Task(
            module,
            batches.draw,
            TrainingModule.__call__,
            module.weights,
            length,
            recipe.learning_rate,
            recipe.weight_decay,
            recipe.checkpoint_every,
            recipe.optimiser,
            recipe.schedule,
            module.pretrained,
            recipe.trunk_rate,
            saver,
            isinstance(module.trunk, Trunk),
        )
        fit(task, folder, where, report)
        if ranks.is_leader():
            saver.finish(length.steps)
        return saver.outcome


@dataclass(frozen=True)
class Data:
    """A run's checked data sets."""

    datasets: list[ManifestDataset]
    scenes: SceneDataset | None
    store: DiskCache
    kind: Kind

    @property
    def all_datasets(self) -> list[ManifestDataset | SceneDataset]:
        """With the rendered scenes."""
        return [*self.datasets, self.scenes] if self.scenes else [*self.datasets]

    def batches(self, recipe: Recipe, trunk: str | None, device: torch.device) -> Batches:
        """Processes share each batch."""
        zooms = np.concatenate([dataset.metric["zoom"] for dataset in self.datasets])
        is_known = self.kind == "metric" and not np.isnan(zooms).all()
        return Batches(
            self.all_datasets,
            Samples(self.store, trunk, device),
            recipe,
            float(np.nanmedian(zooms)) if is_known else None,
            math.ceil(recipe.batch / ranks.count()),
        )


def open_data(recipe: Recipe, folder: Path, report: Report, held: ExitStack | None = None) -> Data:
    """Check every pair, and only then take the folder. `held` keeps other runs out of it."""
    if not recipe.data:
        raise CrispdepthError("there is no data; give a manifest, or a config with [[data]] tables")
    manifests = [open_manifest(source.manifest, "train") for source in recipe.data]
    store = DiskCache(recipe.cache or folder / "cache", 1e9 * recipe.cache_gb)
    settings = run_folder.describe(recipe, manifests)
    run_folder.refuse_other(folder, settings)
    names, facts = zip(*(checked(manifest, store, report) for manifest in manifests), strict=True)
    datasets, scenes = make_datasets(recipe, manifests, facts)
    has_metres = any(len(dataset.metric) for dataset in datasets)
    if recipe.kind == "metric" and not has_metres:
        raise CrispdepthError("a metric model needs rows of kind metric")
    if ranks.is_leader():
        if held is not None:
            held.enter_context(locked(folder))
        run_folder.claim(folder, settings)
        for name, known in zip(names, facts, strict=True):
            store.put(name, {"facts": known.view(np.uint8)})
    return Data(
        datasets, scenes, store, parse_kind(recipe.kind or ("metric" if has_metres else "relative"))
    )


@dataclass
class _BestModelSaver:
    module: TrainingModule
    batches: Batches
    data: Data
    folder: Path
    outcome: str | None = None

    def validate(self, step: int) -> ValidationResult:
        scenes = self.data.scenes.held if self.data.scenes else []
        return validate(self.module, self.batches, self.data.datasets[0].held, scenes)

    def finish(self, step: int) -> None:
        """A rerun may keep no new model, and yet change its settings or find its weights gone."""
        if not (self.folder / WEIGHTS_FILE).exists():
            self.save_best(step, self.validate(step))
        write_config(self.folder, asdict(self.module.config))

    def save_best(self, step: int, result: ValidationResult) -> None:
        config = self.module.config
        trunk = self.module.trunk or self.module.trunk_name
        write_model(self.folder, config, self.module.network, trunk)
        figures = ", ".join(_FIGURES[name].format(value) for name, value in result.figures.items())
        self.outcome = f"The weights are those of step {step}{': ' * bool(figures)}{figures}."
        start = Path(self.batches.recipe.start).name
        summary = (
            f"It predicts {config.kind} depth. Give this folder to `load` or `--model`.\n"
            f"It started from {start!r}, on the trunk {Path(config.trunk).name!r}.\n{self.outcome}"
        )
        run_folder.write_card(
            self.folder, summary, [dataset.describe() for dataset in self.data.all_datasets]
        )


@torch.no_grad()
def _calibrate(
    module: TrainingModule, batches: Batches, datasets: list[ManifestDataset], report: Report
) -> None:
    """Give a new network the trunk's statistics, and shift any to about the labels' metres."""
    recipe = batches.recipe
    network, device, inputs, truths = module.network, next(module.parameters()).device, [], []
    if recipe.start != SCRATCH and not any(len(dataset.metric) for dataset in datasets):
        return
    count = min(recipe.steps * recipe.batch, _CALIBRATION_SAMPLES)
    for slot in range(count):
        batch = move_data_to_device(batches.collate([slot]), device)
        inputs.append(module.tokens(batch.inputs))
        truths.append((batch.targets.coarse, batch.targets.coarse_weight * batch.targets.in_metres))
        report("Calibrating", slot + 1, count)
    if recipe.start == SCRATCH and network.is_shared:
        network.calibrate(*(torch.cat(parts) for parts in zip(*inputs, strict=True)))
    for _ in range(1 if recipe.max_depth is None else 3):  # a sigmoid takes up only part of a shift
        error, total = 0.0, 1e-6
        for tokens, (truth, weight) in zip(inputs, truths, strict=True):
            if weight.any():
                error += float(
                    ((truth - network.coarse(*tokens).mean(1, keepdim=True)) * weight).sum()
                )
                total += float(weight.sum())
        network.shift(error / total)
