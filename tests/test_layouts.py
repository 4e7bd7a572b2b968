"""Each data set is rebuilt in small from its documentation, with a wall at a known distance."""

import json

import h5py
import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from crispdepth import CrispdepthError
from crispdepth.data.manifest import read_manifest, write_manifest

PHOTO = np.random.default_rng(0).integers(256, size=(24, 32, 3), dtype=np.uint8)


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    else:
        Image.fromarray(content).save(path)


def wall(code, hole=0, dtype=np.uint16, shape=(24, 32)):
    values = np.full(shape, code, dtype)
    values[: shape[0] // 4, : shape[1] // 4] = hole
    return values


def nyu_packed(root):
    with h5py.File(root / "nyu_depth_v2_labeled.mat", "w") as file:
        file["images"] = np.stack([PHOTO.T] * 3)
        file["depths"] = np.stack([wall(each, dtype=np.float32).T for each in (9, 2.5, 9)])
        file["rawDepths"] = np.where(np.arange(24) < 12, 0, file["depths"][()])
    savemat(root / "splits.mat", {"trainNdxs": [[1], [3]], "testNdxs": [[2]]})
    return 518.8579


def nyu_frames(root):
    for folder, code in (("sync/kitchen_0001a", 9000), ("official_splits/test/kitchen", 2500)):
        put(root / folder / "rgb_00045.jpg", PHOTO)
        put(root / folder / "sync_depth_00045.png", wall(code))
    return 518.8579


def kitti(root):
    lines = (
        "calib_time: 09-Jan-2012 13:57:47",
        "P_rect_02: 7.2e+02 0 16 44 0 7.2e+02 12 0.2 0 0 1 0",
    )
    put(root / "raw/2011_09_26/calib_cam_to_cam.txt", "\n".join(lines))
    for split, number, code in (("train", 1, 9000), ("val", 2, 640)):
        drive = f"2011_09_26_drive_000{number}_sync"
        put(root / "raw/2011_09_26" / drive / "image_02/data/0000000005.png", PHOTO)
        put(root / split / drive / "proj_depth/groundtruth/image_02/0000000005.png", wall(code))
    return 720


def kitti_selection(root):
    root, name = root / "val_selection_cropped", "2011_09_26_drive_0002_sync_{}_0000000005_image_02"
    put(root / "image" / f"{name.format('image')}.png", PHOTO)
    put(root / "groundtruth_depth" / f"{name.format('groundtruth_depth')}.png", wall(640))
    put(root / "intrinsics" / f"{name.format('image')}.txt", "720 0.0 16 0.0 720 12 0.0 0.0 1.0")
    return 720


def scannet(root):
    put(root / "scannetv2_val.txt", "scene0011_00\n")
    for name, code in (("scene0000_00", 9000), ("scene0011_00", 2500)):
        scan = root / "scans" / name
        put(scan / "color/0.jpg", PHOTO)
        put(scan / "depth/0.png", wall(code, shape=(12, 16)))
        put(scan / "intrinsic/intrinsic_color.txt", "40 0 15.5 0\n0 40 11.5 0\n0 0 1 0\n0 0 0 1\n")
        put(scan / "intrinsic/intrinsic_depth.txt", "20 0 7.5 0\n0 20 5.5 0\n0 0 1 0\n0 0 0 1\n")
    return 40


def cityscapes(root):
    lens = {"extrinsic": {"baseline": 0.2}, "intrinsic": {"fx": 50, "fy": 50, "u0": 16, "v0": 12}}
    for split, code in (("train", 99), ("val", 4 * 256 + 1), ("test", 99)):
        stem = f"{split}/ulm/ulm_000000_000019"
        put(root / f"leftImg8bit_trainvaltest/leftImg8bit/{stem}_leftImg8bit.png", PHOTO)
        put(root / f"disparity_trainvaltest/disparity/{stem}_disparity.png", wall(code))
        put(root / f"camera_trainvaltest/camera/{stem}_camera.json", json.dumps(lens))
    return 50


def make3d(root):
    for photos, maps, metres in (
        ("Train400Img", "Train400Depth", 9),
        ("Test134", "Gridlaserdata", 2.5),
    ):
        put(root / photos / f"img-10.21op{metres}-p-015t000.jpg", PHOTO)
        depth = wall(metres, 78, float, (12, 64))
        (root / maps).mkdir()
        grid = np.dstack([0 * depth, 0.3 * depth, depth, 1.044 * depth])
        savemat(
            root / maps / f"depth_sph_corr-10.21op{metres}-p-015t000.mat", {"Position3DGrid": grid}
        )


def ibims(root):
    root /= "ibims1_core_raw"
    put(root / "rgb/lab_01.png", PHOTO)
    put(root / "depth/lab_01.png", wall(3277, 500))
    for name, rows in (("mask_invalid", np.s_[:3]), ("mask_transp", np.s_[3:6])):
        mask = np.ones((24, 32), np.uint8)
        mask[rows, :8] = 0
        put(root / name / "lab_01.png", mask)
    put(root / "calib/lab_01.txt", "559.6,558.1,16,12\n")
    return 559.6


def middlebury_2014(root):
    put(root / "Piano-perfect/im0.png", PHOTO)
    put(root / "Piano-perfect/disp0.pfm", wall(30, np.inf, np.float32))
    put(
        root / "Piano-perfect/calib.txt",
        "cam0=[500 0 16; 0 500 12; 0 0 1]\n doffs= 10\nbaseline=200\n",
    )
    return 500


LAYOUTS = [
    nyu_packed,
    nyu_frames,
    kitti,
    kitti_selection,
    scannet,
    cityscapes,
    make3d,
    ibims,
    middlebury_2014,
]


@pytest.mark.parametrize("build", LAYOUTS)
def test_a_published_folder_gives_its_test_split_in_metres(tmp_path, build):
    (root := tmp_path / "set").mkdir()
    focal = build(root)
    (pair,) = read_manifest(root, "test")
    write_manifest(tmp_path / "copy.csv", [{**pair.columns, **pair.files}])
    for photo, depth in (pair.read(), read_manifest(tmp_path / "copy.csv")[0].read()):
        assert np.corrcoef(photo.pixels.mean(2).ravel(), PHOTO.mean(2).ravel())[0, 1] > 0.6
        assert (depth.kind, depth.camera and depth.camera.fx) == ("metric", focal)
        np.testing.assert_allclose(depth.values, wall(2.5, np.nan, float), rtol=1e-4)


@pytest.mark.parametrize("build", [nyu_packed, nyu_frames, kitti, scannet, cityscapes, make3d])
def test_training_gets_no_pair_of_the_test_split(tmp_path, build):
    build(tmp_path)
    assert min(np.nanmin(pair.read()[1].values) for pair in read_manifest(tmp_path)) > 8


def test_older_middlebury_scenes_hold_full_size_disparities(tmp_path):
    put(tmp_path / "Aloe/view1.png", np.zeros((370, 427, 3), np.uint8))
    put(tmp_path / "Aloe/disp1.png", wall(104, 0, np.uint8, (370, 427)))
    put(tmp_path / "Aloe/dmin.txt", "270\n")
    depth = read_manifest(tmp_path)[0].read()[1]
    assert (depth.values[-1, -1], depth.camera.fx) == pytest.approx((1.6, 3740 / 3), rel=1e-4)
    assert not depth.valid[0, 0]


def test_evaluate_takes_a_folder(cli, tmp_path):
    nyu_packed(tmp_path)
    (tmp_path / "found").mkdir()
    np.save(tmp_path / "found" / "00002.npy", np.full((24, 32), 2.75))
    options = "--predictions", tmp_path / "found", "--kind", "metric", "--json", tmp_path / "r.json"
    assert "0.100" in cli("evaluate", tmp_path, *options).out


def test_what_a_folder_lacks_is_named(tmp_path):
    with pytest.raises(CrispdepthError, match="not in the layout of nyu, kitti"):
        read_manifest(tmp_path)
    kitti(tmp_path)
    (tmp_path / "raw/2011_09_26/calib_cam_to_cam.txt").unlink()
    with pytest.raises(CrispdepthError, match=r"as kitti: .*calib_cam_to_cam.txt No such file"):
        read_manifest(tmp_path)


def test_nyu_is_scored_on_what_its_sensor_measured(tmp_path):
    nyu_packed(tmp_path)
    (pair,) = read_manifest(tmp_path, "test")
    assert np.flatnonzero(pair.read(as_truth=True)[1].valid.any(1)).tolist() == list(range(12, 24))


def test_ibims_is_scored_on_its_own_edge_maps(tmp_path):
    ibims(tmp_path)
    put(tmp_path / "ibims1_core_raw/edges/lab_01.png", np.eye(24, 32, dtype=np.uint8))
    (pair,) = read_manifest(tmp_path, "test")
    np.testing.assert_array_equal(pair.read_edges((24, 32)), np.eye(24, 32))
