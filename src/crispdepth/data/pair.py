"""One photo with its depth."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from crispdepth.camera import Camera
from crispdepth.data.readers import DATASET_READERS
from crispdepth.depth import Depth, Kind, read_depth, same_aspect
from crispdepth.errors import CrispdepthError, first_line
from crispdepth.io.encodings import unpack_normals
from crispdepth.io.photo import Photo, read_mask, read_photo

FILES = ("image", "depth", "mask", "saliency", "depth_saliency", "sky", "normal_map")


@dataclass(frozen=True)
class Pair:
    """One row of a manifest: its files, and how to read them."""

    image: Path
    depth: Path
    kind: Kind
    scale: float | None = None
    missing: float | None = None
    camera: Camera | None = None
    mask: Path | None = None
    saliency: Path | None = None
    depth_saliency: Path | None = None
    sky: Path | None = None
    offset: tuple[float, float] = (0, 0)
    """How many pixels right and down the depth must move to lie on the photo."""
    reader_name: str | None = None
    """The published data set whose rules decode the files."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """Every cell of the row, as written."""
    normal_map: Path | None = None
    depth_channel: str | None = None

    @property
    def files(self) -> dict[str, Path]:
        """Those that it has, by column."""
        return {name: path for name in FILES if (path := getattr(self, name)) is not None}

    @property
    def stamp(self) -> object:
        """Changes when the pair would read otherwise."""
        existing = {name: path for name, path in self.files.items() if path.exists()}
        times = [
            (name, (file := path.stat()).st_size, file.st_mtime_ns)
            for name, path in existing.items()
        ]
        paths = [str(path.resolve()) for path in self.files.values()]
        return (
            paths,
            times,
            self.kind,
            self.scale,
            self.missing,
            self.camera,
            self.offset,
            self.reader_name,
            self.depth_channel,
        )

    def read(self, as_truth: bool = False) -> tuple[Photo, Depth]:
        """The photo and its depth at the photo's size, moved and masked, with sky and camera.

        `as_truth` takes the depth that a data set's protocol scores, where it has two.
        """
        photo, depth = self._decode(as_truth)
        shape = photo.pixels.shape[:2]
        values = moved(_fitted(depth.values, shape, self.depth), self.offset)
        if self.mask is not None:
            values[read_map(self.mask, shape) < 0.5] = np.nan
        sky = None if self.sky is None else read_map(self.sky, shape) > 0.5
        camera = depth.camera and depth.camera.scaled(*np.divide(shape, depth.values.shape))
        normals = None if self.normal_map is None else _read_normals(self.normal_map, shape)
        depth = Depth(values, depth.kind, self.camera or camera, sky, normals=normals)
        return photo, depth.shown_by(photo)

    def read_edges(self, shape: tuple[int, ...]) -> np.ndarray | None:
        """The H×W mask of true depth edges, if its data set has one."""
        reader = DATASET_READERS.get(self.reader_name or "")
        path = reader.edge_map(self.depth) if reader and reader.edge_map else None
        return read_map(path, shape) > 0.5 if path and path.is_file() else None

    def read_saliency(self, shape: tuple[int, ...]) -> np.ndarray | None:
        """The subject's H×W map from 0 to 1, if it has one."""
        return None if self.saliency is None else read_map(self.saliency, shape)

    def _decode(self, as_truth: bool) -> tuple[Photo, Depth]:
        reader = DATASET_READERS.get(self.reader_name or "")
        decode = reader and ((as_truth and reader.decode_truth) or reader.decode)
        if decode is None or self.scale is not None:
            return read_photo(self.image), read_depth(
                self.depth, self.kind, self.scale, self.missing, self.depth_channel
            )
        try:
            return decode(self.image, self.depth)
        except CrispdepthError:
            raise
        except (OSError, ValueError, LookupError) as error:
            raise CrispdepthError(
                f"{self.depth}: cannot be read as {self.reader_name}: {first_line(error)}"
            ) from error


def read_map(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """A mask from 0 to 1, at the size of its photo."""
    return _fitted(read_mask(path), shape, path)


def _read_normals(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    return unpack_normals(_fitted(read_photo(path).pixels, shape, path))


def moved(values: np.ndarray, offset: tuple[float, float]) -> np.ndarray:
    """By whole pixels, right and down. What comes into view is missing."""
    if not any(offset):
        return values
    matrix = np.array([[1, 0, offset[0]], [0, 1, offset[1]]], float)
    return cv2.warpAffine(
        values, matrix, values.shape[::-1], flags=cv2.INTER_NEAREST, borderValue=(np.nan,)
    )


def _fitted(array: np.ndarray, shape: tuple[int, ...], path: Path) -> np.ndarray:
    """Depth sensors are often coarser than their cameras. No value is mixed with another."""
    if array.shape[:2] == shape:
        return array
    ratios = np.divide(array.shape[:2], shape)
    is_resized = ratios.max() < 0.9 or ratios.min() > 1.1  # else it is likelier to be a crop
    if not (is_resized and same_aspect(array.shape[:2], shape)):
        actual, wanted = (f"{size[1]}×{size[0]}" for size in (array.shape, shape))
        raise CrispdepthError(f"{path}: is {actual}, but its upright photo is {wanted}")
    return cv2.resize(array, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
