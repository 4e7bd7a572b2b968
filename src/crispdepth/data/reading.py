"""Read the depth file that a command is given for a photo."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from crispdepth.depth import Depth, decode_depth, read_depth
from crispdepth.errors import CrispdepthError
from crispdepth.io.depth_files import read_array


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_depth`, as a command is given them."""

    kind: str | None = None
    scale: float | None = None
    missing: float | None = None
    channel: str | None = None

    def read(self, path: Path, *copies: Path) -> Depth:
        """`copies` are other files of the same photo. One that shows other depth is refused,
        since either may be left from an earlier run."""
        depth = read_depth(path, **asdict(self))
        for copy in copies:
            try:
                stored = read_array(copy)
            except CrispdepthError:  # a photo or a coloured preview
                continue
            other = decode_depth(
                stored, copy, stored.tag.get("kind", depth.kind), None if stored.tag else 1, None
            )
            if not _shows_the_same(
                depth, other, bool(stored.tag) or stored.values.dtype.kind == "f"
            ):
                raise CrispdepthError(
                    f"{path} and {copy.name} hold different depth for one photo; move one away"
                )
        return depth


def _shows_the_same(depth: Depth, other: Depth, has_units: bool) -> bool:
    """Up to units, inversion and the rounding of 8 bits."""
    first, second = depth.values, other.resized(*depth.values.shape).values
    known = ~np.isnan(first + second) & (True if depth.sky is None else ~depth.sky)
    first, second = first[known].astype(float), second[known].astype(float)
    if not first.size or not np.ptp(first) or not np.ptp(second):
        return not first.size or np.ptp(first) == np.ptp(second)
    pairs = [(first, second)] + [
        (1 / a, b) for a, b in ((first, second), (second, first)) if a.min() > 0
    ]
    is_metres = has_units and depth.kind == other.kind == "metric"
    is_rescaled = is_metres and 0.002 < abs(np.log(first.mean() / second.mean())) < 1
    return not is_rescaled and max(abs(np.corrcoef(*pair)[0, 1]) for pair in pairs) > 0.9995
