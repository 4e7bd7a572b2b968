"""Read published data sets from their own folders. A new set is one entry in `DATASET_READERS`."""

import json
import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from crispdepth.depth import Depth, read_depth
from crispdepth.errors import CrispdepthError, first_line
from crispdepth.io.depth_files import read_array
from crispdepth.io.photo import Photo, open_image, read_mask, read_photo

Rows = Iterator[tuple[str, dict[str, object]]]
ALL = "all"
"""The split of a set that has none."""


def _find(folder: Path, pattern: str, levels: int = 1) -> list[Path]:
    """Matches up to so many folders further down, since archives unpack into their own.

    Numbers in names sort by value, so frames stay in order.
    """
    matches = (
        path for nesting in range(levels + 1) for path in folder.glob("*/" * nesting + pattern)
    )
    return sorted(
        (path for path in matches if not path.name.startswith(".")),
        key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(path)),
    )


def numbers(text: str) -> list[float]:
    """Those in a text, between spaces, commas, semicolons or brackets."""
    return [float(word) for word in re.findall(r"[^\s,;\[\]]+", text)]


def _settings(path: Path, mark: str) -> dict[str, str]:
    """Lines of a name, the mark and a value."""
    lines = (line.partition(mark) for line in path.read_text(encoding="utf-8-sig").splitlines())
    return {name.strip(): value for name, _, value in lines}


def _intrinsics(matrix: str) -> dict[str, float]:
    """From a 3×3, 3×4 or 4×4 camera matrix, written by rows."""
    values = numbers(matrix)
    rows = np.reshape(values, (-1, 3 if len(values) == 9 else 4)).tolist()
    return {"fx": rows[0][0], "fy": rows[1][1], "cx": rows[0][2], "cy": rows[1][2]}


_NYU_CAMERA = {"fx": 518.8579, "fy": 519.4696, "cx": 325.5824, "cy": 253.7362}


def _nyu_rows(folder: Path) -> Rows:
    """NYU Depth v2: `nyu_depth_v2_labeled.mat` with `splits.mat`, or the frames of BTS."""
    frames = _find(folder, "sync_depth_*.png", 4)
    for depth in frames:
        image = depth.with_name(depth.stem.replace("sync_depth", "rgb") + ".jpg")
        split = "test" if depth.parent.parent.name == "test" else "train"
        yield split, {"image": image, "depth": depth, **_NYU_CAMERA}
    for packed in [] if frames else _find(folder, "nyu_depth_v2_labeled.mat"):
        for split, numbers in _nyu_splits(packed).items():
            for number in numbers:
                yield (
                    split,
                    {"image": packed.with_name(f"{number:05}"), "depth": packed, **_NYU_CAMERA},
                )


def _nyu_splits(packed: Path) -> dict[str, list[int]]:
    """Frames count from 1, as in MATLAB."""
    import h5py
    from scipy.io import loadmat

    if packed.with_name("splits.mat").exists():
        splits = loadmat(packed.with_name("splits.mat"))
        return {
            name: splits[f"{name}Ndxs"].ravel().astype(int).tolist() for name in ("train", "test")
        }
    with h5py.File(packed) as file:
        return {ALL: list(range(1, len(file["depths"]) + 1))}


def _nyu_decode(image: Path, depth: Path, name: str = "depths") -> tuple[Photo, Depth]:
    """For the packed file, `image` is no file but a frame's number. HDF5 reverses MATLAB's axes."""
    if depth.suffix != ".mat":
        return read_photo(image), read_depth(depth, "metric", 1000)
    import h5py

    with h5py.File(depth) as file:
        index = int(image.name) - 1
        return read_photo(file["images"][index].T), Depth(file[name][index].T, "metric")


def _nyu_decode_truth(image: Path, depth: Path) -> tuple[Photo, Depth]:
    """The protocol scores what the sensor measured, and not the in-painted `depths`."""
    return _nyu_decode(image, depth, "rawDepths")


_KITTI_SCALE = 256


