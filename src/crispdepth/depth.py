"""A depth map that knows what its values mean."""

import math
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

import cv2
import numpy as np
from PIL import Image

from crispdepth.camera import Camera
from crispdepth.errors import CrispdepthError
from crispdepth.io import encodings
from crispdepth.io.depth_files import Stored, read_array
from crispdepth.io.encodings import value_range
from crispdepth.io.formats import format_for
from crispdepth.io.phone_depth import embedded_depth
from crispdepth.io.photo import Photo, PhotoLike, open_image, read_photo
from crispdepth.io.preview import draw_preview
from crispdepth.io.writing import encoded, write_array
from crispdepth.normals import unit_vectors

Kind = Literal["metric", "relative", "disparity", "affine"]
KINDS: tuple[Kind, ...] = get_args(Kind)
SHIFTED_KINDS: tuple[Kind, ...] = ("disparity", "affine")
"""Those with an unknown shift: they have no true ratios, and zero is a value."""


BEYOND = 1.5
"""All sky is this many times as far as the farthest other point."""


HALF_SURE = 0.1
"""The expected relative error at which the confidence is a half."""


def parse_kind(text: object) -> Kind:
    """The kind that `text` names, in any case."""
    for kind in KINDS:
        if str(text).strip().lower() == kind:
            return kind
    raise CrispdepthError(f"kind is metric, relative, disparity or affine, not {text!r}")


def inverted(values: np.ndarray, kind: Kind) -> np.ndarray:
    """`Depth.inverse` for values of this kind, and equally the values for an inverse."""
    return values if kind == "disparity" else -values if kind == "affine" else 1 / values


