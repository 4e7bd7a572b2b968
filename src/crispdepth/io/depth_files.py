"""Read the stored numbers of a depth file, with its tag. No units are applied here."""

import logging
import math
import re
import zipfile
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags

from crispdepth.errors import CrispdepthError, check_size, first_line, silenced
from crispdepth.io import tags
from crispdepth.io.exr import read_exr
from crispdepth.io.phone_depth import embedded_depth
from crispdepth.io.photo import open_image, upright

_PFM_HEADER = re.compile(rb"P([fF])\s+(\d+)\s+(\d+)\s+(\S+)[ \r]*\n")
_COLMAP_HEADER = re.compile(rb"(\d+)&(\d+)&(\d+)&")
_BACKGROUND, _GDAL_NO_DATA, _MOST_BANDS = 1e10, 42113, 16
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class Stored(NamedTuple):
    """A file's H×W numbers, before any units."""

    values: np.ndarray
    """In their stored type."""
    tag: tags.Tag
    """Empty if the file has none."""
    holes: np.ndarray | None = None
    """Where the format itself says that there is no value."""


def read_array(path: Path, channel: str | None = None) -> Stored:
    """H×W values. `channel` names an EXR's channel, an archive's array or a picture's band."""
    try:
        stored = READERS.get(path.suffix.lower(), _read_picture)(path, channel)
    except (CrispdepthError, MemoryError):
        raise
    except Exception as error:  # the readers' libraries share no base class
        raise CrispdepthError(f"{path}: cannot be read: {first_line(error)}") from error
    tags.check_readable(stored.tag, path)
    return stored


def _map(path: Path, channel: str | None, array: np.ndarray) -> np.ndarray:
    while array.ndim > 2 and len(array) == 1 and (array.ndim > 3 or array.shape[2] > 4):
        array = array[0]
    is_map = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= _MOST_BANDS)
    if not is_map or array.dtype.kind not in "uif":
        raise CrispdepthError(
            f"{path}: holds {array.dtype} of shape {array.shape}, but depth is H×W numbers"
        )
    check_size(array.shape[1], array.shape[0], path)
    return _band(path, channel, np.atleast_3d(array))


def _read_npy(path: Path, channel: str | None) -> Stored:
    return Stored(_map(path, channel, np.lib.format.open_memmap(path, mode="r")), {})


def _chosen(path: Path, channel: str | None, shapes: dict[str, tuple[int, ...]]) -> str:
    """Scalars, vectors and camera matrices beside the depth are no maps."""
    maps = {name: shape for name, shape in shapes.items() if sum(side > 1 for side in shape) > 1}
    large = {name: shape for name, shape in maps.items() if math.prod(shape) > 16}
    name = _array_name(path, channel, large or maps)
    check_size(math.prod(shapes[name]), 1, path)
    return name


def _read_npz(path: Path, channel: str | None) -> Stored:
    with zipfile.ZipFile(path) as archive:
        shapes = {}
        for member in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(member) as file:
                is_first = np.lib.format.read_magic(file) == (1, 0)
                read = getattr(np.lib.format, f"read_array_header_{1 if is_first else 2}_0")
                shapes[member.removesuffix(".npy")] = read(file)[0]
        with archive.open(f"{_chosen(path, channel, shapes)}.npy") as file:
            return Stored(_map(path, None, np.lib.format.read_array(file)), {})


def _read_mat(path: Path, channel: str | None) -> Stored:
    """From version 7.3 on it is HDF5, with MATLAB's axes reversed."""
    import h5py
    from scipy.io import loadmat, whosmat

    if not h5py.is_hdf5(path):
        name = _chosen(path, channel, {name: shape for name, shape, _ in whosmat(path)})
        return Stored(_map(path, None, loadmat(path, variable_names=[name])[name]), {})
    with h5py.File(path) as file:
        shapes = {name: getattr(entry, "shape", ()) for name, entry in file.items()}
        return Stored(_map(path, None, file[_chosen(path, channel, shapes)][()].T), {})


