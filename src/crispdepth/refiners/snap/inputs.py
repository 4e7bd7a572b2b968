"""Bring depth of any kind and size to the network, and back."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from crispdepth.depth import SHIFTED_KINDS, Kind, inverted
from crispdepth.nn.ops import ARRAYS, Map, Ops, Size

STRIDE = 8
"""The network takes sides that this divides."""
FAR = 0.25
"""Disparity has no true ratios. It is read as if its farthest point were five times its nearest."""
PLAIN = 3
"""Log depth farther than this from the median is compressed: renderers put their sky at 1e10."""


def to_log_depth(
    values: Map, known: Map, kind: Kind, ops: Ops = ARRAYS
) -> tuple[Map, Callable[[Map], Map]]:
    """Log depth or its stand-in, from the `known` values of this kind, and the way back."""
    xp = ops.xp
    if kind not in SHIFTED_KINDS:
        middle = ops.median(values[..., ::4, ::4], known[..., ::4, ::4], 1)
        log_depth = _beyond(xp.log(values) - xp.log(middle), xp.log1p, xp)
        return log_depth, lambda sharp: xp.exp(_beyond(sharp, xp.expm1, xp)) * middle
    inverse = inverted(values, kind)
    low, high = ops.extremes(inverse, known)
    span = (high - low).clip(min=1e-30)
    log_depth = -xp.log((inverse - low) / span + FAR)
    return log_depth, lambda sharp: inverted((xp.exp(-sharp) - FAR) * span + low, kind)


def _beyond(log_depth: Map, curve: Callable[[Map], Map], xp: Any) -> Map:
    inner = log_depth.clip(-PLAIN, PLAIN)
    return inner + xp.sign(log_depth) * curve(abs(log_depth - inner))


def upsampled_inputs(
    log_depth: Map, holes: Map, size: Size, is_disparity: bool, ops: Ops = ARRAYS
) -> dict[str, Map]:
    """The maps of `SnapInput` at `size`, from log depth with no NaN and the mask of its holes."""
    sign = -1 if is_disparity else 1
    return {
        "log_depth": sign * ops.xp.log(ops.resize(ops.xp.exp(sign * log_depth), size)),
        "blocks": ops.resize(ops.floats(log_depth), size, "nearest"),
        "ringing": ops.resize(log_depth, size, "bicubic") - ops.resize(log_depth, size),
        "holes": ops.resize(ops.floats(holes), size, "nearest"),
        "cells": ops.source_positions(log_depth, size),
    }


def describe_input(log_depth: np.ndarray, size: Size, is_disparity: bool) -> np.ndarray:
    """`SnapInput.about` for one map: 2×1×1."""
    doublings = math.log2(size[0] * size[1] / log_depth.size) / 2
    return np.array([doublings, -1 if is_disparity else 1], np.float32)[:, None, None]
