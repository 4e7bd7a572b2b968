"""What every model offers."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from io import IOBase
from itertools import islice
from typing import Any, Self, SupportsIndex

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from crispdepth.camera import Camera
from crispdepth.depth import Depth, Kind, parse_kind
from crispdepth.errors import CrispdepthError, check_choice
from crispdepth.io.photo import Photo, PhotoLike, is_tensor, read_photo
from crispdepth.models.framing import (
    Framing,
)
from crispdepth.models.panorama import is_panorama, predict_panorama
from crispdepth.models.presets import RefinerName, find_refiner
from crispdepth.models.specs import open_refiner
from crispdepth.models.tiling import with_detail
from crispdepth.runtime.backend import Backend, find_backend

_CLIP_PATIENCE = 48


class Model(ABC):
    """Predicts depth of one `kind`. `load` and `wrap` make one."""

    kind: Kind
    backend: Backend
    best_refiner: RefinerName = "snap"
    """What "auto" stands for."""
    resolution = 1.0
    has_one_resolution = False
    reads_photos = True
    """If so, black bars are cut off before it looks, and a blank frame gets flat depth."""
    recipe: tuple[Callable[..., "Model"], tuple[object, ...]] | None = None
    """A call that opens it again, which is what a pickle holds."""
    extras: tuple[str, ...] = ()
    """The `Depth.extras` of what it predicts."""
    is_tiled = False
    is_forced = False
    """Whether it predicts for photos that it would refuse."""
    patience = misses_left = 0
    """How many such frames in a row it lets pass after one that it accepts, and how many more."""

    def predict(
        self,
        photo: PhotoLike,
        camera: Camera | None = None,
        refiner: str | os.PathLike[str] | None = "auto",
        stages: dict[str, np.ndarray] | None = None,
    ) -> Depth:
        """Depth at the size of the upright photo: a path, a file's bytes, a binary file, a PIL
        image, an H×W×3 RGB array, or a torch tensor. Calling the model does the same.

        Without `camera`, the focal length comes from EXIF, or else a preset predicts it. `refiner`
        is "auto", "none", "snap", "ecfnet", or a folder of trained ECFNet modules. ECFNet puts an
        RGB picture of each of its stages into `stages`.
        """
        return self.predict_photos([photo], camera, refiner, stages)[0]

    __call__ = predict

    def predict_batch(
        self,
        photos: Iterable[PhotoLike],
        camera: Camera | None = None,
        refiner: str | os.PathLike[str] | None = "auto",
    ) -> Iterator[Depth]:
        """`predict` for each photo, in order. A GPU takes several of one shape together."""
        shape: Any = getattr(photos, "shape", ())
        is_one = len(shape) == 2 or (len(shape) == 3 and (shape[2] <= 4 or is_tensor(photos)))
        if is_one or isinstance(photos, str | bytes | IOBase | os.PathLike | Image.Image | Photo):
            raise CrispdepthError("predict_batch takes several photos; use predict for one")
        waiting = iter(photos)
        batches = iter(lambda: list(islice(waiting, self.backend.batch)), [])
        return (
            depth
            for batch in batches
            for depth in self.predict_photos(batch, camera, refiner, None)
        )

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if self.recipe is None:
            return super().__reduce_ex__(protocol)
        return *self.recipe, {"resolution": self.resolution}

    def predict_photos(
        self,
        photos: Sequence[PhotoLike],
        camera: Camera | None = None,
        refiner: str | os.PathLike[str] | None = "auto",
        stages: dict[str, np.ndarray] | None = None,
    ) -> list[Depth]:
        """`predict` for one batch: crop bars, run the network, refine, and restore the frame."""
        if not isinstance(camera, Camera | None):
            raise CrispdepthError(
                f"camera is a crispdepth.Camera(focal_in_pixels), not {type(camera).__name__}"
            )
        chosen = find_refiner(refiner or "none", self.best_refiner, stages is not None)
        sharpen = open_refiner(chosen, self.backend, stages)
        opened = list(map(read_photo, photos))
        if any(is_panorama(photo, camera) for photo in opened):
            return [self._predict_any(photo, camera, refiner) for photo in opened]
        frames = [Framing.of(photo, self.reads_photos) for photo in opened]
        depths = self._predict_batch(frames, camera)
        for index, frame in enumerate(frames):
            if sharpen is not None and depths[index].valid.any():
                depths[index] = sharpen(frame.pixels, depths[index], self._predict_at)
            depths[index] = frame.restore(depths[index])
        return depths

    def _predict_any(
        self, photo: Photo, camera: Camera | None, refiner: str | os.PathLike[str] | None
    ) -> Depth:
        if not is_panorama(photo, camera):
            return self.predict(photo, camera, refiner)
        predict = partial(self._with(is_forced=True).predict, refiner=refiner)
        return predict_panorama(photo, predict).shown_by(photo)

    def _predict_at(self, pixels: np.ndarray, factor: float) -> Depth:
        return self.at_resolution(factor)._predict(pixels, None)

    def at_resolution(self, factor: float) -> Self:
        """The same model, shown photos whose sides are `factor` times what it usually sees."""
        return self._with(resolution=1 if self.has_one_resolution else self.resolution * factor)

    def for_clip(self) -> Self:
        """The same model for one clip's frames, in order. A few odd frames do not stop it."""
        return self._with(patience=_CLIP_PATIENCE)

    def _with(self, **settings: object) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), **settings)
        return other

    def _predict_batch(self, frames: Sequence[Framing], camera: Camera | None) -> list[Depth]:
        depths = self._predict_each(
            [frame.pixels for frame in frames], [frame.camera(camera) for frame in frames]
        )
        if not self.is_tiled:
            return depths
        return [
            with_detail(depth, frame.pixels, self._predict_at, self.has_one_resolution)
            for depth, frame in zip(depths, frames, strict=True)
        ]

    def _predict_each(self, photos: list[np.ndarray], cameras: list[Camera | None]) -> list[Depth]:
        return list(map(self._predict, photos, cameras))

    def set_quality(self, quality: str) -> Self:
        """Unless it is SharpEdge, "balanced" is a model's own output, and "best" adds tiles."""
        check_choice("the quality of this model", quality, ("balanced", "best"))
        self.is_tiled = quality == "best"
        return self

    @abstractmethod
    def _predict(self, pixels: np.ndarray, camera: Camera | None) -> Depth: ...


