"""What every model offers."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Self, SupportsIndex

import numpy as np
from PIL import Image

from crispdepth.camera import Camera
from crispdepth.depth import Depth, Kind
from crispdepth.errors import CrispdepthError
from crispdepth.io.photo import Photo, PhotoLike, read_photo
from crispdepth.models.framing import camera_in, flat_if_blank, picture_box, with_bars, with_rim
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
    reads_photos = True
    """If so, black bars are cut off before it looks, and a blank frame gets flat depth."""
    recipe: tuple[Callable[..., "Model"], tuple[object, ...]] | None = None
    """A call that opens it again, which is what a pickle holds."""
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
        is_one_array = isinstance(photos, np.ndarray) and (
            photos.ndim == 2 or (photos.ndim == 3 and photos.shape[2] <= 4)
        )
        if is_one_array or isinstance(photos, str | os.PathLike | Image.Image | Photo):
            raise CrispdepthError("predict_batch takes several photos; use predict for one")
        waiting = iter(photos)
        batches = iter(lambda: list(islice(waiting, self.target.batch)), [])
        return (
            depth for batch in batches for depth in self._finished(batch, camera, refiner, None)
        )

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if self.recipe is None:
            return super().__reduce_ex__(protocol)
        return *self.recipe, {"resolution": self.resolution}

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
        boxes = [
            picture_box(each.pixels) if self.reads_photos else np.s_[0:, 0:] for each in opened
        ]
        pictures = [
            np.ascontiguousarray(photo.pixels[box])
            for photo, box in zip(opened, boxes, strict=True)
        ]
        cameras = [
            camera_in(camera or Camera.from_exif(photo.focal), box)
            for photo, box in zip(opened, boxes, strict=True)
        ]
        depths = []
        for photo, box, picture, depth in zip(
            opened, boxes, pictures, self._predict_batch(pictures, cameras), strict=True
        ):
            depth = self._refined(picture, depth, chosen, stages)
            if self.reads_photos:
                depth = with_bars(flat_if_blank(depth, picture), box, photo.pixels.shape)
                depth = with_rim(depth, photo.alpha)
            depths.append(depth.shown_by(photo))
        return depths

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
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        other.resolution = 1 if self.has_one_resolution else self.resolution * factor
        return other

    def _predict_batch(
        self, photos: Sequence[np.ndarray], cameras: Sequence[Camera | None]
    ) -> list[Depth]:
        return list(map(self._predict, photos, cameras))

    @abstractmethod
    def _predict(self, pixels: np.ndarray, camera: Camera | None) -> Depth: ...
