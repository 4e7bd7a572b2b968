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
from crispdepth.sharpedge.full_size import full_size_depth
from crispdepth.sharpedge.graphs import Decode
from crispdepth.sharpedge.inference import Seen
from crispdepth.training.batches import Batches
from crispdepth.training.features import unpack
from crispdepth.training.learner import Learner
from crispdepth.training.pools import Entry
from crispdepth.training.progress import Review

_PICTURED = 3


def validate(
    learner: Learner, batches: Batches, held: Sequence[Entry], scenes: Sequence[Entry]
) -> Review:
    """Accuracy on the user's pairs, and sharpness on rendered ones. With none of the user's, the
    error is zero each time, so that the last model is kept."""
    figures, pictures, errors, sharpness = {}, [], [], []
    for at, entry in enumerate((*held, *scenes)):
        photo, found, truth = _compare(learner, batches, entry)
        if np.isnan(truth).all():  # its few points fell between the working size's pixels
            continue
        if at < len(held):
            errors.append(standard_errors(found, truth))
        else:
            sharpness.append(boundary_f1(found, truth))
        if at < min(_PICTURED, len(held)) or at == len(held):
            shown = display_range(-np.log(truth))
            maps = [colourise(normalise(-np.log(each), *shown)) for each in (truth, found)]
            pictures.append(np.hstack([photo, *maps]))
    for name in ("abs_rel", "delta1") if errors else ():
        figures[name] = float(np.mean([each[name] for each in errors]))
    if sharpness:
        figures["rendered_boundary_f1"] = float(np.mean(sharpness))
    return Review(figures.get("abs_rel", 0), figures, pictures)


@torch.no_grad()
def _compare(learner: Learner, batches: Batches, entry: Entry) -> tuple[np.ndarray, ...]:
    """The photo, the prediction and the truth, aligned as far as the truth's kind needs."""
    sample = batches.samples.get(entry.pair, replace(entry.source, sharpen=False), 0)
    device = next(learner.parameters()).device
    photo, level = (
        sample.labels["photo"],
        sample.labels["level"] + batches.lens_shift(entry, sample),
    )
    seen = unpack(sample.features) if sample.features else (torch.from_numpy(photo),)
    tokens = learner.tokens(tuple(each[None].to(device) for each in seen))
    pixels = torch.from_numpy(photo)[None].to(device)
    maps = Decode(learner.network, learner.config.trunk_width)(*tokens, pixels)
    depth, *_ = full_size_depth(Seen(*(each[0].float().cpu().numpy() for each in maps)), photo)
    known = ~np.isnan(level)
    if not known.any():
        return photo, depth, level
    if entry.pair.kind in SHIFTED_KINDS:
        terms = np.stack(
            [depth if entry.pair.kind == "affine" else 1 / depth, np.ones_like(depth)], 2
        )
        depth = np.exp(terms @ np.linalg.lstsq(terms[known], level[known])[0])
    elif not (entry.in_metres and learner.config.kind == "metric"):
        depth *= np.exp(np.median(level[known] - np.log(depth[known])))
    return photo, depth, np.exp(level)