def _header(path: Path, pattern: re.Pattern[bytes], what: str) -> re.Match[bytes]:
    with path.open("rb") as file:
        if (header := pattern.match(file.read(128))) is None:
            raise CrispdepthError(f"{path}: is not {what}")
    return header


def _read_pfm(path: Path, channel: str | None) -> Stored:
    """Only the sign of the header's scale is used; OpenCV would also divide by its size."""
    header = _header(path, _PFM_HEADER, "a PFM file")
    shape = int(header[3]), int(header[2]), 1 if header[1] == b"f" else 3
    check_size(shape[1], shape[0], path)
    dtype = "<f4" if float(header[4]) < 0 else ">f4"
    return Stored(_map(path, channel, np.memmap(path, dtype, "r", header.end(), shape)[::-1]), {})


def _read_colmap(path: Path, channel: str | None) -> Stored:
    """Zero is a hole."""
    header = _header(path, _COLMAP_HEADER, "a COLMAP depth map")
    width, height, count = map(int, header.groups())
    check_size(width, height, path)
    planes = np.memmap(path, "<f4", "r", header.end(), (count, height, width))
    values = _map(path, channel, np.moveaxis(planes, 0, 2))
    return Stored(values, {}, values == 0)


def _read_exr(path: Path, channel: str | None) -> Stored:
    """Renderers fill their background with 1e10, or with the most that a half can hold."""
    planes, header = read_exr(path)
    values, tag = _exr_depth(path, channel, planes), tags.decode(header.get(tags.KEY))
    most = np.finfo(np.float16).max if values.dtype == np.float16 else np.float32(_BACKGROUND)
    return Stored(values, tag, None if tag else values >= most)


def _read_tiff(path: Path, channel: str | None) -> Stored:
    import tifffile

    with tifffile.TiffFile(path) as file:
        series, page = file.series[0], file.pages.first
        check_size(page.imagewidth, page.imagelength, path)
        if page.colormap is not None:
            return _read_picture(path, channel)
        if series.size > _MOST_BANDS * page.imagewidth * page.imagelength:
            raise CrispdepthError(f"{path}: is a stack of shape {series.shape}, not one map")
        across = series.axes.index("Y"), series.axes.index("X")
        picture = np.moveaxis(series.asarray(), across, (0, 1))
        picture = upright(picture.reshape(*picture.shape[:2], -1), page.tags.valueof("Orientation"))
        values, no_data = _map(path, channel, picture), page.tags.valueof(_GDAL_NO_DATA)
        holes = picture[..., -1] == 0 if set(page.extrasamples) & {1, 2} else None
        if no_data is not None:
            with np.errstate(over="ignore"):
                holes = (values == float(no_data)) | (False if holes is None else holes)
        return Stored(values, tags.decode(page.description), holes)


def _read_netpbm(path: Path, channel: str | None) -> Stored:
    import netpbmfile

    with netpbmfile.NetpbmFile(path) as file:
        check_size(file.width, file.height, path)
        return Stored(_map(path, channel, file.asarray()), {})


def _read_picture(path: Path, channel: str | None) -> Stored:
    """Pillow reads the header. It would cut a colour PNG to 8 bits."""
    with open_image(path) as image:
        tags.check_readable(tag := tags.of_image(image), path)
        if channel is None and (embedded := embedded_depth(path, image)) is not None:
            return Stored(embedded[0], {"kind": embedded[1]})
        if image.format == "PNG" and image.mode in ("RGB", "RGBA"):
            import imagecodecs

            with silenced():
                picture = imagecodecs.png_decode(path.read_bytes())
        else:
            is_plain = image.mode.startswith(("I", "F", "L", "RGB"))
            picture = np.asarray(image if is_plain else image.convert("RGBA"))
        picture = upright(picture, image.getexif().get(ExifTags.Base.Orientation))
    has_alpha = channel is None and picture.shape[2:] in ((2,), (4,))
    return Stored(_map(path, channel, picture), tag, picture[..., -1] == 0 if has_alpha else None)


