"""Find a photo's salient subject, through the tuned runtime."""

from functools import cache

import numpy as np

from crispdepth.models.config import read_model_config
from crispdepth.models.presets import DEFAULT_MODEL, WEIGHTS
from crispdepth.models.stored import open_encoder, shipped
from crispdepth.nn.arrays import Run
from crispdepth.nn.grid import PATCH, resize_photo, token_grid
from crispdepth.runtime.target import Target, find_target

_TOKENS = 520


@cache
def _encoder(target: Target) -> Run:
    folder = WEIGHTS / DEFAULT_MODEL
    return open_encoder(target, folder, read_model_config(folder))


def find_subject(pixels: np.ndarray) -> np.ndarray:
    """A small map from 0 to 1. The tenth that stands out most always counts as the subject."""
    target, (rows, columns) = find_target("cpu"), token_grid(len(pixels), len(pixels[0]), _TOKENS)
    tokens, _ = _encoder(target)(resize_photo(pixels, rows * PATCH, columns * PATCH)[None])
    logits = shipped(target, "saliency")(tokens)[0][0, 0]
    return (1 + np.tanh(logits - min(0, np.quantile(logits, 0.9)))) / 2