class _Deferred:
    """A map that may be given as a function, which runs when the map is first read. Most callers
    never read a model's confidence or normals, which take four times the depth's memory."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, depth: "Depth | None", owner: type | None = None) -> np.ndarray | None:
        if depth is None:
            return None
        if callable(stored := vars(depth)[self.name]):
            stored = vars(depth)[self.name] = stored()
        return stored

    def __set__(self, depth: "Depth", value: np.ndarray | Callable[[], np.ndarray] | None) -> None:
        vars(depth)[self.name] = value


@dataclass(eq=False, repr=False)
class Depth:
    """An H×W float32 map and its kind.

    "metric" is metres along the optical axis, and "relative" is depth up to a scale. "disparity"
    is inverse depth, and "affine" is depth, up to a scale and a shift. Missing pixels become NaN:
    any value that is not finite, and for the first two kinds any that is not positive.

    `sky` is an H×W mask, `confidence` is H×W from 0 to 1, and `normals` are H×W×3 float32 unit
    vectors with x right, y up and z towards the camera.

    >>> Depth(np.array([[0, 2]]), kind="metric").values
    array([[nan,  2.]], dtype=float32)
    """

    values: np.ndarray
    kind: Kind
    camera: Camera | None = None
    sky: np.ndarray | None = None
    confidence: _Deferred = _Deferred()
    normals: _Deferred = _Deferred()

    def __post_init__(self) -> None:
        self.kind = parse_kind(self.kind)
        values = np.array(self.values, dtype=np.float32, order="C")
        if values.ndim != 2 or values.size == 0:
            raise CrispdepthError(f"depth is an H×W array, not one of shape {values.shape}")
        values[np.isinf(values)] = np.nan
        if not self.has_shift:
            values[values <= 0] = np.nan
        self.values = values
        for name, channels in (("sky", ()), ("confidence", ()), ("normals", (3,))):
            extra, shape = vars(self)[name], values.shape + channels
            if isinstance(extra, np.ndarray) and extra.shape != shape:
                raise CrispdepthError(f"{name} has shape {extra.shape}, not {shape}")

    def __repr__(self) -> str:
        return f"Depth(kind={self.kind!r}, camera={self.camera!r})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype, copy=copy)

    def _repr_png_(self) -> bytes:
        return encoded(draw_preview(self.inverse, self.kind, None, longest=800), "PNG")

    def to_pil(self) -> Image.Image:
        """An 8-bit grey picture of inverse depth, white near. Missing pixels are black."""
        return Image.fromarray(encodings.pack_controlnet(self.inverse)).getchannel(0)

    @property
    def extras(self) -> set[str]:
        """Which of "confidence" and "normals" it has."""
        return {name for name in ("confidence", "normals") if vars(self)[name] is not None}

    def with_values(self, values: np.ndarray, kind: Kind | None = None) -> "Depth":
        """Other values of the same size, with this camera, sky, confidence and normals."""
        extras = {name: vars(self)[name] for name in self.extras}
        return Depth(values, kind or self.kind, self.camera, self.sky, **extras)

    @property
    def valid(self) -> np.ndarray:
        """The H×W mask of the pixels that have a value."""
        return ~np.isnan(self.values)

    @property
    def inverse(self) -> np.ndarray:
        """Larger is nearer, whatever the kind: inverse depth, or for "affine" the negated depth."""
        return self.values_of(self.values)

    def values_of(self, inverse: np.ndarray) -> np.ndarray:
        """The way back from `inverse`, which is also the way there."""
        return inverted(inverse, self.kind)

    @property
    def has_shift(self) -> bool:
        """Whether the kind has an unknown shift."""
        return self.kind in SHIFTED_KINDS

    def without(self, hidden: np.ndarray) -> "Depth":
        """With no value, sky, confidence or normal at the `hidden` pixels."""
        extras = {name: partial(_hidden_extra, self, name, hidden) for name in self.extras}
        sky = None if self.sky is None else self.sky & ~hidden
        return Depth(np.where(hidden, np.nan, self.values), self.kind, self.camera, sky, **extras)

    def shown_by(self, photo: Photo) -> "Depth":
        """Without what is under the photo's alpha 0. The two have one size."""
        return self if photo.alpha is None else self.without(photo.alpha == 0)

    @property
    def has_flat_sky(self) -> bool:
        """Whether the sky is exactly the farthest value, so that a file need only say so."""
        if self.sky is None or not self.sky.any() or not self.valid.any():
            return False
        return np.array_equal(self.sky, _farthest(self))

    def tag(self, encoding: str) -> dict[str, object]:
        """What a file of this `encoding` says about its values."""
        tag: dict[str, object] = {"kind": self.kind, "encoding": encoding}
        if self.camera is not None:
            tag["camera"] = asdict(self.camera)
        return tag | ({"sky": True} if encoding != "controlnet" and self.has_flat_sky else {})

    def resized(self, height: int, width: int) -> "Depth":
        """Bilinear, so nothing overshoots. Holes keep their shape and add nothing to a neighbour.

        The camera, sky, confidence and normals are resized with it.
        """
        if self.values.shape == (height, width):
            return self
        valid, size = self.valid.astype(np.float32), (width, height)
        values = cv2.resize(np.nan_to_num(self.values), size)
        if not valid.all():
            kept = cv2.resize(valid, size, interpolation=cv2.INTER_NEAREST_EXACT) > 0
            values = np.where(kept, values / cv2.resize(valid, size).clip(1e-6), np.nan)
        camera = self.camera and self.camera.scaled(*np.divide((height, width), valid.shape))
        sky = None if self.sky is None else cv2.resize(self.sky.astype(np.float32), size) > 0.5
        extras = {name: partial(_resized_extra, self, name, size) for name in self.extras}
        return Depth(values, self.kind, camera, sky, **extras)

    def save(
        self,
        path: str | os.PathLike[str],
        format: str | None = None,
        *,
        photo: PhotoLike | None = None,
        coverage: np.ndarray | None = None,
        span: encodings.Span | None = None,
    ) -> None:
        """Write in `format`, or the one that the suffix names. A preview also shows `photo`.

        An EXR takes `coverage` as a second channel. `span` is the inverse depths of black and
        white, by default the map's own.
        """
        path = Path(path)
        chosen = format_for(path, format)
        chosen.check(self.kind, self.extras)
        if coverage is not None and (chosen.name != "exr" or coverage.shape != self.values.shape):
            raise CrispdepthError(f"{path}: coverage needs an EXR file, and the depth's shape")
        if chosen.name in ("matte", "cutout"):
            raise CrispdepthError(f"{path}: is made by effects.matte or effects.cut_out")
        tag = self.tag(chosen.name)
        if chosen.name == "png":
            array, tag["range"] = encodings.pack_inverse(self.inverse, span)
        elif chosen.name == "mm":
            array, tag["scale"] = encodings.pack_millimetres(self.values, self.sky), 1000
        elif chosen.name == "controlnet":
            array = encodings.pack_controlnet(self.inverse, span)
            tag["kind"] = self.kind if self.has_shift else "disparity"
        elif chosen.name == "preview":
            pixels = None if photo is None else read_photo(photo).pixels
            array = draw_preview(self.inverse, self.kind, pixels, span)
        elif chosen.name == "confidence" and self.confidence is not None:
            array = np.rint(255 * self.confidence.clip(0, 1)).astype(np.uint8)
        elif chosen.name == "normal" and self.normals is not None:
            array = encodings.pack_normals(self.normals)
        else:
            array = self.values
        write_array(path, array, tag, None if coverage is None else coverage.astype(np.float32))