Function = Callable[[np.ndarray], ArrayLike]


class _Wrapped(Model):
    reads_photos = False

    def __init__(self, function: Function, kind: str) -> None:
        self.function, self.kind = function, parse_kind(kind)
        self.backend = find_backend()

    def _predict(self, pixels: np.ndarray, camera: Camera | None) -> Depth:
        size = [max(1, round(side * self.resolution)) for side in pixels.shape[1::-1]]
        method = cv2.INTER_AREA if self.resolution < 1 else cv2.INTER_CUBIC
        values = np.asarray(self.function(cv2.resize(pixels, size, interpolation=method)))
        return replace(Depth(values, self.kind).resized(*pixels.shape[:2]), camera=camera)


def wrap(function: Function, kind: str, quality: str = "balanced") -> Model:
    """Make a model of a function from an H×W×3 uint8 RGB array to a 2-D array of any size.

    At the `quality` "best" it is also run on a larger picture and on four tiles.

    >>> model = wrap(lambda pixels: pixels[::2, ::2].mean(2), kind="disparity")
    >>> model.predict(np.zeros((4, 6, 3), np.uint8)).values.shape
    (4, 6)
    """
    if not callable(function):
        raise CrispdepthError(f"wrap takes a function, not {type(function).__name__}")
    return _Wrapped(function, kind).set_quality(quality)
