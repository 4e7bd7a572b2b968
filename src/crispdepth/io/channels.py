"""Choose the depth among a file's channels or arrays. Where that is ambiguous, name the choices."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from crispdepth.errors import CrispdepthError

_DEPTH_NAMES = {"z", "depth"}
_LISTED = 12
_MOST_COLOUR, _MOST_MEAN_COLOUR = 24, 1.5
"""What lossy compression leaves in a grey picture, in 8-bit levels."""


def choices(path: Path, problem: str, names: Collection[str]) -> CrispdepthError:
    listed = ", ".join(sorted(names)[:_LISTED]) + ", ..." * (len(names) > _LISTED)
    return CrispdepthError(f"{path}: {problem}; give --channel, one of {listed}")


def named(path: Path, channel: str, names: Collection[str]) -> str:
    """The one name that is `channel`, or else ends in it after a dot, in any case."""
    ends = [name for name in names if f".{name.lower()}".endswith(f".{channel.lower()}")]
    if channel not in names and len(ends) != 1:
        raise choices(path, f"has {'several channels' if ends else 'no channel'} {channel}", names)
    return channel if channel in names else ends[0]


def array_name(path: Path, channel: str | None, names: Collection[str]) -> str:
    """In an archive of arrays: the only map, or the only one that is called depth."""
    if not names:
        raise CrispdepthError(f"{path}: holds no H×W array of numbers")
    if channel is not None:
        return named(path, channel, names)
    likely = [name for name in names if len(names) == 1 or name.lower() in _DEPTH_NAMES]
    if len(likely) != 1:
        raise choices(path, "holds several maps", names)
    return likely[0]


def exr_depth(path: Path, channel: str | None, channels: Mapping[str, np.ndarray]) -> np.ndarray:
    """A channel Z or depth, or a layer of either name. A Z beside an X and a Y is a vector's."""
    if channel is not None:
        return channels[named(path, channel, channels)]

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
        raise choices(path, "does not say which channel is depth", channels)
    return channels[names[0]]


def band(path: Path, channel: str | None, picture: np.ndarray) -> np.ndarray:
    """Of H×W×C values: the band that `channel` names or numbers, or the grey that they show."""
    count = picture.shape[2]
    names = {2: "YA", 3: "RGB", 4: "RGBA"}.get(count, [str(number) for number in range(count)])
    if channel is not None:
        is_number = channel.isdecimal() and int(channel) < count
        return picture[..., int(channel) if is_number else names.index(named(path, channel, names))]
    colours = picture[..., : count - 1 if count in (2, 4) else count]
    if _are_equal(list(np.moveaxis(colours, 2, 0))):
        return picture[..., 0]
    if picture.dtype == np.uint8 and colours.shape[2] == 3:
        spread = np.ptp(colours, axis=2)
        if spread.max() <= _MOST_COLOUR and spread.mean() <= _MOST_MEAN_COLOUR:
            return np.rint(colours @ np.array([0.299, 0.587, 0.114], np.float32)).astype(np.uint8)
        raise CrispdepthError(
            f"{path}: is a colour picture, not depth; use the file with the raw values"
        )
    raise choices(path, "is a colour picture, or has bands that differ", names)


def _are_equal(maps: list[np.ndarray]) -> bool:
    return all(np.array_equal(maps[0], other, equal_nan=True) for other in maps[1:])
