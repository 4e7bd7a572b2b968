"""Train a model from a recipe."""

import logging
import math
import statistics
import warnings
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from lightning.pytorch import Trainer

from crispdepth.data.manifest import Pair, read_manifest
from crispdepth.depth import parse_kind
from crispdepth.errors import CrispdepthError
from crispdepth.models.folder import ModelConfig, read_model, write_model
from crispdepth.models.presets import find_model
from crispdepth.nn.device import find_device
from crispdepth.nn.trunk import normalise_photo
from crispdepth.sharpedge.network import SharpEdge
from crispdepth.training import run_folder
from crispdepth.training.batches import Batches
from crispdepth.training.module import Learner
from crispdepth.training.progress import Recorder, Report
from crispdepth.training.recipe import SCRATCH, Recipe, Source
from crispdepth.training.samples import Sample, SampleCache

_CALIBRATION_SAMPLES = 64
log = logging.getLogger("crispdepth")


def train(
    recipe: Recipe, folder: Path, device: str = "auto", report: Report = lambda *_: None
) -> None:
    """Train into `folder`, which then loads as a model. A rerun resumes from its checkpoint."""
    if not recipe.data:
        raise CrispdepthError("there is no data; give a manifest, or a config with [[data]] tables")
    pairs = [read_manifest(source.manifest) for source in recipe.data]
    has_metres = any(
        source.metres and pair.kind == "metric"
        for source, rows in zip(recipe.data, pairs, strict=True)
        for pair in rows
    )
    if recipe.kind == "metric" and not has_metres:
        raise CrispdepthError("a metric model needs rows of kind metric")
    kind = parse_kind(recipe.kind or ("metric" if has_metres else "relative"))
    start = None if recipe.start == SCRATCH else read_model(find_model(recipe.start))
    trunk, where = recipe.trunk if start is None else start[0].trunk, find_device(device)
    run_folder.claim(folder, run_folder.describe(recipe, pairs))

    cache = SampleCache(recipe.cache or folder / "cache", trunk, where)
    samples = [
        _prepare(cache, source, rows, report)
        for source, rows in zip(recipe.data, pairs, strict=True)
    ]
    zooms = [each.zoom for part in samples for each in part if each.in_metres and each.zoom]
    batches = Batches(samples, recipe, statistics.median(zooms) if zooms else None)
    network = _first_weights(None if start is None else start[1], batches, recipe)
    _fit(Learner(network, batches, recipe), folder, where, report)

    config = ModelConfig(
        kind, trunk, len(network.summary_norm.mean), recipe.tokens, max_depth=recipe.max_depth
    )
    config = replace(config, zoom=batches.zoom) if kind == "metric" else config
    write_model(folder, config, network)
    counts = [len(part) // source.views for part, source in zip(samples, recipe.data, strict=True)]
    run_folder.write_card(folder, recipe, config, counts)


def _prepare(
    cache: SampleCache, source: Source, pairs: Sequence[Pair], report: Report
) -> list[Sample]:
    samples: list[Sample] = []
    for done, pair in enumerate(pairs, 1):
        samples.extend(cache.samples(pair, source))
        report(f"Preparing {source.manifest.name}", done, len(pairs))
    skipped = len(pairs) - len(samples) // source.views
    if not samples:
        raise CrispdepthError(f"{source.manifest}: no pair has any valid depth")
    if skipped:
        log.warning(
            "%s: skipped %d of %d pairs: no valid depth", source.manifest, skipped, len(pairs)
        )
    return samples


@torch.no_grad()
def _first_weights(network: SharpEdge | None, batches: Batches, recipe: Recipe) -> SharpEdge:
    """A new or started network, shifted so that its depth is about right in the labels' metres."""
    torch.manual_seed(recipe.seed)
    drawn = [
        batches.draw(number)
        for number in range(min(recipe.steps, math.ceil(_CALIBRATION_SAMPLES / recipe.batch)))
    ]
    if network is None:
        network = SharpEdge(drawn[0].summary.shape[1] // 4)
        network.calibrate(
            torch.cat([each.tokens.flatten(0, 2) for each in drawn]),
            torch.cat([each.summary for each in drawn]),
        )
    network.max_depth = recipe.max_depth
    for _ in range(1 if recipe.max_depth is None else 3):  # a sigmoid takes up only part of a shift
        error, total = 0.0, 1e-6
        for tokens, summary, photo, corners, truth in drawn:
            layout = network(tokens, summary, normalise_photo(photo), corners).layout.mean(
                1, keepdim=True
            )
            weight = truth.layout_weight * truth.in_metres
            error, total = (
                error + float(((truth.layout - layout) * weight).sum()),
                total + float(weight.sum()),
            )
        network.shift(error / total)
    return network


def _fit(learner: Learner, folder: Path, device: torch.device, report: Report) -> None:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    checkpoint = folder / run_folder.CHECKPOINT
    if checkpoint.exists() and not zipfile.is_zipfile(checkpoint):
        raise CrispdepthError(f"{checkpoint}: is damaged; move it away to start the run afresh")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        trainer = Trainer(
            accelerator=device.type,
            devices=1 if device.index is None else [device.index],
            max_steps=learner.recipe.steps,
            gradient_clip_val=2.0,
            callbacks=[Recorder(folder, learner.recipe.checkpoint_every, report)],
            default_root_dir=folder,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(
            learner, ckpt_path=checkpoint if checkpoint.exists() else None, weights_only=True
        )
