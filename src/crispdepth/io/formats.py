"""The output formats and their file names."""

from dataclasses import dataclass
from pathlib import Path

from crispdepth.errors import CrispdepthError


@dataclass(frozen=True)
class Format:
    name: str
    ending: str
    """What follows the photo's stem in an output folder."""
    suffixes: tuple[str, ...]

    def check_kind(self, kind: str) -> None:
        if self.name == "mm" and kind != "metric":
            raise CrispdepthError(
                f"format mm needs metres, but this depth is {kind}; use a metric model (indoor)"
            )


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
    )
}
"""From the most exact to the least."""
SUFFIXES = frozenset(suffix for entry in FORMATS.values() for suffix in entry.suffixes)


def format_named(name: str) -> Format:
    try:
        return FORMATS[name.strip().lower()]
    except KeyError:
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
