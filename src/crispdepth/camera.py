"""Pinhole intrinsics."""

import math
from dataclasses import dataclass

import numpy as np

from crispdepth.errors import CrispdepthError

DEFAULT_FOV = 65.0
"""Degrees along the longer side."""


@dataclass(frozen=True, init=False)
class Camera:
    """Intrinsics in pixels of the upright photo.

    `fy` defaults to `fx`. A principal point of None is the photo's centre. `source` says where the
    focal length came from: "given", "exif", "predicted" (by the model), "assumed" (the
    training camera's field of view), or "panorama" for a picture that has no pinhole.

    >>> round(Camera.from_fov(90, width=640).fx)
    320
    """

    fx: float
    fy: float
    cx: float | None
    cy: float | None
    source: str

    def __init__(
        self,
        fx: float,
        fy: float | None = None,
        cx: float | None = None,
        cy: float | None = None,
        source: str = "given",
    ) -> None:
        for name, focal in (("fx", fx), ("fy", fx if fy is None else fy)):
            if not 0 < focal < math.inf:
                raise CrispdepthError(f"a focal length is a positive number of pixels, not {focal}")
            object.__setattr__(self, name, float(focal))
        for name, centre in (("cx", cx), ("cy", cy)):
            if centre is not None and not math.isfinite(centre):
                raise CrispdepthError(f"{name} is a number of pixels, not {centre}")
            object.__setattr__(self, name, None if centre is None else float(centre))
        object.__setattr__(self, "source", source)

    @classmethod
    def from_fov(cls, degrees: float, width: int) -> "Camera":
        """From the horizontal field of view of a photo `width` pixels wide."""
        if not 0 < degrees < 180:
            raise CrispdepthError(f"a field of view is between 0 and 180 degrees, not {degrees}")
        return cls(width / 2 / math.tan(math.radians(degrees) / 2))

    @classmethod
    def assumed(cls, shape: tuple[int, ...]) -> "Camera":
        """A phone's main camera, for a photo of this height and width."""
        return cls(cls.from_fov(DEFAULT_FOV, max(shape[:2])).fx, source="assumed")

    @classmethod
    def panorama(cls, width: int = 360) -> "Camera":
        """An equirectangular picture of the whole sphere. Its depth is along each pixel's ray."""
        return cls(width / 2 / math.pi, source="panorama")

    @classmethod
    def from_exif(cls, focal: float | None) -> "Camera | None":
        """From a focal length in pixels that EXIF gave, if it gave one."""
        return None if focal is None else cls(focal, source="exif")

    def scaled(self, down: float, across: float) -> "Camera":
        """For the same picture, resized by these factors."""
        cx, cy = (
            None if centre is None else (centre + 0.5) * factor - 0.5
            for centre, factor in ((self.cx, across), (self.cy, down))
        )
        return Camera(self.fx * across, self.fy * down, cx, cy, self.source)

    def rays(self, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """The points at depth 1 behind these pixels of a photo: x right, y up, and z = −1.

        For a panorama they are at distance 1, and its middle looks down −z.
        """
        if self.source == "panorama":
            yaw, pitch = (
                ((columns + 0.5) / shape[1] - 0.5) * 2 * np.pi,
                (0.5 - (rows + 0.5) / shape[0]) * np.pi,
            )
            return np.stack(
                [np.cos(pitch) * np.sin(yaw), np.sin(pitch), -np.cos(pitch) * np.cos(yaw)], -1
            )
        cx, cy = (
            (side - 1) / 2 if centre is None else centre
            for centre, side in ((self.cx, shape[1]), (self.cy, shape[0]))
        )
        x, y = (columns - cx) / self.fx, (cy - rows) / self.fy
        return np.stack([x, y, -np.ones_like(x)], -1)

    def zoom(self, height: int, width: int) -> float:
        """The focal length over the photo's mean side, which resizing leaves unchanged."""
        return math.sqrt(self.fx * self.fy / (height * width))
