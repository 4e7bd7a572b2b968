"""Score one pair, and find the offset that a whole set shares."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch

from crispdepth.curation.evidence import (
    HOLES,
    REACH,
    WorkingPair,
    at_working_size,
    best_move,
    evidence,
    gradient_correlation,
)
from crispdepth.curation.networks import VERDICTS, Curator
from crispdepth.data.pair import Pair, read_map
from crispdepth.models.builders import saliency_predictor
from crispdepth.models.folder import load_weights, read_model
from crispdepth.models.presets import DEFAULT_MODEL, WEIGHTS, find_model
from crispdepth.nn.trunk import Trunk
from crispdepth.sharpedge.sacf import consistency, gradient_consistency


class FeatureExtractor:
    """What a photo alone says: its subject, and its coarse depth."""

    def __init__(self, device: torch.device) -> None:
        config, network = read_model(find_model(DEFAULT_MODEL))
        self.trunk, self.network = (
            Trunk(config.trunk_in(find_model(DEFAULT_MODEL))).to(device).to_bfloat16(),
            network.to(device).eval(),
        )
        self.saliency = saliency_predictor().to(device)

    @torch.no_grad()
    def __call__(self, pixels: np.ndarray, grid: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """Saliency at four cells a token, and log depth at one."""
        tokens, cls_token = self.trunk.encode(pixels, grid)
        coarse = self.network.coarse(tokens, cls_token)[0].mean(0)
        saliency = self.saliency.subject(tokens)
        return saliency, (coarse - coarse.mean()).cpu().numpy()


MEASURES = ("judge", "sacf", "s_measure", "saliency_gradient", "edge_agreement", "correlation")
"""Higher is better in each. One that a pair cannot define is NaN."""
_REASONS = {
    "shifted": "the depth is shifted against the photo",
    "foreign": "the depth is of another view, or flipped",
    "blurred": "the depth is blurred",
    "patched": "parts of the depth are wrong",
}
_LEAST_PAIRS, _CLOSE = 5, 3
_SOUND_ODDS = math.log(4)
"""The judge learned from as many faulty pairs as sound ones, and in real sets they are fewer."""


@dataclass(frozen=True)
class LoadedPair:
    """A pair with its maps at the working size."""

    pair: Pair
    shape: tuple[int, ...]
    working: WorkingPair | None
    """None if the pair has no valid depth."""

    def in_pixels(self, move: np.ndarray) -> np.ndarray:
        """A move right and down, from working pixels to the photo's."""
        assert self.working is not None
        return move * np.divide(self.shape, self.working.log_depth.shape)[::-1]


def load_pair(pair: Pair) -> LoadedPair:
    """Read a pair's files."""
    photo, depth = pair.read()
    working = at_working_size(photo.pixels, depth) if depth.valid.any() else None
    return LoadedPair(pair, depth.values.shape, working)


@dataclass(frozen=True)
class Assessment:
    """What the networks make of one pair."""

    measures: dict[str, float]
    fault: str
    """The likeliest, even if the pair is likelier to be sound."""
    trust: np.ndarray
    """From 0 to 1. This and the saliency maps have four cells a token."""
    saliency: tuple[np.ndarray, np.ndarray]


class Assessor:
    """A row's own saliency maps stand in for those of the two predictors."""

    def __init__(self, device: torch.device, gamma: float) -> None:
        self.extract_features, self.networks, self.device = (
            FeatureExtractor(device),
            Curator(),
            device,
        )
        self.gamma = gamma
        load_weights(self.networks, WEIGHTS / "curator")
        self.networks.to(device).eval()

    @torch.no_grad()
    def __call__(self, opened: LoadedPair) -> Assessment:
        pair, working = opened.pair, opened.working
        assert working is not None
        rgb, coarse = self.extract_features(working.pixels, working.grid)

        def small(values: np.ndarray) -> np.ndarray:
            return cv2.resize(values, rgb.shape[::-1], interpolation=cv2.INTER_AREA)

        def batch(values: np.ndarray) -> torch.Tensor:
            return torch.from_numpy(values)[None].to(self.device)

        planes, figures = evidence(working, coarse)
        verdicts, wrong = self.networks.judge(batch(planes), batch(figures))
        if pair.saliency:
            rgb = small(read_map(pair.saliency, opened.shape))
        if pair.depth_saliency:
            depth = small(read_map(pair.depth_saliency, opened.shape))
        else:
            depth = _array(self.networks.saliency(batch(planes), batch(rgb[None])).sigmoid())
        passed = self.networks.filter(
            batch(rgb[None]), batch(depth[None]), verdicts.new_tensor([self.gamma])
        )
        s_measure = consistency(rgb, depth)
        measures = (
            (verdicts[0, 0] - verdicts[0, 1:].logsumexp(0) + _SOUND_ODDS).sigmoid().item(),
            np.nan if np.isnan(s_measure) else passed.sigmoid().item(),
            s_measure,
            gradient_consistency(rgb, small(working.log_depth)),
            float(working.agreement[REACH, REACH]),
            gradient_correlation(working.pixels, working.log_depth),
        )
        trust = 1 - _array(wrong.sigmoid()) * (small(planes[HOLES]) < 1)
        fault = VERDICTS[1 + int(verdicts[0, 1:].argmax())]
        return Assessment(
            dict(zip(MEASURES, measures, strict=True)), _reason(fault, opened), trust, (rgb, depth)
        )


def _array(maps: torch.Tensor) -> np.ndarray:
    return maps[0, 0].cpu().numpy()


def _reason(fault: str, opened: LoadedPair) -> str:
    assert opened.working is not None
    move = best_move(opened.working.agreement)
    if fault != "shifted" or not _CLOSE < np.abs(move).max() < REACH:
        return _REASONS[fault]
    return f"{_REASONS[fault]}: it fits {describe_move(opened.in_pixels(move))}"


def describe_move(move: Iterable[float]) -> str:
    """
    >>> describe_move((-4.2, 7))
    '4 px left and 7 px down'
    """
    x, y = map(round, move)
    return f"{abs(x)} px {'left' if x < 0 else 'right'} and {abs(y)} px {'up' if y < 0 else 'down'}"


@dataclass(frozen=True)
class Offset:
    """The move right and down, in pixels, that best lays a set's depth on its photos."""

    move: tuple[int, int] = (0, 0)
    is_shared: bool = False
    """Whether it is large enough to matter, and most pairs agree on it."""

    def apply(self, pair: Pair) -> Pair:
        """The pair with this offset added, if the set shares it."""
        if not self.is_shared:
            return pair
        return replace(pair, offset=(pair.offset[0] + self.move[0], pair.offset[1] + self.move[1]))


def shared_offset(pairs: Iterable[LoadedPair]) -> Offset:
    """The offset that best fits all of these pairs."""
    measured = [
        (pair.working.agreement, pair.in_pixels(np.ones(2))) for pair in pairs if pair.working
    ]
    if not measured:
        return Offset()
    surfaces, scales = zip(*measured, strict=True)
    move = best_move(np.median(surfaces, 0))
    agreeing = np.mean([np.abs(best_move(surface) - move).max() <= _CLOSE for surface in surfaces])
    is_clear = np.abs(move).max() >= _CLOSE and agreeing > 0.5 and len(measured) >= _LEAST_PAIRS
    x, y = np.rint(move * np.median(scales, 0)).astype(int).tolist()
    return Offset((x, y), bool(is_clear and np.ptp(scales, axis=0).max() < 0.1 * np.min(scales)))
