"""What every model offers."""

from abc import ABC, abstractmethod

import numpy as np

from crispdepth.camera import Camera
from crispdepth.depth import Depth, Kind
from crispdepth.errors import CrispdepthError
from crispdepth.io.photo import PhotoLike, read_photo


class Model(ABC):
    kind: Kind

    def predict(self, photo: PhotoLike, camera: Camera | None = None) -> Depth:
        """Depth at the size of the upright photo: a path, a PIL image, or an H×W×3 RGB array.

        Without `camera`, the focal length comes from EXIF where the photo has one.
        """
        if not isinstance(camera, Camera | None):
            raise CrispdepthError(
                f"camera is a crispdepth.Camera(focal_in_pixels), not {type(camera).__name__}"
            )
        opened = read_photo(photo)
        if camera is None and opened.focal is not None:
            camera = Camera(opened.focal, source="exif")
        return self._predict(opened.pixels, camera)

    @abstractmethod
    def _predict(self, pixels: np.ndarray, camera: Camera | None) -> Depth: ...
