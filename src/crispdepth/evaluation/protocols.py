"""Which pixels a benchmark scores, and how a prediction is brought into the truth's units."""

import math
from dataclasses import dataclass

import numpy as np

from crispdepth.depth import Depth, Kind
from crispdepth.errors import CrispdepthError

_KITTI_COLUMNS = (0.03594771, 0.96405229)


@dataclass(frozen=True)
class Protocol:
    """The range and the region of truth that a benchmark scores."""

    name: str
    description: str
    limits: tuple[float, float] = (0, math.inf)
    """The valid range of truth in metres. Predictions are clamped to it."""
    rows: tuple[float, float] = (0, 1)
    columns: tuple[float, float] = (0, 1)
    size: tuple[int, int] | None = None
    """If set, the only size allowed, and `rows` and `columns` are pixels rather than shares."""

    def scored(self, truth: Depth) -> np.ndarray:
        """The truth's values, with NaN wherever they are not scored."""
        shape, values = truth.values.shape, truth.values
        if self.size not in (None, shape):
            raise CrispdepthError(f"protocol {self.name} is for 640×480, not {shape[1]}×{shape[0]}")
        if truth.kind != "metric" and self.limits[1] < math.inf:
            raise CrispdepthError(f"protocol {self.name} needs truth in metres, not {truth.kind}")
        region = tuple(
            slice(*(int(bound * (1 if self.size else side)) for bound in bounds))
            for bounds, side in zip((self.rows, self.columns), shape, strict=True)
        )
        kept = np.zeros(shape, bool)
        kept[region] = True
        return np.where(
            kept & (values > self.limits[0]) & (values < self.limits[1]), values, np.nan
        )


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol("full", "every pixel that has truth"),
        Protocol(
            "nyu-eigen", "Eigen crop, 0.001 to 10 m", (0.001, 10), (45, 471), (41, 601), (480, 640)
        ),
        Protocol(
            "kitti-garg",
            "Garg crop, 0.001 to 80 m",
            (0.001, 80),
            (0.40810811, 0.99189189),
            _KITTI_COLUMNS,
        ),
        Protocol(
            "kitti-eigen",
            "Eigen crop, 0.001 to 80 m",
            (0.001, 80),
            (0.3324324, 0.91351351),
            _KITTI_COLUMNS,
        ),
    )
}
_SHORT_NAMES = {"nyu": "nyu-eigen", "kitti": "kitti-garg"}


def find_protocol(name: str) -> Protocol:
    """By name or short name."""
    key = name.strip().lower().replace("_", "-")
    try:
        return PROTOCOLS[_SHORT_NAMES.get(key, key)]
    except KeyError:
        raise CrispdepthError(f"unknown protocol {name!r}; use {', '.join(PROTOCOLS)}") from None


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
    """A key of `ALIGNMENTS`, or "auto"."""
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
