"""One photo on the page, and the files that are made of it."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from crispdepth import effects
from crispdepth.depth import Depth
from crispdepth.effects.cloud import MOST_POINTS
from crispdepth.effects.files import DEFAULT_SECONDS, save_loop, save_map, save_picture
from crispdepth.effects.parallax import DEFAULT_SHIFT
from crispdepth.io.clouds import Cloud
from crispdepth.io.encodings import normalise
from crispdepth.io.formats import FORMATS
from crispdepth.io.photo import Photo, srgb
from crispdepth.io.preview import colourise, display_range

_SHOWN_SIDE, _SHOWN_POINTS = 1400, 400_000
_EFFECTS = {
    "Points: ply": ".ply",
    "Mesh: ply": "_mesh.ply",
    "Points: glb": ".glb",
    "Mesh: glb": "_mesh.glb",
    "Bokeh": "_bokeh.jpg",
    "Stereo pair": "_stereo.jpg",
    "Parallax loop": "_3d.mp4",
}
Focus = tuple[float, float] | None
"""In shares of the photo's width and height."""


@dataclass(frozen=True)
class Work:
    photo: Photo
    depth: Depth
    theirs: Depth | None
    """The depth that was given, before it was sharpened."""
    stem: str
    folder: Path

    def shown(self, values: np.ndarray, method: int = cv2.INTER_AREA) -> np.ndarray:
        shape = self.depth.values.shape
        size = [max(1, round(side * min(1, _SHOWN_SIDE / max(shape)))) for side in shape[::-1]]
        return cv2.resize(values, size, interpolation=method)

    def comparison(self) -> tuple[np.ndarray, np.ndarray]:
        sharp = self.shown(self.depth.inverse, cv2.INTER_NEAREST_EXACT)
        span = display_range(sharp)
        if self.theirs is None:
            before = self.shown(srgb(self.photo))
        else:
            before = colourise(normalise(self.theirs.resized(*sharp.shape).inverse, *span))
        return before, colourise(normalise(sharp, *span))

    def blurred(self, focus: Focus, aperture: float) -> np.ndarray:
        """At the size that is shown."""
        depth = Depth(self.shown(self.depth.values, cv2.INTER_NEAREST_EXACT), self.depth.kind)
        return effects.bokeh(self.shown(srgb(self.photo)), depth, _pixel(focus, depth), aperture)

    def model(self, ratio: float) -> Path:
        """A light mesh to turn."""
        path = self._path(".glb")
        self._cloud(True, ratio, _SHOWN_POINTS).save(path)
        return path

    @property
    def downloads(self) -> dict[str, str]:
        """Each file on offer, and the ending of its name."""
        depth = self.depth
        maps = {
            f"Depth: {name}": each.ending
            for name, each in FORMATS.items()
            if each.lacking(depth.kind, depth.extras) is None
        }
        return maps | _EFFECTS

    def download(self, name: str, focus: Focus, aperture: float, ratio: float) -> Path:
        photo, depth, path = self.photo, self.depth, self._path(self.downloads[name])
        match name.split(": "):
            case ["Depth", chosen]:
                save_map(path, chosen, photo, depth, matte=True)
            case [shape, _]:
                self._cloud(shape == "Mesh", ratio).save(path)
            case ["Bokeh"]:
                blurred = effects.bokeh(photo, depth, _pixel(focus, depth), aperture)
                save_picture(path, blurred, photo)
            case ["Stereo pair"]:
                save_picture(path, effects.stereo_pair(photo, depth), photo)
            case _:
                save_loop(path, photo, depth, DEFAULT_SHIFT, DEFAULT_SECONDS)
        return path

    def _cloud(self, mesh: bool, ratio: float, most: int = MOST_POINTS) -> Cloud:
        stated = ratio if self.depth.kind == "disparity" else None
        return effects.point_cloud(self.photo, self.depth, None, mesh, stated, most)

    def _path(self, ending: str) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder), self.stem + ending)


def _pixel(focus: Focus, depth: Depth) -> tuple[float, float] | None:
    rows, columns = depth.values.shape
    return focus and (min(focus[0] * columns, columns - 1), min(focus[1] * rows, rows - 1))
