"""A flat subject before a flat background, whose picture through any lens is known."""

from dataclasses import dataclass

import cv2
import numpy as np

from crispdepth.depth import Depth
from crispdepth.io.light import to_codes, to_linear

_RAYS = 400


@dataclass(frozen=True)
class TwoLayers:
    """The subject is a lobed disc in the middle, cut from the first of two photos of one size."""

    front: np.ndarray
    back: np.ndarray

    @property
    def distance(self) -> np.ndarray:
        """About how many pixels each pixel is outside the subject."""
        rows, columns = self.front.shape[:2]
        y, x = np.ogrid[-rows // 2 : rows // 2, -columns // 2 : columns // 2]
        outline = min(rows, columns) * (0.27 + 0.015 * np.cos(5 * np.arctan2(y, x)))
        return (np.hypot(y, x) - outline).astype(np.float32)

    @property
    def depth(self) -> Depth:
        return Depth(np.where(self.distance < 0, 1, 4), "metric")

    def view(self) -> np.ndarray:
        return self.through_lens(0, True)

    def through_lens(self, radius: float, is_subject_sharp: bool) -> np.ndarray:
        """The mean of the views from across the lens, for the other layer's blur `radius`."""
        alpha = (0.5 - self.distance).clip(0, 1)[..., None]
        front, back = np.dstack([to_linear(self.front) * alpha, alpha]), to_linear(self.back)
        total, count = np.zeros_like(back), _RAYS if radius else 1
        for ray in range(count):
            turn, reach = ray * np.pi * (3 - 5**0.5), radius * ((ray + 0.5) / count) ** 0.5
            move = np.c_[np.eye(2), [reach * np.cos(turn), reach * np.sin(turn)]]
            moved = cv2.warpAffine(
                back if is_subject_sharp else front,
                move,
                back.shape[1::-1],
                borderMode=cv2.BORDER_REFLECT,
            )
            over, under = (front, moved) if is_subject_sharp else (moved, back)
            total += over[..., :3] + (1 - over[..., 3:]) * under
        return to_codes(total / count)
