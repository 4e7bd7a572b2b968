"""Which pixels a benchmark scores."""

import math
from dataclasses import dataclass

import numpy as np

from crispdepth.depth import Depth
from crispdepth.errors import CrispdepthError

_KITTI_COLUMNS = (0.03594771, 0.96405229)


@dataclass(frozen=True)
class Protocol:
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
    key = name.strip().lower().replace("_", "-")
    try:
        return PROTOCOLS[_SHORT_NAMES.get(key, key)]
    except KeyError:
        raise CrispdepthError(f"unknown protocol {name!r}; use {', '.join(PROTOCOLS)}") from None