READERS: dict[str, Callable[[Path, str | None], Stored]] = {
    ".exr": _read_exr,
    ".tiff": _read_tiff,
    ".tif": _read_tiff,
    ".npy": _read_npy,
    ".pfm": _read_pfm,
    ".npz": _read_npz,
    ".mat": _read_mat,
    ".bin": _read_colmap,
    ".pgm": _read_netpbm,
    ".ppm": _read_netpbm,
    ".pnm": _read_netpbm,
}
"""By suffix. Anything else is read as a picture."""


_DEPTH_NAMES = {"z", "depth"}
_LISTED = 12
_MOST_COLOUR, _MOST_MEAN_COLOUR = 24, 1.5
"""What lossy compression leaves in a grey picture, in 8-bit levels."""


def _choices(path: Path, problem: str, names: Collection[str]) -> CrispdepthError:
    listed = ", ".join(sorted(names)[:_LISTED]) + ", ..." * (len(names) > _LISTED)
    return CrispdepthError(f"{path}: {problem}; give --channel, one of {listed}")


def _named(path: Path, channel: str, names: Collection[str]) -> str:
    """The one name that is `channel`, or else ends in it after a dot, in any case."""
    ends = [name for name in names if f".{name.lower()}".endswith(f".{channel.lower()}")]
    if channel not in names and len(ends) != 1:
        raise _choices(path, f"has {'several channels' if ends else 'no channel'} {channel}", names)
    return channel if channel in names else ends[0]


def _array_name(path: Path, channel: str | None, names: Collection[str]) -> str:
    """In an archive of arrays: the only map, or the only one that is called depth."""
    if not names:
        raise CrispdepthError(f"{path}: holds no H×W array of numbers")
    if channel is not None:
        return _named(path, channel, names)
    likely = [name for name in names if len(names) == 1 or name.lower() in _DEPTH_NAMES]
    if len(likely) != 1:
        raise _choices(path, "holds several maps", names)
    return likely[0]


def _exr_depth(path: Path, channel: str | None, channels: Mapping[str, np.ndarray]) -> np.ndarray:
    """A channel Z or depth, or a layer of either name. A Z beside an X and a Y is a vector's."""
    if channel is not None:
        return channels[_named(path, channel, channels)]

    def is_depth(name: str) -> bool:
        *layers, last = name.lower().split(".")
        if layers and layers[-1] in _DEPTH_NAMES:
            return last != "a"
        is_vector = last == "z" and {
            name[:-1] + axis for axis in ("XY" if name[-1] == "Z" else "xy")
        } <= set(channels)
        return last in _DEPTH_NAMES and not is_vector

    names = [name for name in channels if is_depth(name)]
    if not names and (len(channels) == 1 or set(channels) <= set("RGBA")):
        names = [name for name in channels if name != "A" or len(channels) == 1]
    if not names or not _are_equal([channels[name] for name in names]):
        raise _choices(path, "does not say which channel is depth", channels)
    return channels[names[0]]


def _band(path: Path, channel: str | None, picture: np.ndarray) -> np.ndarray:
    """Of H×W×C values: the band that `channel` names or numbers, or the grey that they show."""
    count = picture.shape[2]
    names = {2: "YA", 3: "RGB", 4: "RGBA"}.get(count, [str(number) for number in range(count)])
    if channel is not None:
        is_number = channel.isdecimal() and int(channel) < count
        return picture[
            ..., int(channel) if is_number else names.index(_named(path, channel, names))
        ]
    colours = picture[..., : count - 1 if count in (2, 4) else count]
    if _are_equal(list(np.moveaxis(colours, 2, 0))):
        return picture[..., 0]
    if picture.dtype == np.uint8 and colours.shape[2] == 3:
        spread = np.ptp(colours, axis=2)
        if spread.max() <= _MOST_COLOUR and spread.mean() <= _MOST_MEAN_COLOUR:
            return np.rint(colours @ np.array([0.299, 0.587, 0.114], np.float32)).astype(np.uint8)
        raise CrispdepthError(
            f"{path}: is a colour picture that holds no depth; use the file with the raw values"
        )
    raise _choices(path, "is a colour picture, or has bands that differ", names)


def _are_equal(maps: list[np.ndarray]) -> bool:
    return all(np.array_equal(maps[0], other, equal_nan=True) for other in maps[1:])
