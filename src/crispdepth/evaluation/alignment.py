"""Bring a prediction into the truth's units before it is scored."""

import numpy as np

from crispdepth.depth import Depth, Kind
from crispdepth.errors import CrispdepthError

ALIGNMENTS = {
    "none": "values as they are",
    "scale": "least-squares scale in depth",
    "median": "ratio of the medians",
    "scale-shift": "least-squares scale and shift in inverse depth",
    "scale-shift-depth": "least-squares scale and shift in depth",
    "ecfnet": "the ECFNet paper's: disparity becomes max − value, then scale and shift in depth",
}
_WITH_SHIFT = {"disparity": ("scale-shift", "ecfnet"), "affine": ("scale-shift-depth", "ecfnet")}
_BEYOND = 10
"""A fit with a shift can send pixels past infinity or behind the camera. Its result stays within
this factor of the truth's range."""


def parse_alignment(name: str) -> str:
    key = name.strip().lower().replace("_", "-")
    if key != "auto" and key not in ALIGNMENTS:
        raise CrispdepthError(f"unknown alignment {name!r}; use auto, {', '.join(ALIGNMENTS)}")
    return key


def choose_alignment(name: str, predicted: Kind, truth: Kind) -> str:
    """Resolve "auto" to the least fit that the two kinds need, and refuse a lesser one."""
    if name == "auto":
        if predicted in _WITH_SHIFT:
            return _WITH_SHIFT[predicted][0]
        return "none" if predicted == truth == "metric" else "scale"
    if name not in _WITH_SHIFT.get(predicted, [name]):
        raise CrispdepthError(
            f"{predicted} has an unknown shift, so --align {name} cannot score it; "
            f"use {_WITH_SHIFT[predicted][0]}"
        )
    if name == "none" and not predicted == truth == "metric":
        raise CrispdepthError(
            "relative depth has no units, so --align none cannot score it; use scale"
        )
    return name


def align(predicted: Depth, truth: np.ndarray, name: str) -> np.ndarray:
    """Depth in the truth's units, fitted where the truth is not NaN."""
    scored = ~np.isnan(truth)
    values, true = predicted.values.astype(np.float64), truth[scored].astype(np.float64)
    near, far = true.min() / _BEYOND, true.max() * _BEYOND
    if name == "scale":
        return values * (values[scored] @ true / (values[scored] @ values[scored]))
    if name == "median":
        return values * (np.median(true) / np.median(values[scored]))
    if name == "scale-shift":
        inverse = predicted.inverse.astype(np.float64)
        return 1 / _fitted_line(inverse, scored, 1 / true).clip(1 / far, 1 / near)
    if name == "ecfnet" and predicted.kind == "disparity":
        values = np.nanmax(values) - values
    return values if name == "none" else _fitted_line(values, scored, true).clip(near, far)


def _fitted_line(values: np.ndarray, scored: np.ndarray, target: np.ndarray) -> np.ndarray:
    centred = values - values[scored].mean()
    spread = centred[scored] @ centred[scored]
    return target.mean() + centred * (
        centred[scored] @ (target - target.mean()) / spread if spread else 0
    )
