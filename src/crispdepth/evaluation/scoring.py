"""Score each pair, and average over them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crispdepth.camera import Camera
from crispdepth.data.pair import Pair
from crispdepth.depth import SHIFTED_KINDS, Depth, same_aspect
from crispdepth.errors import CrispdepthError
from crispdepth.evaluation.protocols import Protocol, align, choose_alignment
from crispdepth.io.photo import Photo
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


def measure(found: Comparison) -> dict[str, float]:
    """Every metric of `METRICS`. One that this pair cannot define is NaN."""
    predicted, truth = found.predicted, found.truth
    accuracy, completeness = depth_boundary_errors(
        predicted, truth, found.pair.read_edges(truth.shape)
    )
    return {
        **standard_errors(predicted, truth),
        "confident_abs_rel": np.nan
        if found.confidence is None
        else confident_abs_rel(predicted, truth, found.confidence),
        "ord": ordinal_error(predicted, truth),
        "boundary_f1": boundary_f1(predicted, truth),
        "boundary_f1_1px": boundary_f1(predicted, truth, slack=1),
        "edge_abs_rel": edge_abs_rel(predicted, truth),
        "flying_pixels": float(flying_pixels(predicted)[~np.isnan(truth)].mean()),
        **surface_errors(predicted, truth, found.camera, found.normals),
        "esr": edge_sq_rel(
            predicted, truth, edge_mask(shared_session(find_backend("cpu"), EDGES), found.pixels)
        ),
        "ecsr": edge_sq_rel(predicted, truth, photo_edges(found.pixels)),
        "dbe_accuracy": accuracy,
        "dbe_completeness": completeness,
    }


def average(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    """Each metric's mean over the pairs that define it."""
    known = {name: [each[name] for each in scores if not np.isnan(each[name])] for name in METRICS}
    return {name: float(np.mean(values)) if values else np.nan for name, values in known.items()}
