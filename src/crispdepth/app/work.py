"""One photo on the page, and the files that are made of it."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from crispdepth import effects
from crispdepth.depth import Depth
from crispdepth.effects.cloud import MOST_POINTS
from crispdepth.effects.files import DEFAULT_SECONDS, save_bokeh, save_loop, save_map, save_picture
from crispdepth.effects.parallax import DEFAULT_SHIFT
from crispdepth.io.clouds import Cloud
from crispdepth.io.encodings import normalise
from crispdepth.io.formats import FORMATS
from crispdepth.io.photo import Photo, srgb
from crispdepth.io.preview import colourise, display_range, legend_labels

_SHOWN_SIDE, _SHOWN_POINTS = 1400, 400_000
_LEGEND_COLOURS = 12


class Offer(NamedTuple):
    """A download: how its name ends, and what it holds."""

    ending: str
    holds: str


_EFFECTS = {
    "Points: ply": Offer(".ply", "coloured points"),
    "Mesh: ply": Offer("_mesh.ply", "coloured triangles"),
    "Points: glb": Offer(".glb", "coloured points"),
    "Mesh: glb": Offer("_mesh.glb", "textured triangles"),
    "Bokeh": Offer("_bokeh.jpg", "the blurred photo"),
    "Stereo pair": Offer("_stereo.jpg", "the left eye's view beside the right's"),
    "Parallax loop": Offer("_3d.mp4", "a short video"),
}
Focus = tuple[float, float] | None
"""In shares of the photo's width and height."""


@dataclass(frozen=True)
class Work:
    """A photo with its depth."""

    photo: Photo
    depth: Depth
    theirs: Depth | None
    """The depth that was given, before it was sharpened."""
    stem: str
    folder: Path

    def shown(self, values: np.ndarray, method: int = cv2.INTER_AREA) -> np.ndarray:
        """A map or picture at the size that the page shows."""
        shape = self.depth.values.shape
        size = [max(1, round(side * min(1, _SHOWN_SIDE / max(shape)))) for side in shape[::-1]]
        return cv2.resize(values, size, interpolation=method)

    def comparison(self) -> tuple[np.ndarray, np.ndarray]:
        """The slider's two RGB pictures."""
        sharp = self.shown(self.depth.inverse, cv2.INTER_NEAREST_EXACT)
        span = display_range(sharp)
        if self.theirs is None:
            before = self.shown(srgb(self.photo))
        else:
            before = colourise(normalise(self.theirs.resized(*sharp.shape).inverse, *span))
        return before, colourise(normalise(sharp, *span))

    def legend(self) -> str:
        """The comparison's colours as HTML, with their distances where those are known."""
        span = display_range(self.shown(self.depth.inverse, cv2.INTER_NEAREST_EXACT))
        colours = colourise(np.linspace(1, 0, _LEGEND_COLOURS)[None])[0]
        stops = ", ".join(f"#{colour.tobytes().hex()}" for colour in colours)
        labels = "".join(f"<span>{text}</span>" for text in legend_labels(self.depth.kind, *span))
        return (
            f'<div style="height: 14px; background: linear-gradient(to right, {stops})"></div>'
            f'<div style="display: flex; justify-content: space-between">{labels}</div>'
        )

    def place(self, click: tuple[int, int]) -> tuple[float, float]:
        """From a pixel of what is shown, to shares of the photo's width and height."""
        rows, columns = self.shown(self.depth.values, cv2.INTER_NEAREST_EXACT).shape
        return max(0, click[0] + 0.5) / columns, max(0, click[1] + 0.5) / rows

    def distance(self, place: tuple[float, float]) -> str:
        """The depth at a place, in words."""
        depth, (x, y) = self.depth, _pixel(place, self.depth) or (0, 0)
        value = depth.values[int(y), int(x)]
        if depth.sky is not None and depth.sky[int(y), int(x)]:
            return "the sky"
        if np.isnan(value):
            return "no depth"
        if depth.kind == "relative":
            nearest = 1 / display_range(self.shown(depth.inverse, cv2.INTER_NEAREST_EXACT))[1]
            return f"{value / nearest:.3g} times as far as the nearest things"
        return f"{value:.3g} m" if depth.kind == "metric" else f"{depth.kind} value {value:.4g}"

    def marked(self, picture: np.ndarray, place: Focus) -> np.ndarray:
        """With a ring around the place."""
        if place is not None:
            centre = int(place[0] * picture.shape[1]), int(place[1] * len(picture))
            radius = max(4, max(picture.shape) // 70)
            for grey, width in ((0, 1 + radius // 3), (255, 1 + radius // 8)):
                cv2.circle(picture, centre, radius, (grey,) * 3, width, cv2.LINE_AA)
        return picture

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
    def downloads(self) -> dict[str, Offer]:
        """What can be made of this depth, by name."""
        depth = self.depth
        maps = {
            f"Depth: {name}": Offer(format.ending, format.holds)
            for name, format in FORMATS.items()
            if format.lacking(depth.kind, depth.extras) is None
        }
        if self.photo.alpha is not None:  # a JPEG would lose it
            return maps | _EFFECTS | {"Bokeh": _EFFECTS["Bokeh"]._replace(ending="_bokeh.png")}
        return maps | _EFFECTS

    def download(self, name: str, focus: Focus, aperture: float, ratio: float) -> Path:
        """Write one of `downloads` at the photo's full size."""
        photo, depth, path = self.photo, self.depth, self._path(self.downloads[name].ending)
        match name.split(": "):
            case ["Depth", chosen]:
                save_map(path, chosen, photo, depth, with_coverage=True)
            case [shape, _]:
                self._cloud(shape == "Mesh", ratio).save(path)
            case ["Bokeh"]:
                save_bokeh(path, photo, depth, _pixel(focus, depth), aperture)
            case ["Stereo pair"]:
                save_picture(path, effects.stereo_pair(photo, depth), photo)
            case _:
                save_loop(path, photo, depth, DEFAULT_SHIFT, DEFAULT_SECONDS)
        return path

    def _cloud(self, mesh: bool, ratio: float, most: int = MOST_POINTS) -> Cloud:
        stated = ratio if self.depth.has_shift else None
        return effects.point_cloud(self.photo, self.depth, None, mesh, stated, most)

    def _path(self, ending: str) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder), self.stem + ending)


def _pixel(focus: Focus, depth: Depth) -> tuple[float, float] | None:
    rows, columns = depth.values.shape
    return focus and (min(focus[0] * columns, columns - 1), min(focus[1] * rows, rows - 1))
