"""From the network's doubt to a confidence at the photo's size."""

import cv2
import numpy as np

from crispdepth.sharpedge.inference import Seen

HALF_SURE = 0.1
"""The expected relative error at which the confidence is a half."""


def confidence(seen: Seen, sky: np.ndarray) -> np.ndarray:
    """A pixel errs with its surface, and by the whole gap if it chose the wrong one. The sky's
    distance is a convention, so its confidence is zero."""
    error, gap = (
        cv2.resize(each, seen.side.shape[::-1])
        for each in (np.exp(seen.doubt), seen.far - seen.near)
    )
    odds = np.exp(-np.abs(seen.side))
    error += gap.clip(0) * odds / (1 + odds)
    sure = cv2.resize(HALF_SURE / (HALF_SURE + error), sky.shape[::-1])
    sure[sky] = 0
    return sure
