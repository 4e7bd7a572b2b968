"""KITTI's depth benchmark: the annotated maps beside the raw drives, or the cropped selection."""

from pathlib import Path

from crispdepth.data.layouts.common import Rows, find, intrinsics, settings

_SCALE = 256


def rows(folder: Path) -> Rows:
    cameras = find(folder, "*_sync/proj_depth/groundtruth/image_0[23]", 3)
    photos = find(folder, "*_sync/image_0[23]/data", 3) if cameras else []
    drives = {each.parents[1].name: each.parents[1] for each in photos}
    for maps in cameras:
        drive = maps.parents[2]
        if drive.name not in drives:
            raise ValueError(f"the raw drive {drive.name}, which has the photos, is not in it")
        calibration = settings(drives[drive.name].parent / "calib_cam_to_cam.txt", ":")
        camera = intrinsics(calibration[f"P_rect_{maps.name[-2:]}"])
        for depth in find(maps, "*.png", 0):
            image = drives[drive.name] / maps.name / "data" / depth.name
            split = "test" if drive.parent.name == "val" else "train"
            yield split, {"image": image, "depth": depth, "scale": _SCALE, **camera}
    if not any(maps.parents[3].name == "val" for maps in cameras):
        yield from _selection(folder)


def _selection(folder: Path) -> Rows:
    for depth in find(folder, "groundtruth_depth/*_groundtruth_depth_*.png", 3):
        root, stem = depth.parents[1], depth.stem.replace("groundtruth_depth", "image")
        camera = intrinsics((root / "intrinsics" / f"{stem}.txt").read_text(encoding="utf-8-sig"))
        image = root / "image" / f"{stem}.png"
        yield "test", {"image": image, "depth": depth, "scale": _SCALE, **camera}
