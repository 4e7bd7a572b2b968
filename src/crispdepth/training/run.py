"""Train a model from a recipe."""

import logging
import math
import statistics
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from crispdepth.data.manifest import Pair, read_manifest
from crispdepth.depth import parse_kind
from crispdepth.errors import CrispdepthError
from crispdepth.models.folder import ModelConfig, read_model, write_model
from crispdepth.models.presets import find_model
from crispdepth.nn.device import find_device
from crispdepth.nn.trunk import normalise_photo
from crispdepth.sharpedge.loss import WEIGHTS, loss_terms
from crispdepth.sharpedge.network import SharpEdge
from crispdepth.training import run_folder
from crispdepth.training.batches import Batch, Batches
from crispdepth.training.fitting import Task, fit
from crispdepth.training.progress import CHECKPOINT, Report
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
        source.in_metres(pair.kind)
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
    batches = cached_batches(recipe, pairs, cache, report)
    torch.manual_seed(recipe.seed)
    network = SharpEdge(batches.draw(0).summary.shape[1] // 4) if start is None else start[1]
    network.max_depth = recipe.max_depth
    if not recipe.class_token:
        network.ignore_class_token()
    if not (folder / CHECKPOINT).exists():
        _calibrate(network, batches, recipe)
    schedule = recipe.steps, recipe.learning_rate, recipe.weight_decay, recipe.checkpoint_every
    fit(Task(network, batches.draw, batch_terms, WEIGHTS, *schedule), folder, where, report)

    zoom, width = batches.zoom if kind == "metric" else None, len(network.summary_norm.mean)
    config = ModelConfig(kind, trunk, width, recipe.tokens, zoom, recipe.max_depth, recipe.mirror)
    write_model(folder, config, network)
    data = [
        f"{source.manifest.name}: {len(part) // source.views} pairs"
        for part, source in zip(batches.samples, recipe.data, strict=True)
    ]
    summary = f"It predicts {kind} depth. Pass this folder to `crispdepth.load` or `--model`."
    run_folder.write_card(folder, summary, data)


def batch_terms(network: SharpEdge, batch: Batch) -> dict[str, Tensor]:
    photo = normalise_photo(batch.photo)
    coarse = network(batch.tokens, batch.summary, photo, batch.corners)
    surfaces = network.steps(photo, coarse.depth, coarse.features, coarse.sky)
    return loss_terms(coarse, network.priors(coarse), surfaces, batch.targets)


def cached_batches(
    recipe: Recipe, pairs: Sequence[Sequence[Pair]], cache: SampleCache, report: Report
) -> Batches:
    """`pairs` has the rows of each of the recipe's sources."""
    samples = [
        _prepare(cache, source, rows, report)
        for source, rows in zip(recipe.data, pairs, strict=True)
    ]
    zooms = [each.zoom for part in samples for each in part if each.in_metres and each.zoom]
    return Batches(samples, recipe, statistics.median(zooms) if zooms else None)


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
def _calibrate(network: SharpEdge, batches: Batches, recipe: Recipe) -> None:
    """Give a new network the trunk's statistics, and shift any to about the labels' metres."""
    drawn = [
        batches.draw(number)
        for number in range(min(recipe.steps, math.ceil(_CALIBRATION_SAMPLES / recipe.batch)))
    ]
    if recipe.start == SCRATCH:
        network.calibrate(
            torch.cat([each.tokens.flatten(0, 2) for each in drawn]),
            torch.cat([each.summary for each in drawn]),
        )
    for _ in range(1 if recipe.max_depth is None else 3):  # a sigmoid takes up only part of a shift
        error, total = 0.0, 1e-6
        for tokens, summary, _, _, truth in drawn:
            layout = network.layout(tokens, summary).mean(1, keepdim=True)
            weight = truth.layout_weight * truth.in_metres
            error, total = (
                error + float(((truth.layout - layout) * weight).sum()),
                total + float(weight.sum()),
            )
        network.shift(error / total)
