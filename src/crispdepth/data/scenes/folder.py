"""Write rendered scenes as a data set with a manifest."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from crispdepth.data.manifest import write_manifest
from crispdepth.data.scenes.render import render_scene
from crispdepth.errors import CrispdepthError
from crispdepth.io.atomic import atomic, refuse_occupied, write_text
from crispdepth.io.finding import photos_under

_MARKER = "scenes.txt"


def write_scenes(
    folder: Path,
    count: int,
    seed: int = 0,
    size: tuple[int, int] = (384, 512),
    textures: Path | None = None,
    masks: Path | None = None,
    track: Callable[[range], Iterable[int]] = iter,
) -> Path:
    """Render `count` scenes and return their manifest. A rerun keeps the scenes already there.

    A texture photo that has a mask of the same stem under `masks` is also used as a cut-out.
    """
    photos = [] if textures is None else photos_under(textures)
    if textures is not None and not photos:
        raise CrispdepthError(f"{textures}: holds no photos")
    by_stem = {} if masks is None else {path.stem: path for path in photos_under(masks)}
    cutouts = [(path, by_stem[path.stem]) for path in photos if path.stem in by_stem]
    if masks is not None and not cutouts:
        raise CrispdepthError(f"{masks}: no mask has the name of a photo in --textures")
    _claim(folder, f"seed {seed}, size {size}, {len(photos)} textures, {len(cutouts)} cut-outs\n")

    rows = []
    for number in track(range(count)):
        stem = folder / f"{number:06}"
        files = {name: Path(f"{stem}_{name}.png") for name in ("saliency", "sky")}
        files["normal_map"] = Path(f"{stem}_normal.png")
        files = {"image": stem.with_suffix(".png"), "depth": stem.with_suffix(".exr"), **files}
        if not files["depth"].exists():
            frame = render_scene([seed, number], size, photos, cutouts)
            for name, picture in (
                ("image", frame.photo),
                ("saliency", frame.saliency),
                ("sky", frame.depth.sky),
            ):
                with atomic(files[name]) as partial:
                    Image.fromarray(np.asarray(picture)).save(partial, "PNG", compress_level=1)
            frame.depth.save(files["normal_map"])
            frame.depth.save(files["depth"])
        elif not files["normal_map"].exists():  # version 0.1 rendered none
            del files["normal_map"]
        rows.append({**files, "kind": "metric"})
    write_manifest(folder / "scenes.csv", rows)
    return folder / "scenes.csv"


def _claim(folder: Path, settings: str) -> None:
    marker = folder / _MARKER
    if marker.exists():
        if marker.read_text(encoding="utf-8") != settings:
            raise CrispdepthError(
                f"{folder}: holds scenes made with other settings; use a new folder"
            )
    else:
        refuse_occupied(folder)
        write_text(marker, settings)
