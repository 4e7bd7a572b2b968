"""The files that curation writes. The user's own are only read."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from crispdepth.curation.assessing import MEASURES, LoadedPair, Offset
from crispdepth.data.manifest import Manifest
from crispdepth.data.pair import Pair, read_map
from crispdepth.data.table import inert_path, table_writer
from crispdepth.errors import CrispdepthError
from crispdepth.io.atomic import atomic
from crispdepth.io.jobs import check_outputs
from crispdepth.io.results import Origin, made_from, result

SCORES, KEPT, PAGE = "scores.csv", "kept.csv", "report.html"
_COLUMNS = ("image", "score", "keep", "reason", *MEASURES)


def check_folder(folder: Path, manifest: Path, overwrite: bool) -> None:
    """Refuse a folder in which a file of the user's would be lost."""
    if folder.exists() and not folder.is_dir():
        raise CrispdepthError(f"{folder}: is a file, not a folder")
    check_outputs([folder / name for name in (SCORES, KEPT, PAGE)], [manifest], overwrite)


def write_mask(opened: LoadedPair, trust: np.ndarray, folder: Path) -> str:
    """Named by its content, so that a rerun never changes a mask that some manifest uses."""
    mask = cv2.resize(trust, opened.shape[::-1]) >= 0.5
    if opened.pair.mask is not None:
        mask &= read_map(opened.pair.mask, opened.shape) >= 0.5
    name = f"trust/{hashlib.sha256(str(mask.shape).encode() + mask.tobytes()).hexdigest()[:24]}.png"
    with atomic(folder / name) as partial:
        Image.fromarray(mask).save(partial, "PNG")
    return name


def write_tables(
    folder: Path,
    manifest: Manifest,
    rows: Iterable[dict[str, object]],
    keep: np.ndarray,
    offset: Offset,
    masks: bool,
) -> Counter[str]:
    """Returns how many were dropped for each reason."""
    dropped: Counter[str] = Counter()
    added = ["mask"] * masks + ["offset_x", "offset_y"] * offset.is_shared
    header = list(dict.fromkeys([*manifest.header, *added]))
    with (
        made_from(Origin()),
        table_writer(folder / KEPT, header, result) as write_kept,
        table_writer(folder / SCORES, _COLUMNS, result) as write_score,
    ):
        for pair, row, is_kept in zip(manifest, rows, keep, strict=True):
            if is_kept:
                mask = {"mask": folder / str(row["mask"])} if "mask" in row else {}
                write_kept(_kept_row(pair, offset) | mask)
                row["reason"] = ""
            else:
                dropped[str(row["reason"]).partition(":")[0]] += 1
            write_score({**row, "image": inert_path(pair.columns["image"]), "keep": int(is_kept)})
    return dropped


def _kept_row(pair: Pair, offset: Offset) -> dict[str, object]:
    """Numbers are written afresh, since the manifest's may have decimal commas."""
    numbers: dict[str, object] = {"scale": pair.scale, "missing": pair.missing}
    numbers["offset_x"], numbers["offset_y"] = offset.apply(pair).offset
    if camera := pair.camera:
        numbers |= {
            "focal": camera.fx,
            "fx": camera.fx,
            "fy": camera.fy,
            "cx": camera.cx,
            "cy": camera.cy,
        }
    return {**pair.columns, **pair.files, **numbers}


Row = dict[str, Any]


class Journal:
    """Each pair's row as soon as it is scored, so that a killed run can resume.

    Its first line names the pairs and the settings. Rows for any others are dropped.
    """

    def __init__(self, folder: Path, manifest: Manifest, settings: object) -> None:
        digest = hashlib.sha256(ascii(settings).encode())
        for pair in manifest:
            digest.update(ascii(pair.stamp).encode())
        self.path, title = folder / ".journal", f"{digest.hexdigest()}\n".encode()
        with self.path.open("a+b") as file:
            file.seek(0)
            is_same = file.readline() == title
            whole_lines = sum(len(line) for line in file if line.endswith(b"\n"))
            file.truncate(len(title) + whole_lines if is_same else 0)
            file.write(b"" if is_same else title)

    def add(self, row: Row) -> None:
        """Append the next pair's row."""
        with self.path.open("ab") as file:
            file.write(f"{json.dumps(row)}\n".encode())

    def __iter__(self) -> Iterator[Row]:
        with self.path.open("rb") as file:
            file.readline()
            yield from map(json.loads, file)
