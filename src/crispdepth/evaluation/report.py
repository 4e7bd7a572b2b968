"""One self-contained page of error maps and edge close-ups, worst image first."""

import heapq

import cv2
import numpy as np

from crispdepth.camera import Camera
from crispdepth.evaluation.scoring import METRICS, Comparison, Score, Summary, figure
from crispdepth.io import pages
from crispdepth.io.encodings import normalise
from crispdepth.io.preview import colourise, display_range, shade
from crispdepth.metrics.boundary import step_pixels
from crispdepth.normals import normals_from_depth

PAGE = "index.html"
PICTURED = 50
_CLOSE_UP, _FULL_ERROR = 64, 0.25
_SHOWN: tuple[str, ...] = (
    "abs_rel",
    "delta1",
    "boundary_f1",
    "boundary_f1_1px",
    "edge_abs_rel",
    "flying_pixels",
)
_SHOWN += ("stray_edges", "ripple")


class Report:
    """Only the worst images keep their pictures, so the page and the memory stay small."""

    def __init__(self) -> None:
        self._worst: list[tuple[float, str]] = []

    def add(self, comparison: Comparison, score: Score) -> None:
        """Keep this pair's pictures if it is among the worst."""
        error = score.metrics["abs_rel"]
        if len(self._worst) < PICTURED:
            heapq.heappush(self._worst, (error, _section(comparison, score)))
        elif error > self._worst[0][0]:
            heapq.heapreplace(self._worst, (error, _section(comparison, score)))

    def page(self, summary: Summary) -> str:
        """The HTML."""
        title, *notes = summary.heading()
        ranked = sorted(summary.scores, key=lambda score: -score.metrics["abs_rel"])
        rows = [
            (score.image, *(figure(name, score.metrics[name]) for name in _SHOWN))
            for score in ranked
        ]
        parts = [
            pages.table(("Metric", "Mean"), summary.table()),
            f"<h2>The {len(self._worst)} worst by AbsRel</h2>",
            f"<p>Depth is red near and blue far. Error runs from black at 0 to yellow at "
            f"{_FULL_ERROR:.0%}. Grey is not scored. Shading shows each depth's own normals. "
            "Close-ups show the worst edges.</p>",
            *(section for _, section in sorted(self._worst, reverse=True)),
            "<h2>All images</h2>",
            pages.table(("Image", *(METRICS[name] for name in _SHOWN)), rows),
        ]
        return pages.page(title, notes, parts)


def _section(comparison: Comparison, score: Score) -> str:
    error = np.abs(comparison.predicted / comparison.truth - 1)
    shown = display_range(1 / comparison.truth)
    panels = {
        "Photo": comparison.pixels,
        "Truth": colourise(normalise(1 / comparison.truth, *shown)),
        "Prediction": colourise(normalise(1 / comparison.predicted, *shown)),
        "Error": colourise(error / _FULL_ERROR, cv2.COLORMAP_INFERNO),
    }
    camera = comparison.camera or Camera.assumed(comparison.truth.shape)
    shaded = {
        f"{name}, shaded": shade(normals_from_depth(values, camera))
        for name, values in (("Truth", comparison.truth), ("Prediction", comparison.predicted))
    }
    if comparison.normals is not None:
        shaded["Predicted normals, shaded"] = shade(comparison.normals)
    close = (
        (name, picture[box])
        for box in _worst_edges(error, comparison.truth)
        for name, picture in panels.items()
    )
    figures = " · ".join(
        f"{METRICS[name][:-2]} {figure(name, score.metrics[name])}" for name in _SHOWN
    )
    rows = [pages.pictures(row.items()) for row in (panels, shaded)]
    return pages.section(score.image, figures, *rows, pages.pictures(close, close=True))


def _worst_edges(error: np.ndarray, truth: np.ndarray) -> list[tuple[slice, slice]]:
    """Two squares with the most error on true steps; on any pixel, where the truth has no step."""
    steps = step_pixels(truth)
    weight = np.nan_to_num(error) * (steps if steps.any() else 1)
    density = cv2.blur(weight.astype(np.float32), (_CLOSE_UP // 2,) * 2)
    boxes = []
    for _ in range(2):
        centre = np.unravel_index(density.argmax(), density.shape)
        top, left = np.minimum(
            np.subtract(centre, _CLOSE_UP // 2), np.subtract(truth.shape, _CLOSE_UP)
        ).clip(0)
        boxes.append((slice(top, top + _CLOSE_UP), slice(left, left + _CLOSE_UP)))
        density[boxes[-1]] = -1
    return boxes