def _kitti_rows(folder: Path) -> Rows:
    """KITTI's benchmark: the annotated maps beside the raw drives, or the cropped selection."""
    cameras = _find(folder, "*_sync/proj_depth/groundtruth/image_0[23]", 3)
    photos = _find(folder, "*_sync/image_0[23]/data", 3) if cameras else []
    drives = {photo.parents[1].name: photo.parents[1] for photo in photos}
    for maps in cameras:
        drive = maps.parents[2]
        if drive.name not in drives:
            raise ValueError(f"the raw drive {drive.name}, which has the photos, is not in it")
        calibration = _settings(drives[drive.name].parent / "calib_cam_to_cam.txt", ":")
        camera = _intrinsics(calibration[f"P_rect_{maps.name[-2:]}"])
        for depth in _find(maps, "*.png", 0):
            image = drives[drive.name] / maps.name / "data" / depth.name
            split = "test" if drive.parent.name == "val" else "train"
            yield split, {"image": image, "depth": depth, "scale": _KITTI_SCALE, **camera}
    if not any(maps.parents[3].name == "val" for maps in cameras):
        yield from _kitti_selection(folder)


def _kitti_selection(folder: Path) -> Rows:
    for depth in _find(folder, "groundtruth_depth/*_groundtruth_depth_*.png", 3):
        root, stem = depth.parents[1], depth.stem.replace("groundtruth_depth", "image")
        camera = _intrinsics((root / "intrinsics" / f"{stem}.txt").read_text(encoding="utf-8-sig"))
        image = root / "image" / f"{stem}.png"
        yield "test", {"image": image, "depth": depth, "scale": _KITTI_SCALE, **camera}


def _scannet_camera(scan: Path, sensor: str) -> dict[str, float]:
    return _intrinsics(
        (scan / "intrinsic" / f"intrinsic_{sensor}.txt").read_text(encoding="utf-8-sig")
    )


def _scannet_rows(folder: Path) -> Rows:
    """ScanNet, as its SensReader exports a scan: `color`, `depth` and `intrinsic` folders."""
    lists = _find(folder, "scannetv2_val.txt", 2)
    held = {name for listing in lists for name in listing.read_text(encoding="utf-8-sig").split()}
    for calibration in _find(folder, "intrinsic/intrinsic_color.txt", 2):
        scan = calibration.parents[1]
        split = "test" if scan.name in held or scan.parent.name == "scans_test" else "train"
        camera = _scannet_camera(scan, "color")
        for depth in _find(scan, "depth/*.png", 0):
            yield split, {"image": scan / "color" / f"{depth.stem}.jpg", "depth": depth, **camera}


def _scannet_decode(image: Path, depth: Path) -> tuple[Photo, Depth]:
    """The two sensors share a viewpoint but not their intrinsics, so depth is resampled."""
    photo, colour, sensor = (
        read_photo(image),
        *(_scannet_camera(depth.parents[1], name) for name in ("color", "depth")),
    )
    across, down = (colour[name] / sensor[name] for name in ("fx", "fy"))
    matrix = [
        [across, 0, colour["cx"] - across * sensor["cx"]],
        [0, down, colour["cy"] - down * sensor["cy"]],
    ]
    metres, size = read_depth(depth, "metric", 1000).values, photo.pixels.shape[1::-1]
    if abs(2 * colour["cx"] / size[0] - 1) > 0.25:
        raise ValueError("its photo was resized, and no longer fits intrinsic_color.txt")
    return photo, Depth(
        cv2.warpAffine(metres, np.array(matrix), size, flags=cv2.INTER_NEAREST), "metric"
    )


_CITYSCAPES_SPLITS = {"train": "train", "train_extra": "train", "val": "test"}


def _cityscapes_sibling(depth: Path, package: str, suffix: str) -> Path:
    """A package is in a folder of its name, at times inside one named for its archive."""
    root, inner = depth.parents[3], Path(package, *depth.parts[-3:-1])
    name = depth.stem.removesuffix("disparity") + package + suffix
    places = (
        root,
        *(root.parent / f"{package}_{archive}" for archive in ("trainvaltest", "trainextra")),
    )
    return next((place for place in places if (place / inner).is_dir()), root) / inner / name


def _cityscapes_calibration(depth: Path) -> Any:
    return json.loads(_cityscapes_sibling(depth, "camera", ".json").read_bytes())


