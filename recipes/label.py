"""Turn the teachers' opinions into model-labelled training pairs.

python recipes/label.py data/everyday data/opinions data/labelled --stereo data/redweb.csv

The layout is the mean of the teachers and any measured depth. Edges come from the sharp teacher,
where it is sure of them, and from a photo's object mask. What is in doubt is left as a hole, so the
pairs train as `exact`.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from gather import name_of
from large_head import LargeHead
from opinions import label_shape, opinion_file
from PIL import Image

from crispdepth.camera import Camera
from crispdepth.data.manifest import read_manifest, write_manifest
from crispdepth.data.pair import Pair
from crispdepth.depth import BEYOND, Depth, Kind, inverted, read_depth
from crispdepth.io.encodings import pack_normals
from crispdepth.io.photo import read_mask, read_photo
from crispdepth.metrics.boundary import widened
from crispdepth.models.folder import loaded
from crispdepth.nn.grid import fill_holes, local_range, resize_photo
from crispdepth.sharpedge.labels import normal_label
from crispdepth.sharpedge.sky import against_sky

ASSUMED_FOV = 55
STEP, TALL, SURE_LOGIT, MASK_BAND = 0.03, 0.1, 5.5, 7
LAYOUT_BLUR = 20
"""In pixels. The other teachers lack thin things, so they change nothing finer."""
FARTHEST = 0.02
"""The least disparity, as a share of the median."""
LEAST_SKY, LINE = 0.01, 12


def blurred(values: np.ndarray, weight: np.ndarray, sigma: float) -> np.ndarray:
    total, share = (cv2.GaussianBlur(plane, (0, 0), sigma) for plane in (values * weight, weight))
    return total / (share + 1e-20)


def fitted(disparity: np.ndarray, target: np.ndarray, land: np.ndarray) -> np.ndarray:
    """With the target's mean and spread on the `land`. A NaN takes the target's shape."""
    disparity = cv2.resize(disparity, target.shape[::-1], interpolation=cv2.INTER_CUBIC)
    known = np.isfinite(disparity)
    land = land & known if (land & known).any() else known
    stretch = target[land].std() / (disparity[land].std() + 1e-9)
    disparity = (disparity - disparity[land].mean()) * stretch + target[land].mean()
    if known.all():
        return disparity
    offset = blurred(np.nan_to_num(disparity - target), known.astype(np.float32), LAYOUT_BLUR)
    return np.where(known, disparity, target + offset)


def room_layout(metres: np.ndarray) -> np.ndarray:
    """ZoeDepth's disparity. It puts a photo's top rows up to 30% too near, and its sides 7%."""
    top, side = round(0.1 * metres.shape[0]), round(0.06 * metres.shape[1])
    inner = 1 / metres[top:, side:-side].astype(np.float32)
    return np.pad(inner, ((top, 0), (side, side)), constant_values=np.nan)


def infinity(smooth: np.ndarray, label: np.ndarray, sky: np.ndarray) -> float | None:
    """The disparity that the layout's sources give the sky, if they put it behind the land. The
    sharp teacher is no guide here: it sets the sky just behind its farthest point."""
    open_sky = ~widened(~sky, 6)
    if open_sky.mean() < LEAST_SKY:
        return None
    level = float(np.median(smooth[open_sky]))
    return level if level < np.quantile(label[~sky], 0.1) else None


def lines_in_sky(pixels: np.ndarray, sky: np.ndarray) -> np.ndarray:
    """Wires and twigs that the teacher took for sky would teach the student to miss them."""
    grey, square = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.ones((5, 5), np.uint8)
    dark, light = (
        cv2.morphologyEx(grey, kind, square) for kind in (cv2.MORPH_BLACKHAT, cv2.MORPH_TOPHAT)
    )
    return widened(((dark > LINE) | (light > 2 * LINE)) & ~widened(~sky, 2), 1) & sky


def with_clouds(sky: np.ndarray, is_farthest: np.ndarray) -> np.ndarray:
    """A small, far island in the sky is a cloud."""
    _, islands, facts, _ = cv2.connectedComponentsWithStats((~sky).view(np.uint8))
    areas = facts[:, cv2.CC_STAT_AREA].clip(1)
    far_share = np.bincount(islands.ravel(), is_farthest.ravel(), len(areas)) / areas
    return sky | ((far_share > 0.9) & (areas < 0.05 * sky.size))[islands]


def snapped(mask: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """A mask's outline is a polygon, up to two pixels off the photo's edge. This is the guided
    filter with a colour guide, of radius 2 and ε 30."""

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values.reshape(*mask.shape, -1), (5, 5)).reshape(values.shape)

    colours, mask = pixels.astype(np.float32), mask.astype(np.float32)
    centre, share = mean(colours), mean(mask)
    covariance = (
        mean(colours[..., None] * colours[..., None, :]) - centre[..., None] * centre[..., None, :]
    )
    joint = mean(colours * mask[..., None]) - centre * share[..., None]
    slope = np.linalg.solve(covariance + 30 * np.eye(3, dtype=np.float32), joint[..., None])[..., 0]
    return (mean(slope) * colours).sum(2) + mean(share - (slope * centre).sum(2)) > 0.5


def along_mask(
    label: np.ndarray, doubtful: np.ndarray, mask: np.ndarray, unit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Near the mask's outline, each side takes its own surface's depth. Where those hardly differ,
    as on the ground that a thing stands on, the outline is left in doubt."""
    surfaces, distances = [], []
    for foreground in (mask, ~mask):
        distances.append(cv2.distanceTransform(foreground.view(np.uint8), cv2.DIST_L2, 3))
        weight = (distances[-1] / MASK_BAND).clip(0, 1) ** 4
        surfaces.append(blurred(label, weight + np.float32(1e-9), 5))
    distance, gap = distances[0] + distances[1], (surfaces[0] - surfaces[1]) / unit
    is_step = gap > STEP
    share = ((MASK_BAND + 3 - distance) / 4).clip(0, 1) * (gap / STEP).clip(0, 1)
    label = label + share * (np.where(mask, *surfaces) - label)
    return label, np.where(distance < MASK_BAND, ~is_step, doubtful)


