"""The output formats and their file names."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from crispdepth.errors import CrispdepthError


@dataclass(frozen=True)
class Format:
    name: str
    ending: str
    """What follows the photo's stem in an output folder."""
    suffixes: tuple[str, ...]
    folder: str = ""
    """If its files have a folder of their own, what follows the stem in that folder's name."""

    def path(self, base: Path) -> Path:
        parent = base.with_name(base.name + self.folder) if self.folder else base.parent
        return parent / (base.name + self.ending)

    def lacking(self, kind: str, extras: Collection[str]) -> str | None:
        """What it needs that a depth of this kind, with these `Depth.extras`, does not have."""
        if self.name == "mm" and kind != "metric":
            return f"metres, but this depth is {kind}; use a metric model (indoor)"
        if self.name == "confidence" and "confidence" not in extras:
            return "a confidence, which only the presets and trained folders predict"
        if self.name == "normal" and "normals" not in extras:
            return "normals, which only the presets and folders trained from them predict"
        return None

    def check(self, kind: str, extras: Collection[str] = ()) -> None:
        if lack := self.lacking(kind, extras):
            raise CrispdepthError(f"format {self.name} needs {lack}")


FORMATS = {
    entry.name: entry
    for entry in (
        Format("exr", ".exr", (".exr",)),
        Format("tiff", ".tiff", (".tiff", ".tif")),
        Format("npy", ".npy", (".npy",)),
        Format("pfm", ".pfm", (".pfm",)),
        Format("png", "_depth.png", (".png",)),
        Format("mm", "_mm.png", (".png",)),
        Format("controlnet", "_controlnet.png", (".png",)),
        Format("preview", "_preview.jpg", (".jpg", ".jpeg", ".png")),
        Format("confidence", "_confidence.png", (".png",)),
        Format("normal", "_normal.png", (".png",)),
    )
}
"""From the most exact to the least."""
PICTURES = ("preview", "confidence", "normal")
"""Those that do not read back as depth."""
SUFFIXES = frozenset(suffix for entry in FORMATS.values() for suffix in entry.suffixes)


VIDEO_FORMATS = {
    entry.name: entry
    for entry in (
        Format("mp4", "_depth.mp4", (".mp4",)),
        Format("mkv", "_depth.mkv", (".mkv",)),
        Format("preview", "_preview.mp4", (".mp4",)),
        FORMATS["npy"],
    )
}
"""Those that hold a clip in one file. The others hold it as numbered frames."""


def clip_format(name: str) -> Format:
    if name.strip().lower() in VIDEO_FORMATS:
        return VIDEO_FORMATS[name.strip().lower()]
    still = format_named(name)
    mark, suffix = still.ending.split(".")
    return Format(still.name, f"{mark}.######.{suffix}", still.suffixes, "_frames")


def format_named(name: str) -> Format:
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
    return next((each for each in fitting if path.name.lower().endswith(each.ending)), fitting[0])