def _cityscapes_rows(folder: Path) -> Rows:
    """Cityscapes: the `leftImg8bit`, `disparity` and `camera` packages."""
    for depth in _find(folder, "disparity/*/*/*_disparity.png"):
        lens, split = _cityscapes_calibration(depth)["intrinsic"], depth.parts[-3]
        camera = {"fx": lens["fx"], "fy": lens["fy"], "cx": lens["u0"], "cy": lens["v0"]}
        image = _cityscapes_sibling(depth, "leftImg8bit", ".png")
        yield (
            _CITYSCAPES_SPLITS.get(split, "its own test"),
            {"image": image, "depth": depth, **camera},
        )


def _cityscapes_decode(image: Path, depth: Path) -> tuple[Photo, Depth]:
    """A code p above 0 is a disparity of (p − 1) / 256 pixels."""
    calibration, codes = _cityscapes_calibration(depth), read_array(depth).values.astype(np.float32)
    disparity = np.where(codes > 1, (codes - 1) / 256, np.nan)
    product = calibration["extrinsic"]["baseline"] * calibration["intrinsic"]["fx"]
    return read_photo(image), Depth(product / disparity, "metric")


_MAKE3D_NO_RETURN = 80
"""The laser reports about 81 m where nothing reflects."""


def _make3d_rows(folder: Path) -> Rows:
    """Make3D: `Train400Img` with `Train400Depth`, and `Test134` with `Gridlaserdata`."""
    maps = _find(folder, "depth_sph_corr-*.mat", 2)
    photos = {photo.stem: photo for photo in _find(folder, "img-*.jpg", 2)} if maps else {}
    for depth in maps:
        stem = depth.stem.replace("depth_sph_corr", "img", 1)
        split = "test" if depth.parent.name in ("Gridlaserdata", "Test134Depth") else "train"
        yield split, {"image": photos.get(stem, folder / f"{stem}.jpg"), "depth": depth}


def _make3d_decode(image: Path, depth: Path) -> tuple[Photo, Depth]:
    """The grid spans the whole photo. Its third channel is depth, and its fourth the range."""
    from scipy.io import loadmat

    photo = read_photo(image)
    grid = loadmat(depth, verify_compressed_data_integrity=False)["Position3DGrid"]
    metres = np.where(grid[..., 3] < _MAKE3D_NO_RETURN, np.abs(grid[..., 2]), 0)
    size = photo.pixels.shape[1::-1]
    return photo, Depth(cv2.resize(metres, size, interpolation=cv2.INTER_NEAREST_EXACT), "metric")


def _ibims_rows(folder: Path) -> Rows:
    """iBims-1: the `ibims1_core_raw` folder, which is a test set."""
    for mask in _find(folder, "mask_invalid/*.png", 2):
        root = mask.parents[1]
        text = (root / "calib" / f"{mask.stem}.txt").read_text(encoding="utf-8-sig")
        camera = (
            dict(zip(("fx", "fy", "cx", "cy"), numbers(text), strict=True))
            if len(numbers(text)) == 4
            else _intrinsics(text)
        )
        yield (
            "test",
            {"image": root / "rgb" / mask.name, "depth": root / "depth" / mask.name, **camera},
        )


def _ibims_decode(image: Path, depth: Path) -> tuple[Photo, Depth]:
    """Sixteen bits span 50 m. Both masks are black where a pixel does not count."""
    metres = read_depth(depth, "metric", 65535 / 50).values
    for name in ("mask_invalid", "mask_transp"):
        metres *= read_mask(depth.parents[1] / name / depth.name) > 0
    return read_photo(image), Depth(metres, "metric")


def _ibims_edge_map(depth: Path) -> Path:
    return depth.parents[1] / "edges" / depth.name


_MIDDLEBURY_FOCAL, _MIDDLEBURY_BASELINE, _MIDDLEBURY_WIDTH = 3740, 0.16, 1320
"""Of 2005 and 2006 at full size, where the widths run from 1240 to 1396."""


