"""Score ways of making depth on a set of scenes, and print them as a Markdown table."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from tables import show

from crispdepth import Depth
from crispdepth.data.pair import Pair
from crispdepth.evaluation.protocols import Protocol
from crispdepth.evaluation.scoring import METRICS, compare, measure

COLUMNS = {
    "abs_rel": ".4f",
    "sq_rel": ".4f",
    "ord": ".3f",
    "edge_abs_rel": ".4f",
    "esr": ".4f",
    "ecsr": ".4f",
    "boundary_f1": ".3f",
    "boundary_f1_1px": ".3f",
    "flying_pixels": ".2%",
}


@dataclass(frozen=True)
class Scene:
    pair: Pair
    protocol: Protocol
    photo: np.ndarray
    depth: Depth

    @classmethod
    def read(cls, pair: Pair, protocol: Protocol) -> "Scene":
        photo, depth = pair.read()
        return cls(pair, protocol, photo.pixels, depth)

    def score(self, depth: Depth, alignment: str) -> list[float]:
        (comparison,) = compare([self.pair], lambda *_: depth, self.protocol, alignment)
        metrics = measure(comparison)
        return [metrics[name] for name in COLUMNS]


class Table:
    """Times are ratios to the row named `peer`. Without one, none are shown."""

    def __init__(self, title: str, alignment: str, peer: str | None = None) -> None:
        self.title, self.alignment, self.peer = title, alignment, peer
        self.rows: dict[tuple[str, object], list[list[float]]] = defaultdict(list)

    def add(
        self,
        name: str,
        scene: Scene,
        make: Callable[..., Depth],
        *given: object,
        setting: object = None,
    ) -> Depth:
        """Of a row's settings, the table shows the one with the best F1 at 1 px."""
        start = time.perf_counter()
        depth = make(*given)
        seconds = time.perf_counter() - start
        self.rows[name, setting].append([*scene.score(depth, self.alignment), seconds])
        return depth

    def show(self) -> None:
        means = defaultdict(list)
        for (name, _), scores in self.rows.items():
            means[name].append(np.nanmean(scores, 0))
        index = list(COLUMNS).index("boundary_f1_1px")
        best = {name: max(rows, key=lambda row: row[index]) for name, rows in means.items()}
        rows = {
            name: [*map(format, row, COLUMNS.values())]
            + ([f"{row[-1] / best[self.peer][-1]:.2f}"] if self.peer else [])
            for name, row in best.items()
        }
        show(self.title, [*map(METRICS.get, COLUMNS), *(["Time"] if self.peer else [])], rows)