def make_label(
    pixels: np.ndarray, sharp: np.ndarray, others: list[np.ndarray], mask: np.ndarray | None
) -> tuple[Depth, np.ndarray]:
    """The label, and the pixels in doubt. It is relative depth where a sky fixes its shift."""
    near_depth, far_depth, foreground, sky = sharp.astype(np.float32)
    cells = sky.shape[0] // 4, sky.shape[1] // 4
    near_depth, *logits = against_sky(sky, foreground, near_depth, far_depth, cells)
    is_sky = np.where(foreground > 0, *logits) > 0
    gap = far_depth - near_depth
    is_sure = widened(local_range(foreground, 1) > SURE_LOGIT, 1)
    soft = cv2.GaussianBlur((foreground > 0).astype(np.float32), (0, 0), 3)
    hard = np.maximum(is_sure, (gap / TALL - 0.5).clip(0, 1))
    own = np.exp(gap * (soft + hard * ((foreground > 0) - soft)) - far_depth)
    is_sky &= not is_sky.all()
    smooth = np.mean([fitted(other, own, ~is_sky) for other in others], 0)
    is_farthest = smooth < np.quantile(smooth, 0.02) + 0.06 * np.ptp(smooth)
    is_sky = with_clouds(is_sky, is_farthest) if is_sky.any() else is_sky
    is_sky &= not is_sky.all()
    own[is_sky] = own.min() / BEYOND

    spread = np.abs(own - own.mean()).mean() / 0.25
    unit = np.maximum(own, np.float32(spread / 2))
    steps = local_range(np.log(own + spread / 2), 1) > 1.5 * STEP
    to_step = cv2.distanceTransform((~steps).view(np.uint8), cv2.DIST_L2, 3)
    weight = (to_step / 10).clip(0.05, 1) ** 2 * np.where(is_sky, np.float32(1e-4), 1)
    label = own + len(others) / (len(others) + 1) * blurred(smooth - own, weight, LAYOUT_BLUR)
    label = cv2.bilateralFilter(label / spread, 7, 0.015, 3) * spread

    is_outline = local_range((foreground > 0).view(np.uint8), 1) > 0
    doubtful = widened(is_outline & (gap > TALL) & ~is_sure & ~widened(is_sky, 1), 2)
    if mask is not None:
        label, doubtful = along_mask(label, doubtful, snapped(mask, pixels), unit)
        is_sky &= mask < 0.5
    if (zero := infinity(smooth, label, is_sky)) is None:
        label += max(0, FARTHEST * np.median(label) - label.min())
    else:
        least = FARTHEST * np.median(label[~is_sky] - zero)
        label = (label - zero + np.hypot(label - zero, 2 * least)) / 2
    label[is_sky] = label[~is_sky].min() / BEYOND
    lines = lines_in_sky(pixels, is_sky)
    kind: Kind = "disparity" if zero is None else "relative"
    depth = Depth(inverted(label, kind), kind, sky=is_sky & ~lines)
    return depth, doubtful & ~is_sky | lines