def _resized_extra(depth: Depth, name: str, size: tuple[int, int]) -> np.ndarray:
    resized = cv2.resize(np.nan_to_num(getattr(depth, name)).astype(np.float32), size)
    return unit_vectors(resized) if name == "normals" else resized


def _hidden_extra(depth: Depth, name: str, hidden: np.ndarray) -> np.ndarray:
    extra = np.array(getattr(depth, name))
    extra[hidden] = np.nan if name == "normals" else 0
    return extra


def _farthest(depth: Depth) -> np.ndarray:
    return depth.values == (np.nanmin if depth.kind == "disparity" else np.nanmax)(depth.values)


def check_usable(depth: Depth) -> None:
    """For a depth that a caller hands in."""
    if not isinstance(depth, Depth):
        raise CrispdepthError(
            f"depth is a crispdepth.Depth, not {type(depth).__name__}; "
            "use read_depth(path, kind=...) or Depth(array, kind=...)"
        )
    if not depth.valid.any():
        raise CrispdepthError("the depth has no value at any pixel; check --missing")


def same_aspect(shape: tuple[int, ...], photo: tuple[int, ...]) -> bool:
    """Whether a map is a resized photo, but for rounding: to a pixel, or to a model's patches.

    >>> [same_aspect(each, (480, 640)) for each in [(59, 80), (518, 686), (460, 640), (64, 64)]]
    [True, True, False, False]
    """
    slack = max(sum(shape), sum(photo))
    for patch in (14, 32):
        if min(shape) >= 224 and shape[0] % patch == shape[1] % patch == 0:
            slack = max(slack, patch // 2 * max(photo))
    return abs(shape[0] * photo[1] - shape[1] * photo[0]) <= slack


def check_scale(scale: float | None) -> None:
    """Refuse one that is not a positive number."""
    if scale is not None and not 0 < scale < math.inf:
        raise CrispdepthError(f"scale is a positive number, not {scale}")


def read_depth(
    path: str | os.PathLike[str],
    kind: str | None = None,
    scale: float | None = None,
    missing: float | None = None,
    channel: str | None = None,
) -> Depth:
    """Read a depth file. Nothing is guessed: what the file does not say, the caller must.

    The result is the stored value ÷ `scale`; metric depth in an integer file needs one. `missing`
    is a stored value that marks holes. Files that crispdepth wrote carry all three, except NPY
    and PFM. `channel` names an EXR's channel, an NPZ's or MAT's key, or a picture's band. A phone's
    portrait photo gives the depth that is stored in it.
    """
    check_scale(scale)
    return decode_depth(read_array(Path(path), channel), path, kind, scale, missing)


def decode_depth(
    file: Stored, path: object, kind: str | None, scale: float | None, missing: float | None
) -> Depth:
    """Give stored numbers their kind and units. The options are those of `read_depth`."""
    stored, tag, holes = file
    if kind is None and "kind" not in tag:
        raise CrispdepthError(
            f"{path}: does not say what its values mean; give --kind disparity if larger or white "
            "is near; if it is far, metric, relative (zero is the camera) or affine"
        )
    known = parse_kind(tag.get("kind", kind))
    if kind is not None and parse_kind(kind) != known:
        raise CrispdepthError(f"{path}: says that it holds {known} values, not {kind}")
    if tag:
        if scale not in (None, tag.get("scale", 1)):
            raise CrispdepthError(f"{path}: carries its own scale; leave out the scale {scale:g}")
        scale = tag.get("scale")
    camera = Camera(**tag["camera"]) if "camera" in tag else None

    if "range" in tag:
        if stored.dtype != np.uint16:
            raise CrispdepthError(f"{path}: was saved again with fewer than its 16 bits")
        inverse = encodings.unpack_inverse(stored, *tag["range"])
        values = inverted(inverse, known)
    elif known == "metric" and scale is None and stored.dtype.kind in "ui":
        raise CrispdepthError(
            f"{path}: holds integers, so metres need --scale (1000 for millimetres, 256 for KITTI)"
        )
    else:
        with np.errstate(over="ignore"):
            values = np.array(stored, dtype=np.float32)
        if missing is not None:
            values[values == np.float32(missing)] = np.nan
        values /= np.float32(scale or 1)
        if (known, tag.get("encoding")) == ("affine", "controlnet"):
            values = 255 - values
    if holes is not None:
        values[holes] = np.nan
    depth = Depth(values, known, camera)
    if tag.get("sky") and depth.valid.any():
        depth.sky = _farthest(depth)
    return depth


def read_own_depth(photo: Path) -> Depth:
    """The depth that a phone stored in this photo."""
    with open_image(photo) as image:
        embedded = embedded_depth(photo, image)
    if embedded is None:
        raise CrispdepthError(f"{photo}: holds no depth of its own; give a depth file, or predict")
    return Depth(embedded[0], parse_kind(embedded[1]))


def is_dense(depth: Depth) -> bool:
    """Scattered points, as from a lidar, have no edges to move."""
    inner = cv2.erode(depth.valid.view(np.uint8), np.ones((5, 5), np.uint8))
    return bool(2 * np.count_nonzero(inner) > np.count_nonzero(depth.valid))


def photo_of(photo: PhotoLike, depth: Depth) -> np.ndarray:
    """The pixels, once the depth is known to fit them."""
    pixels = read_photo(photo).pixels
    check_usable(depth)
    if depth.values.shape != pixels.shape[:2]:
        raise CrispdepthError("the depth is not the size of the photo; refine it first")
    return pixels


_SHIFTED_SPAN = 4
"""A kind with a shift is read as if its farthest point were this much beyond its nearest."""


def as_distances(depth: Depth) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """Positive distances that stand for values of any kind, and the way back."""
    if not depth.has_shift:
        return depth.values, lambda distances: distances
    low, high = value_range(depth.values)
    unit = np.float32((high - low or 1) / _SHIFTED_SPAN)
    kind: Kind = "relative" if depth.kind == "disparity" else "disparity"  # only the first inverts
    distances = inverted((depth.values - low) / unit + 1, kind)
    return distances, lambda filled: (inverted(filled, kind) - 1) * unit + np.float32(low)
