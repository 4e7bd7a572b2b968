"""Score each pair, and give the means as text and as JSON."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from crispdepth.camera import Camera
from crispdepth.data.pair import Pair
from crispdepth.depth import SHIFTED_KINDS, Depth, same_aspect
from crispdepth.errors import CrispdepthError
from crispdepth.evaluation.protocols import ALIGNMENTS, Protocol, align, choose_alignment
from crispdepth.io.photo import Photo
from crispdepth.io.results import BLANK
from crispdepth.metrics.accuracy import confident_abs_rel, ordinal_error, standard_errors
from crispdepth.metrics.boundary import boundary_f1, edge_abs_rel, flying_pixels
from crispdepth.metrics.edges import depth_boundary_errors, edge_sq_rel, photo_edges
from crispdepth.metrics.surfaces import surface_errors
from crispdepth.models.specs import EDGES, shared_session
from crispdepth.refiners.ecfnet.edges import edge_mask
from crispdepth.runtime.backend import find_backend

PairPredictor = Callable[[Pair, Photo], Depth]
METRICS = {
    "abs_rel": "AbsRel ↓",
    "sq_rel": "SqRel ↓",
    "rmse": "RMSE ↓",
    "rmse_log": "RMSE log ↓",
    "log10": "log10 ↓",
    "silog": "SILog ↓",
    "delta1": "δ1 ↑",
    "delta2": "δ2 ↑",
    "delta3": "δ3 ↑",
    "confident_abs_rel": "AbsRel, confident 80% ↓",
    "ord": "ORD ↓",
    "boundary_f1": "Boundary F1 ↑",
    "boundary_f1_1px": "Boundary F1, 1 px ↑",
    "edge_abs_rel": "Edge AbsRel ↓",
    "flying_pixels": "Flying pixels ↓",
    "stray_edges": "Stray edges ↓",
    "normal_error": "Normal error, ° ↓",
    "ripple": "Ripple, ° ↓",
    "predicted_normal_error": "Predicted normals, ° ↓",
    "esr": "ESR ↓",
    "ecsr": "EcSR ↓",
    "dbe_accuracy": "DBE accuracy ↓",
    "dbe_completeness": "DBE completeness ↓",
}


@dataclass(frozen=True)
class Comparison:
    """One pair's maps: the prediction aligned and clamped, the truth NaN where it is not scored."""

    pair: Pair
    pixels: np.ndarray
    predicted: np.ndarray
    truth: np.ndarray
    alignment: str
    coverage: float
    """The share of the protocol's pixels that the prediction has a value for."""
    confidence: np.ndarray | None
    camera: Camera | None
    """The truth's. Without one, normals are not scored."""
    normals: np.ndarray | None
    """Those that the model predicts beside its depth."""


def compare(
    pairs: Iterable[Pair], predict: PairPredictor, protocol: Protocol, alignment: str = "auto"
) -> Iterator[Comparison]:
    """A pair whose truth has nothing to score is left out."""
    for pair in pairs:
        if pair.kind in SHIFTED_KINDS:
            raise CrispdepthError(
                f"{pair.depth}: {pair.kind} has an unknown shift, so it cannot serve as truth; "
                "convert it to metric or relative depth"
            )
        photo, depth = pair.read(as_truth=True)
        truth = protocol.scored(depth)
        wanted = np.count_nonzero(~np.isnan(truth))
        if not wanted:
            continue
        predicted = _resized(predict(pair, photo), truth.shape, pair.image)
        chosen = choose_alignment(alignment, predicted.kind, depth.kind)
        truth[~predicted.valid] = np.nan
        coverage = np.count_nonzero(~np.isnan(truth)) / wanted
        if not coverage:
            raise CrispdepthError(f"{pair.image}: its prediction has no value where there is truth")
        values = align(predicted, truth, chosen).clip(*protocol.limits).astype(np.float32)
        camera = depth.camera or Camera.from_exif(photo.focal)
        extras = predicted.confidence, camera, predicted.normals
        yield Comparison(pair, photo.pixels, values, truth, chosen, coverage, *extras)


def _resized(depth: Depth, shape: tuple[int, ...], name: Path) -> Depth:
    """Bilinear, as the benchmarks do it."""
    rows, columns = depth.values.shape
    if not same_aspect((rows, columns), shape):
        raise CrispdepthError(
            f"{name}: is {shape[1]}×{shape[0]}, but its prediction has another shape, "
            f"{columns}×{rows}"
        )
    return depth.resized(*shape)