def write_pair(stem: Path, pixels: np.ndarray, depth: Depth, mask: np.ndarray | None) -> None:
    Image.fromarray(pixels).save(f"{stem}.jpg", quality=95, subsampling=0)
    Image.fromarray(depth.sky).save(f"{stem}_sky.png")
    if mask is not None:
        Image.fromarray(mask > 0.5).save(f"{stem}_saliency.png")
    Depth(depth.values, depth.kind).save(f"{stem}_depth.png")


def pair_rows(folder: Path) -> list[dict[str, object]]:
    rows = []
    for depth in sorted(folder.glob("*_depth.png")):
        stem = depth.name.removesuffix("_depth.png")
        files = {"image": f"{stem}.jpg", "sky": f"{stem}_sky.png"}
        files |= {"saliency": f"{stem}_saliency.png", "normal_map": f"{stem}_normal.png"}
        existing = {name: folder / file for name, file in files.items() if (folder / file).exists()}
        rows.append({**existing, "depth": depth, "kind": read_depth(depth).kind})
    return rows


@torch.no_grad()
def layouts(
    path: Path, opinions: Path, head: LargeHead | None, measured: Pair | None
) -> list[np.ndarray]:
    """A photo's disparity by each source that has it, but for the sharp teacher."""
    maps = [] if measured is None else [fill_holes(measured.read()[1].inverse)]
    if (file := opinion_file(opinions, "dpt", path)).exists():
        maps.append(np.load(file))
    if (file := opinion_file(opinions, "zoe", path)).exists():
        maps.append(room_layout(np.load(file)))
    if head is not None and (file := opinion_file(opinions, "dino", path)).exists():
        maps.append(head(torch.from_numpy(np.load(file))[None])[0, 0].numpy())
    return maps


def label_photo(path: Path, opinions: Path, others: list[np.ndarray], stem: Path) -> None:
    pixels, mask = read_photo(path).pixels, None
    pixels = resize_photo(pixels, *label_shape(pixels))
    if (file := path.with_name(f"{path.stem}_mask.png")).exists():
        mask = cv2.resize(read_mask(file), pixels.shape[1::-1])
    sharp = np.load(opinion_file(opinions, "sharp", path))
    depth, doubtful = make_label(pixels, sharp, others, mask)
    land = -np.log(depth.inverse + 0.1 * np.median(depth.inverse[~depth.sky]))[::2, ::2]
    land = np.where(depth.sky[::2, ::2], np.nan, cv2.bilateralFilter(land, 9, 0.02, 2.5))
    normals = normal_label(land, Camera.from_fov(ASSUMED_FOV, max(land.shape)), True)
    Image.fromarray(pack_normals(normals)).save(f"{stem}_normal.png", compress_level=1)
    write_pair(stem, pixels, depth.with_values(np.where(doubtful, np.nan, depth.values)), mask)


def main(
    photos: Path, opinions: Path, output: Path, head: Path | None, stereo: Path | None
) -> None:
    """A rerun keeps the pairs that are there. A photo needs the sharp teacher and one layout."""
    output.mkdir(parents=True, exist_ok=True)
    network = head and loaded(LargeHead(), head)
    measured = {name_of(pair.image): pair for pair in (read_manifest(stereo) if stereo else ())}
    for path in sorted(photos.glob("*.jpg")):
        is_done = (output / f"{path.stem}_depth.png").exists()
        if is_done or not opinion_file(opinions, "sharp", path).exists():
            continue
        if others := layouts(path, opinions, network, measured.get(path.stem)):
            label_photo(path, opinions, others, output / path.stem)
    write_manifest(output / "pairs.csv", pair_rows(output))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("photos", "opinions", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--head", type=Path, help="From large_head.py.")
    parser.add_argument("--stereo", type=Path, help="A manifest of some photos' measured depth.")
    main(**vars(parser.parse_args()))
