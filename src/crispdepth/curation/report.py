"""One self-contained page: what was kept, and the worst pairs with the reason for each."""

from collections import Counter
from dataclasses import dataclass

import cv2
import numpy as np

from crispdepth.curation.assessing import Assessment, LoadedPair, Offset, describe_move
from crispdepth.curation.evidence import length
from crispdepth.io import pages
from crispdepth.io.encodings import normalise
from crispdepth.io.preview import colourise, display_range


@dataclass
class Outcome:
    """How many pairs a run saw and dropped."""

    pairs: int
    offset: Offset
    dropped: Counter[str]
    """By reason."""

    def lines(self) -> list[str]:
        """As sentences."""
        move = describe_move(self.offset.move)
        return [
            f"Kept {self.pairs - self.dropped.total()} of {self.pairs} pairs.",
            *(f"Dropped {count}: {reason}." for reason, count in self.dropped.most_common()),
            f"Constant offset: the depth fits {move}. The scores and kept.csv correct for it."
            if self.offset.is_shared
            else f"No constant offset is corrected; the best estimate is {move}.",
        ]


def pair_pictures(opened: LoadedPair, assessment: Assessment) -> str:
    """A row of HTML pictures that shows why a pair scored as it did."""
    working = opened.working
    assert working is not None
    nearness = np.where(working.support > 0.5, -working.log_depth, np.nan)
    overlay = working.pixels.copy()
    overlay[length(working.edges.depth) > 0.6] = (255, 0, 255)

    def grey(values: np.ndarray) -> np.ndarray:
        return cv2.convertScaleAbs(cv2.resize(values, nearness.shape[::-1]), alpha=255)

    panels = {
        "Photo with the depth's steps": overlay,
        "Depth, red near": colourise(normalise(nearness, *display_range(nearness))),
        "Trust, black where wrong": grey(assessment.trust),
        "Saliency of the photo": grey(assessment.saliency[0]),
        "Saliency with depth": grey(assessment.saliency[1]),
    }
    return pages.pictures(panels.items())


def page(
    name: str, outcome: Outcome, scores: np.ndarray, worst: list[tuple[str, float, bool, str, str]]
) -> str:
    """`worst` has each pair's name, score, whether it is kept, the reason and its pictures."""
    counts, bounds = np.histogram(scores, 10, (0, 1))
    rows = [
        (f"{low:.1f} to {low + 0.1:.1f}", str(count))
        for low, count in zip(bounds, counts, strict=False)
    ]
    parts = [pages.table(("Score", "Pairs"), rows), f"<h2>The {len(worst)} worst</h2>"]
    for image, score, is_kept, reason, pictures in worst:
        verdict = "Kept; its likeliest fault" if is_kept else "Dropped"
        parts.append(pages.section(image, f"Score {score:.3f}. {verdict}: {reason}.", pictures))
    return pages.page(f"Curation of {name}", outcome.lines(), parts)
