"""Score the network on the pairs that a run holds out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from crispdepth.depth import SHIFTED_KINDS
from crispdepth.io.encodings import normalise
from crispdepth.io.preview import colourise, display_range
from crispdepth.metrics.accuracy import standard_errors
from crispdepth.metrics.boundary import boundary_f1
from crispdepth.sharpedge.graphs import DecoderGraph
from crispdepth.sharpedge.postprocess import full_size_depth
from crispdepth.sharpedge.predictor import DecoderOutput
from crispdepth.training.batches import Batches
from crispdepth.training.datasets import Entry
from crispdepth.training.module import TrainingModule
from crispdepth.training.progress import ValidationResult
from crispdepth.training.samples import unpack

_PICTURED = 3


def validate(
    module: TrainingModule, batches: Batches, held: Sequence[Entry], scenes: Sequence[Entry]
) -> ValidationResult:
    """Accuracy on the user's pairs, and sharpness on rendered ones. With none of the user's, the
    error is zero each time, so that the last model is kept."""
    figures, pictures, errors, sharpness = {}, [], [], []
    for index, entry in enumerate((*held, *scenes)):
        photo, predicted, truth = _compare(module, batches, entry)
        if np.isnan(truth).all():  # its few points fell between the working size's pixels
            continue
        if index < len(held):
            errors.append(standard_errors(predicted, truth))
        else:
            sharpness.append(boundary_f1(predicted, truth))
        if index < min(_PICTURED, len(held)) or index == len(held):
            shown = display_range(-np.log(truth))
            maps = [colourise(normalise(-np.log(values), *shown)) for values in (truth, predicted)]
            pictures.append(np.hstack([photo, *maps]))
    for name in ("abs_rel", "delta1") if errors else ():
        figures[name] = float(np.mean([error[name] for error in errors]))
    if sharpness:
        figures["rendered_boundary_f1"] = float(np.mean(sharpness))
    return ValidationResult(figures.get("abs_rel", 0), figures, pictures)


@torch.no_grad()
def _compare(module: TrainingModule, batches: Batches, entry: Entry) -> tuple[np.ndarray, ...]:
    """The photo, the prediction and the truth, aligned as far as the truth's kind needs."""
    sample = batches.samples.get(entry.pair, replace(entry.source, sharpen=False), 0)
    device = next(module.parameters()).device
    photo, log_depth = (
        sample.labels["photo"],
        sample.labels["log_depth"] + batches.lens_shift(entry, sample),
    )
    inputs = unpack(sample.features) if sample.features else (torch.from_numpy(photo),)
    tokens = module.tokens(tuple(tensor[None].to(device) for tensor in inputs))
    pixels = torch.from_numpy(photo)[None].to(device)
    maps = DecoderGraph(module.network, module.config.trunk_width)(*tokens, pixels)
    depth, *_ = full_size_depth(
        DecoderOutput(**{name: maps[name][0].float().cpu().numpy() for name in maps}), photo
    )
    known = ~np.isnan(log_depth)
    if not known.any():
        return photo, depth, log_depth
    if entry.pair.kind in SHIFTED_KINDS:
        terms = np.stack(
            [depth if entry.pair.kind == "affine" else 1 / depth, np.ones_like(depth)], 2
        )
        depth = np.exp(terms @ np.linalg.lstsq(terms[known], log_depth[known])[0])
    elif not (entry.in_metres and module.config.kind == "metric"):
        depth *= np.exp(np.median(log_depth[known] - np.log(depth[known])))
    return photo, depth, np.exp(log_depth)
