"""Score ways of making depth on a set of scenes, and print them as a Markdown table."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crispdepth import Depth
from crispdepth.data.pair import Pair
from crispdepth.evaluation.protocols import Protocol, align
from crispdepth.metrics.accuracy import ordinal_error, standard_errors
from crispdepth.metrics.boundary import boundary_f1, edge_abs_rel, flying_pixels
from crispdepth.metrics.edges import edge_sq_rel, photo_edges
from crispdepth.models.refining import edge_detector
from crispdepth.refiners.ecfnet.edges import edge_mask

COLUMNS = {
    "AbsRel": ".4f",
    "SqRel": ".4f",
    "ORD": ".3f",
    "Edge AbsRel": ".4f",
    "ESR": ".4f",
    "EcSR": ".4f",
    "F1": ".3f",
    "F1, 1 px": ".3f",
    "Flying": ".2%",
}


@dataclass(frozen=True)
class Scene:
    photo: np.ndarray
    depth: Depth
    truth: np.ndarray
    hybrid: np.ndarray
    canny: np.ndarray

    @classmethod
    def read(cls, pair: Pair, protocol: Protocol) -> "Scene":
        photo, depth = pair.read()
        masks = edge_mask(edge_detector("cpu"), photo.pixels), photo_edges(photo.pixels)
        return cls(photo.pixels, depth, protocol.scored(depth), *masks)

    def score(self, depth: Depth, alignment: str) -> list[float]:
        truth = self.truth
        values = align(depth, truth, alignment).astype(np.float32)
        errors = standard_errors(values, truth)
        return [
            errors["abs_rel"],
            errors["sq_rel"],
            ordinal_error(values, truth),
            edge_abs_rel(values, truth),
            edge_sq_rel(values, truth, self.hybrid),
            edge_sq_rel(values, truth, self.canny),
            boundary_f1(values, truth),
            boundary_f1(values, truth, slack=1),
            flying_pixels(values)[~np.isnan(truth)].mean(),
        ]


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
        at = list(COLUMNS).index("F1, 1 px")
        best = {name: max(each, key=lambda row: row[at]) for name, each in means.items()}
        header = ["", *COLUMNS, *(["Time"] if self.peer else [])]
        print(f"\n### {self.title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
        for name, row in best.items():
            cells = [name, *map(format, row, COLUMNS.values())]
            cells += [f"{row[-1] / best[self.peer][-1]:.2f}"] if self.peer else []
            print(f"| {' | '.join(cells)} |", flush=True)