def measure(comparison: Comparison) -> dict[str, float]:
    """Every metric of `METRICS`. One that this pair cannot define is NaN."""
    predicted, truth = comparison.predicted, comparison.truth
    accuracy, completeness = depth_boundary_errors(
        predicted, truth, comparison.pair.read_edges(truth.shape)
    )
    return {
        **standard_errors(predicted, truth),
        "confident_abs_rel": np.nan
        if comparison.confidence is None
        else confident_abs_rel(predicted, truth, comparison.confidence),
        "ord": ordinal_error(predicted, truth),
        "boundary_f1": boundary_f1(predicted, truth),
        "boundary_f1_1px": boundary_f1(predicted, truth, slack=1),
        "edge_abs_rel": edge_abs_rel(predicted, truth),
        "flying_pixels": float(flying_pixels(predicted)[~np.isnan(truth)].mean()),
        **surface_errors(predicted, truth, comparison.camera, comparison.normals),
        "esr": edge_sq_rel(
            predicted,
            truth,
            edge_mask(shared_session(find_backend("cpu"), EDGES), comparison.pixels),
        ),
        "ecsr": edge_sq_rel(predicted, truth, photo_edges(comparison.pixels)),
        "dbe_accuracy": accuracy,
        "dbe_completeness": completeness,
    }


def average(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    """Each metric's mean over the pairs that define it."""
    known = {
        name: [score[name] for score in scores if not np.isnan(score[name])] for name in METRICS
    }
    return {name: float(np.mean(values)) if values else np.nan for name, values in known.items()}


def figure(name: str, value: float) -> str:
    """A metric's value as text."""
    if math.isnan(value):
        return "n/a"
    return f"{value:.3%}" if name in ("flying_pixels", "stray_edges") else f"{value:.4f}"


@dataclass(frozen=True)
class Score:
    """One image's metrics."""

    image: str
    alignment: str
    coverage: float
    metrics: dict[str, float]


@dataclass
class Summary:
    """A whole evaluation."""

    subject: str
    manifest: str
    protocol: Protocol
    rows: int
    refiner: str | None = None
    scores: list[Score] = field(default_factory=list)

    def add(self, comparison: Comparison) -> Score:
        """Measure a pair, and keep its score."""
        self.scores.append(
            Score(
                comparison.pair.columns["image"],
                comparison.alignment,
                comparison.coverage,
                measure(comparison),
            )
        )
        return self.scores[-1]

    @property
    def means(self) -> dict[str, float]:
        """Of each metric."""
        return average([score.metrics for score in self.scores])

    @property
    def alignments(self) -> list[str]:
        """Those that were used."""
        return sorted({score.alignment for score in self.scores})

    @property
    def coverage(self) -> float:
        """The mean share of the scored pixels that had a prediction."""
        return sum(score.coverage for score in self.scores) / len(self.scores)

    def heading(self) -> list[str]:
        """Lines that say what was scored, and how."""
        lines = [
            f"{self.subject} on {self.manifest}: {len(self.scores)} images",
            f"Protocol: {self.protocol.name} ({self.protocol.description})",
            "Alignment: " + ", ".join(f"{name} ({ALIGNMENTS[name]})" for name in self.alignments),
        ]
        if self.refiner is not None:
            lines.append(f"Refiner: {self.refiner}")
        if len(self.scores) < self.rows:
            lines.append(f"Left out, with no truth to score: {self.rows - len(self.scores)}")
        if self.coverage < 1:
            lines.append(f"Not scored, with no predicted value: {1 - self.coverage:.3%} of pixels")
        return lines

    def table(self) -> list[tuple[str, str]]:
        """Each metric's label and mean."""
        return [(METRICS[name], figure(name, value)) for name, value in self.means.items()]

    def to_json(self) -> str:
        """With each image's metrics too."""

        def plain(metrics: dict[str, float]) -> dict[str, float | None]:
            return {
                name: value if math.isfinite(value) else None for name, value in metrics.items()
            }

        result = {
            "seal": BLANK,
            "subject": self.subject,
            "manifest": self.manifest,
            "protocol": self.protocol.name,
            "alignment": ", ".join(self.alignments),
            "refiner": self.refiner,
            "images": len(self.scores),
            "skipped": self.rows - len(self.scores),
            "coverage": self.coverage,
            "metrics": plain(self.means),
            "per_image": [{"image": score.image, **plain(score.metrics)} for score in self.scores],
        }
        return json.dumps(result, indent=2) + "\n"
