"""NYU Depth v2: `nyu_depth_v2_labeled.mat` with `splits.mat`, or the frames that BTS unpacks."""

from pathlib import Path

from crispdepth.data.layouts.common import ALL, Rows, find
from crispdepth.depth import Depth, read_depth
from crispdepth.io.photo import Photo, read_photo

_CAMERA = {"fx": 518.8579, "fy": 519.4696, "cx": 325.5824, "cy": 253.7362}


def rows(folder: Path) -> Rows:
    frames = find(folder, "sync_depth_*.png", 4)
    for depth in frames:
        image = depth.with_name(depth.stem.replace("sync_depth", "rgb") + ".jpg")
        split = "test" if depth.parent.parent.name == "test" else "train"
        yield split, {"image": image, "depth": depth, **_CAMERA}
    for packed in [] if frames else find(folder, "nyu_depth_v2_labeled.mat"):
        for split, numbers in _splits(packed).items():
            for number in numbers:
                yield split, {"image": packed.with_name(f"{number:05}"), "depth": packed, **_CAMERA}


def _splits(packed: Path) -> dict[str, list[int]]:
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


def decode(image: Path, depth: Path, name: str = "depths") -> tuple[Photo, Depth]:
    """For the packed file, `image` is no file but a frame's number. HDF5 reverses MATLAB's axes."""
    if depth.suffix != ".mat":
        return read_photo(image), read_depth(depth, "metric", 1000)
    import h5py

    with h5py.File(depth) as file:
        at = int(image.name) - 1
        return read_photo(file["images"][at].T), Depth(file[name][at].T, "metric")


def decode_truth(image: Path, depth: Path) -> tuple[Photo, Depth]:
    """The protocol scores what the sensor measured, and not the in-painted `depths`."""
    return decode(image, depth, "rawDepths")
