"""Work on a few of a large map's pixels, such as those beside its edges."""

from collections.abc import Callable

import cv2
import numpy as np

from crispdepth.io.threads import in_threads

LARGE_PHOTO = 1_500_000
"""A photo of more pixels has little detail in each, so networks see it at a smaller size."""
_ROW, _ROWS, _LONGEST = 1024, 64, 32766


def is_large(shape: tuple[int, ...]) -> bool:
    """Whether a photo is over `LARGE_PHOTO`, with sides that OpenCV can sample."""
    return shape[0] * shape[1] > LARGE_PHOTO and max(shape[:2]) < _LONGEST


def sample(values: np.ndarray, places: np.ndarray, method: int = cv2.INTER_LINEAR) -> np.ndarray:
    """An H×W or H×W×C map at h×w×2 `places` of x and y. Beyond it, the border repeats."""
    return cv2.remap(values, places, None, method, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]


def rescaled(places: np.ndarray, old: tuple[int, ...], new: tuple[int, ...]) -> np.ndarray:
    """From places in a map of the `old` shape, to the same places in one of the `new`."""
    ratios = np.divide(new[1::-1], old[1::-1])
    return cv2.transform(places, np.c_[np.diag(ratios), ratios / 2 - 0.5])


def update(target: np.ndarray, mask: np.ndarray, work: Callable[[np.ndarray], np.ndarray]) -> None:
    """Replace the pixels of the contiguous `target` under the H×W `mask`. `work` is given batches
    of their places, as `sample` takes them, and gives their new values in the same arrangement."""
    indices, pixels = np.flatnonzero(mask), target.reshape(mask.size, -1)

    def run(chosen: np.ndarray) -> np.ndarray:
        padded = np.resize(chosen, (-(-len(chosen) // _ROW), _ROW))
        places = cv2.merge(
            [axis.astype(np.float32) for axis in np.divmod(padded, mask.shape[1])][::-1]
        )
        return work(places).reshape(padded.size, -1)[: len(chosen)]

    batches = (
        np.split(indices, range(_ROW * _ROWS, len(indices), _ROW * _ROWS)) if mask.any() else []
    )
    for chosen, values in zip(batches, list(in_threads(run, batches)), strict=True):
        pixels[chosen] = values
