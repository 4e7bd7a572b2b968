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
from crispdepth.io.locks import locked
from crispdepth.models.config import WEIGHTS_FILE
from crispdepth.models.folder import write_config, write_model
from crispdepth.nn import ranks
from crispdepth.nn.device import find_device
from crispdepth.nn.trunk import Trunk
from crispdepth.training import run_folder
from crispdepth.training.batches import Batches
from crispdepth.training.fitting import Task, fit
from crispdepth.training.learner import Learner
from crispdepth.training.pools import ManifestPool, ScenePool, checked, make_pools
from crispdepth.training.progress import CHECKPOINT, Review
from crispdepth.training.recipe import SCRATCH, Recipe
from crispdepth.training.samples import Samples
from crispdepth.training.schedule import Length
from crispdepth.training.store import Store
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
            learner = None if is_resumed else Learner(recipe)  # a bad start is refused first
            data = open_data(recipe, folder, report, held)
        if learner is None or run_folder.can_resume(folder):
            learner = Learner(recipe, folder)
        if isinstance(learner.trunk, Trunk):
            learner.trunk.suited_to(where)
        seeded = replace(recipe, seed=(recipe.seed + 1000 * learner.config.stage) % 2**32)
        batches = data.batches(seeded, None if learner.trunk else learner.trunk_name, where)
        learner.config = replace(learner.config, kind=data.kind, zoom=batches.zoom)
        if ranks.is_leader() and not (folder / CHECKPOINT).exists():  # the others get its weights
            _calibrate(learner.to(where), batches, data.pools, report)
        keeper = _Keeper(learner, batches, data, folder)
        task = Task(
            learner,
            batches.draw,
            Learner.__call__,
            learner.weights,
            length,
            recipe.learning_rate,
            recipe.weight_decay,
            recipe.checkpoint_every,
            recipe.optimiser,
            recipe.schedule,
            learner.pretrained,
            recipe.trunk_rate,
            keeper,
            isinstance(learner.trunk, Trunk),
        )
        fit(task, folder, where, report)
        if ranks.is_leader():
            keeper.finish(length.steps)
        return keeper.outcome


@dataclass(frozen=True)
class Data:
    pools: list[ManifestPool]
    scenes: ScenePool | None
    store: Store
    kind: Kind

    @property
    def every_pool(self) -> list[ManifestPool | ScenePool]:
        return [*self.pools, self.scenes] if self.scenes else [*self.pools]

    def batches(self, recipe: Recipe, trunk: str | None, device: torch.device) -> Batches:
        """Processes share each batch."""
        zooms = np.concatenate([pool.metric["zoom"] for pool in self.pools])
        is_known = self.kind == "metric" and not np.isnan(zooms).all()
        return Batches(
            self.every_pool,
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
    store = Store(recipe.cache or folder / "cache", 1e9 * recipe.cache_gb)
    settings = run_folder.describe(recipe, manifests)
    run_folder.refuse_other(folder, settings)
    names, facts = zip(*(checked(each, store, report) for each in manifests), strict=True)
    pools, scenes = make_pools(recipe, manifests, facts)
    has_metres = any(len(pool.metric) for pool in pools)
    if recipe.kind == "metric" and not has_metres:
        raise CrispdepthError("a metric model needs rows of kind metric")
    if ranks.is_leader():
        if held is not None:
            held.enter_context(locked(folder))
        run_folder.claim(folder, settings)
        for name, known in zip(names, facts, strict=True):
            store.put(name, {"facts": known.view(np.uint8)})
    return Data(
        pools, scenes, store, parse_kind(recipe.kind or ("metric" if has_metres else "relative"))
    )


@dataclass
class _Keeper:
    learner: Learner
    batches: Batches
    data: Data
    folder: Path
    outcome: str | None = None

    def review(self, step: int) -> Review:
        scenes = self.data.scenes.held if self.data.scenes else []
        return validate(self.learner, self.batches, self.data.pools[0].held, scenes)

    def finish(self, step: int) -> None:
        """A rerun may keep no new model, and yet change its settings or find its weights gone."""
        if not (self.folder / WEIGHTS_FILE).exists():
            self.keep(step, self.review(step))
        write_config(self.folder, asdict(self.learner.config))

    def keep(self, step: int, review: Review) -> None:
        config = self.learner.config
        trunk = self.learner.trunk or self.learner.trunk_name
        write_model(self.folder, config, self.learner.network, trunk)
        figures = ", ".join(_FIGURES[name].format(value) for name, value in review.figures.items())
        self.outcome = f"The weights are those of step {step}{': ' * bool(figures)}{figures}."
        start = Path(self.batches.recipe.start).name
        summary = (
            f"It predicts {config.kind} depth. Give this folder to `load` or `--model`.\n"
            f"It started from {start!r}, on the trunk {Path(config.trunk).name!r}.\n{self.outcome}"
        )
        run_folder.write_card(
            self.folder, summary, [each.describe() for each in self.data.every_pool]
        )


@torch.no_grad()
def _calibrate(
    learner: Learner, batches: Batches, pools: list[ManifestPool], report: Report
) -> None:
    """Give a new network the trunk's statistics, and shift any to about the labels' metres."""
    recipe = batches.recipe
    network, device, seen, truths = learner.network, next(learner.parameters()).device, [], []
    if recipe.start != SCRATCH and not any(len(pool.metric) for pool in pools):
        return
    count = min(recipe.steps * recipe.batch, _CALIBRATION_SAMPLES)
    for slot in range(count):
        batch = move_data_to_device(batches.collate([slot]), device)
        seen.append(learner.tokens(batch.seen))
        truths.append((batch.targets.layout, batch.targets.layout_weight * batch.targets.in_metres))
        report("Calibrating", slot + 1, count)
    if recipe.start == SCRATCH and network.is_shared:
        network.calibrate(*(torch.cat(each) for each in zip(*seen, strict=True)))
    for _ in range(1 if recipe.max_depth is None else 3):  # a sigmoid takes up only part of a shift
        error, total = 0.0, 1e-6
        for tokens, (truth, weight) in zip(seen, truths, strict=True):
            if weight.any():
                error += float(
                    ((truth - network.layout(*tokens).mean(1, keepdim=True)) * weight).sum()
                )
                total += float(weight.sum())
        network.shift(error / total)
