"""The output formats and their file names."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from crispdepth.errors import CrispdepthError
from crispdepth.io.sequences import frames_of


@dataclass(frozen=True)
class Format:
    """One choice of `--format`."""

    name: str
    ending: str
    """What follows the photo's stem in an output folder."""
    suffixes: tuple[str, ...]
    holds: str = ""
    """What a user is told that its files hold."""
    folder: str = ""
    """If its files have a folder of their own, what follows the stem in that folder's name."""

    def files(self, path: Path) -> list[Path]:
        """What `path` names. Only a format of numbered frames reads it as a pattern."""
        return list(frames_of(path).values()) if self.folder else [path]

    def path(self, base: Path) -> Path:
        """Of the result whose name starts with `base`."""
        parent = base.with_name(base.name + self.folder) if self.folder else base.parent
        return parent / (base.name + self.ending)

    def lacking(self, kind: str, extras: Collection[str]) -> str | None:
        """What it needs that a depth of this kind, with these `Depth.extras`, does not have."""
        if self.name == "mm" and kind != "metric":
            return f"metres, but this depth is {kind}; use the model metric"
        if self.name == "confidence" and "confidence" not in extras:
            return "a confidence, which the presets, trained folders and refine --fill give"
        if self.name == "normal" and "normals" not in extras:
            return "normals, which only the presets and folders trained from them predict"
        return None

    def check(self, kind: str, extras: Collection[str] = ()) -> None:
        """Refuse a depth that is `lacking` something."""
        if lack := self.lacking(kind, extras):
            raise CrispdepthError(f"format {self.name} needs {lack}")


FORMATS = {
    entry.name: entry
    for entry in (
        Format("exr", ".exr", (".exr",), "the values, as float32 in channel Z"),
        Format("tiff", ".tiff", (".tiff", ".tif"), "the values, as float32"),
        Format("npy", ".npy", (".npy",), "the values, as float32"),
        Format("pfm", ".pfm", (".pfm",), "the values, as float32"),
        Format("png", "_depth.png", (".png",), "inverse depth in 16 bits, white near"),
        Format("mm", "_mm.png", (".png",), "millimetres in 16 bits, white far"),
        Format("controlnet", "_controlnet.png", (".png",), "inverse depth in 8 bits, white near"),
        Format("preview", "_preview.jpg", (".jpg", ".jpeg", ".png"), "a picture to look at"),
        Format("matte", "_matte.png", (".png",), "the subject's alpha, white on it"),
        Format("cutout", "_cutout.png", (".png",), "the subject as RGBA"),
        Format("confidence", "_confidence.png", (".png",), "confidence, white sure"),
        Format(
            "normal", "_normal.png", (".png",), "normals, with x, y and z as red, green and blue"
        ),
    )
}
"""From the most exact to the least."""
PICTURES = ("preview", "matte", "cutout", "confidence", "normal")
"""Those that do not read back as depth."""
SUFFIXES = frozenset(suffix for entry in FORMATS.values() for suffix in entry.suffixes)


VIDEO_FORMATS = {
    entry.name: entry
    for entry in (
        Format("mp4", "_depth.mp4", (".mp4",), "inverse depth in 8 bits, white near"),
        Format("mkv", "_depth.mkv", (".mkv",), "inverse depth in 16 bits, white near"),
        Format("preview", "_preview.mp4", (".mp4",), "a video to look at"),
        FORMATS["npy"],
    )
}
"""Those that hold a clip in one file. The others hold it as numbered frames."""


def clip_format(name: str) -> Format:
    """A format by name, as a clip is written in it."""
    if name.strip().lower() in VIDEO_FORMATS:
        return VIDEO_FORMATS[name.strip().lower()]
    still = format_named(name)
    mark, suffix = still.ending.split(".")
    return Format(still.name, f"{mark}.######.{suffix}", still.suffixes, still.holds, "_frames")


def format_named(name: str) -> Format:
    """A format for photos."""
    try:
        return FORMATS[name.strip().lower()]
    except KeyError:
        if name.strip().lower() in VIDEO_FORMATS:
            raise CrispdepthError(f"format {name.strip()} is for videos, not photos") from None
        raise CrispdepthError(f"unknown format {name!r}; use {', '.join(FORMATS)}") from None


def format_for(path: Path, name: str | None = None) -> Format:
    """The named format if `path` can hold it; without a name, the one that `path` suggests."""
    fitting = [entry for entry in FORMATS.values() if path.suffix.lower() in entry.suffixes]
    if name is not None:
        chosen = format_named(name)
        if chosen not in fitting:
            raise CrispdepthError(f"{path}: format {chosen.name} needs a {chosen.suffixes[0]} file")
        return chosen
    if not fitting:
        raise CrispdepthError(f"{path}: a depth file ends in {', '.join(sorted(SUFFIXES))}")
    return next(
        (format for format in fitting if path.name.lower().endswith(format.ending)), fitting[0]
    )
