"""What every model offers."""

import copy
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Self

import numpy as np

from crispdepth.camera import Camera
from crispdepth.depth import Depth, Kind
from crispdepth.errors import CrispdepthError
from crispdepth.io.photo import PhotoLike, read_photo
from crispdepth.models.presets import Refiner, find_refiner
from crispdepth.models.sharpen import with_snap
from crispdepth.runtime.target import Target


class Model(ABC):
    kind: Kind
    target: Target
    best_refiner: Refiner = "snap"
    """What "auto" stands for."""
    resolution = 1.0
    has_one_resolution = False
    extras: tuple[str, ...] = ()
    """The `Depth.extras` of what it predicts."""

    def predict(
        self,
        photo: PhotoLike,
        camera: Camera | None = None,
        refiner: str | os.PathLike[str] | None = "auto",
        stages: dict[str, np.ndarray] | None = None,
    ) -> Depth:
        """Depth at the size of the upright photo: a path, a PIL image, or an H×W×3 RGB array.

        Without `camera`, the focal length comes from EXIF where the photo has one. `refiner` is
        "auto", "none", "snap", "ecfnet", or a folder of trained ECFNet modules. ECFNet puts an RGB
        picture of each of its stages into `stages`.
        """
        return self._finished([photo], camera, refiner, stages)[0]

    def predict_batch(
        self,
        photos: Iterable[PhotoLike],
        camera: Camera | None = None,
        refiner: str | os.PathLike[str] | None = "auto",
    ) -> Iterator[Depth]:
        """`predict` for each photo, in order. A GPU takes several of one shape together."""
        if isinstance(photos, str | os.PathLike):
            raise CrispdepthError("predict_batch takes several photos; use predict for one")
        waiting = iter(photos)
        while batch := list(islice(waiting, self.target.batch)):
            yield from self._finished(batch, camera, refiner, None)

    def _finished(
        self,
        photos: Sequence[PhotoLike],
        camera: Camera | None,
        refiner: str | os.PathLike[str] | None,
        stages: dict[str, np.ndarray] | None,
    ) -> list[Depth]:
        if not isinstance(camera, Camera | None):
            raise CrispdepthError(
                f"camera is a crispdepth.Camera(focal_in_pixels), not {type(camera).__name__}"
            )
        chosen = find_refiner(refiner or "none", self.best_refiner, stages is not None)
        opened = list(map(read_photo, photos))
        pixels = [each.pixels for each in opened]
        depths = self._predict_batch(
            pixels, [camera or Camera.from_exif(each.focal) for each in opened]
        )
        return [self._refined(*pair, chosen, stages) for pair in zip(pixels, depths, strict=True)]

    def _refined(
        self,
        pixels: np.ndarray,
        depth: Depth,
        chosen: Refiner,
        stages: dict[str, np.ndarray] | None,
    ) -> Depth:
        if chosen == "none" or not depth.valid.any():
            return depth
        if chosen == "snap":
            return with_snap(pixels, depth, False, self.target)
        from crispdepth.models.refiners import with_ecfnet

        return with_ecfnet(
            lambda picture, factor: self.at_resolution(factor)._predict(picture, None),
            pixels,
            depth,
            chosen,
            self.target.device,
            stages,
        )

    def at_resolution(self, factor: float) -> Self:
        """The same model, shown photos whose sides are `factor` times what it usually sees."""
        other = copy.copy(self)
        other.resolution = 1 if self.has_one_resolution else self.resolution * factor
        return other

    def _predict_batch(
        self, photos: Sequence[np.ndarray], cameras: Sequence[Camera | None]
    ) -> list[Depth]:
        return list(map(self._predict, photos, cameras))

    @abstractmethod
    def _predict(self, pixels: np.ndarray, camera: Camera | None) -> Depth: ...