def _middlebury_rows(folder: Path) -> Rows:
    """Middlebury stereo: the scene folders of 2014 and 2021, and those of 2005 and 2006."""
    for depth in _find(folder, "disp0.pfm", 3) + _find(folder, "disp0GT.pfm", 3):
        camera = _intrinsics(_settings(depth.with_name("calib.txt"), "=")["cam0"])
        yield ALL, {"image": depth.with_name("im0.png"), "depth": depth, **camera}
    for depth in _find(folder, "disp1.png", 2):
        image = depth.with_name("view1.png")
        image = image if image.exists() else depth.parent / "Illum1" / "Exp1" / image.name
        with open_image(depth) as opened:
            focal = _MIDDLEBURY_FOCAL / max(1, round(_MIDDLEBURY_WIDTH / opened.width))
        yield ALL, {"image": image, "depth": depth, "fx": f"{focal:.2f}"}


def _middlebury_decode(image: Path, depth: Path) -> tuple[Photo, Depth]:
    """Depth is baseline × focal length / (disparity + offset). The older scenes hold full-size
    disparities at every size, with 0 for unknown."""
    disparity = read_array(depth).values.astype(np.float32)
    if depth.suffix == ".pfm":
        calibration = _settings(depth.with_name("calib.txt"), "=")
        product = float(calibration["baseline"]) / 1000 * _intrinsics(calibration["cam0"])["fx"]
        disparity += float(calibration["doffs"])
    else:
        product, offset = (
            _MIDDLEBURY_BASELINE * _MIDDLEBURY_FOCAL,
            float(depth.with_name("dmin.txt").read_text(encoding="utf-8-sig")),
        )
        disparity = np.where(disparity > 0, disparity + offset, np.nan)
    return read_photo(image), Depth(product / np.where(disparity > 0, disparity, np.nan), "metric")


class Reader(NamedTuple):
    """How to read one published data set."""

    rows: Callable[[Path], Rows]
    """Yields a split's name and a manifest row for each pair in a folder."""
    decode: Callable[[Path, Path], tuple[Photo, Depth]] | None = None
    """For files that need more than a scale."""
    decode_truth: Callable[[Path, Path], tuple[Photo, Depth]] | None = None
    """For a set whose protocol scores another depth than it trains on."""
    edge_map: Callable[[Path], Path] | None = None


DATASET_READERS = {
    "nyu": Reader(_nyu_rows, _nyu_decode, _nyu_decode_truth),
    "kitti": Reader(_kitti_rows),
    "scannet": Reader(_scannet_rows, _scannet_decode),
    "cityscapes": Reader(_cityscapes_rows, _cityscapes_decode),
    "make3d": Reader(_make3d_rows, _make3d_decode),
    "ibims": Reader(_ibims_rows, _ibims_decode, edge_map=_ibims_edge_map),
    "middlebury": Reader(_middlebury_rows, _middlebury_decode),
}
"""By the name in a manifest's `layout` column."""
HEADER = ("image", "depth", "kind", "scale", "fx", "fy", "cx", "cy", "layout")
log = logging.getLogger("crispdepth")


def dataset_rows(folder: Path, split: str) -> Iterator[list[str]]:
    """The rows of a split. A folder that holds only one gives that one."""
    for name in DATASET_READERS:
        try:
            splits = _splits(name, folder)
        except (OSError, ValueError, LookupError) as error:
            cause = f"{getattr(error, 'filename', None) or ''} {first_line(error)}".strip()
            raise CrispdepthError(f"{folder}: cannot be read as {name}: {cause}") from error
        if splits:
            chosen = split if split in splits else next(iter(splits))
            if chosen != split:
                log.warning("%s: has no %s split; using %s pairs", folder, split, chosen)
            return (row.split("\0") for row in splits[chosen])
    raise CrispdepthError(
        f"{folder}: is no manifest, and is not in the layout of {', '.join(DATASET_READERS)}; "
        "photos without depth can train only --refiner ecfnet"
    )


def _splits(name: str, folder: Path) -> dict[str, list[str]]:
    splits = defaultdict(list)
    for split, row in DATASET_READERS[name].rows(folder):
        row |= {column: os.path.relpath(str(row[column]), folder) for column in ("image", "depth")}
        row = {"kind": "metric", "layout": name, **row}
        splits[split].append("\0".join(str(row.get(column, "")) for column in HEADER))
    return splits
