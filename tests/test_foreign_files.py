"""Depth files as other tools write them."""

import cv2
import h5py
import numpy as np
import OpenEXR
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from scipy.io import savemat

import crispdepth
from crispdepth import CrispdepthError, Depth, effects, read_depth
from crispdepth.data.manifest import read_manifest
from crispdepth.evaluation.protocols import align, choose_alignment
from crispdepth.io.photo import read_photo, upright

METRES = (0.75 + np.arange(30, dtype=np.float32) / 4).reshape(5, 6)
MILLIMETRES, HALF = np.uint16(1000 * METRES), np.full((5, 6), 0.5, np.float32)
OPAQUE = np.full_like(MILLIMETRES, 65535)


def exr(path, *parts):
    OpenEXR.File([OpenEXR.Part({}, dict(channels), name) for name, channels in parts]).write(
        str(path)
    )


def hdf5(path, **arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.update({name: array.T for name, array in arrays.items()})


IN_MILLIMETRES = {
    "rgb.png": lambda path: cv2.imwrite(path, np.dstack([MILLIMETRES] * 3)),
    "rgba.png": lambda path: cv2.imwrite(path, np.dstack([*[MILLIMETRES] * 3, OPAQUE])),
    "rgb.tif": lambda path: tifffile.imwrite(path, np.dstack([MILLIMETRES] * 3)),
    "planes.tif": lambda path: tifffile.imwrite(path, [MILLIMETRES] * 3, photometric="rgb"),
    "lzw.TIF": lambda path: tifffile.imwrite(path, MILLIMETRES, compression="lzw", byteorder=">"),
    "a.pgm": lambda path: path.write_bytes(b"P5 6 5 8000\n" + MILLIMETRES.astype(">u2").tobytes()),
    "text.pgm": lambda path: np.savetxt(path, MILLIMETRES, "%d", header="P2 6 5 8000", comments=""),
}
IN_METRES = {
    "half.tif": lambda path: tifffile.imwrite(path, METRES.astype(np.float16)),
    "double.tif": lambda path: tifffile.imwrite(path, METRES.astype(float), byteorder=">"),
    "a.npz": lambda path: np.savez(path, depth=METRES, conf=HALF, K=np.eye(3), focal=5),
    "one.npz": lambda path: np.savez_compressed(path, METRES[None, None], np.eye(4)),
    "a.mat": lambda path: savemat(path, {"d": METRES, "focal": 5}),
    "hdf5.mat": lambda path: hdf5(path, depth=METRES, other=HALF),
    "a.geometric.bin": lambda path: path.write_bytes(b"6&5&1&" + METRES.tobytes()),
    "normals.exr": lambda path: exr(
        path, ("", {"Depth.V": METRES, **{f"Normal.{axis}": HALF for axis in "XYZ"}})
    ),
    "parts.exr": lambda path: exr(
        path,
        ("View.Combined", {f"View.Combined.{colour}": HALF for colour in "RGB"}),
        ("View.Depth", {"View.Depth.Z": METRES}),
    ),
    "grey.exr": lambda path: exr(path, ("", dict.fromkeys("RGB", METRES) | {"A": HALF})),
}


@pytest.mark.parametrize("name", IN_MILLIMETRES | IN_METRES)
def test_each_holds_the_same_metres(tmp_path, name):
    (IN_MILLIMETRES | IN_METRES)[name](tmp_path / name)
    depth = read_depth(tmp_path / name, "metric", 1000 if name in IN_MILLIMETRES else None)
    np.testing.assert_array_equal(depth.values, METRES)


@pytest.mark.parametrize(
    ("name", "write", "channel"),
    [
        ("a.npz", lambda path: np.savez(path, left=HALF, right=METRES), "right"),
        (
            "a.exr",
            lambda path: exr(path, ("", {"A.Depth.Z": HALF, "B.Depth.Z": METRES})),
            "B.Depth.Z",
        ),
        ("b.exr", lambda path: exr(path, ("", {"P.X": HALF, "P.Y": HALF, "P.Z": METRES})), "P.Z"),
        ("a.tif", lambda path: tifffile.imwrite(path, np.stack([HALF] * 4 + [METRES])), "4"),
    ],
)
def test_an_ambiguous_file_names_its_choices(tmp_path, name, write, channel):
    write(tmp_path / name)
    for wrong in (None, "other"):
        with pytest.raises(CrispdepthError, match=f"--channel, one of .*{channel}"):
            read_depth(tmp_path / name, "metric", channel=wrong)
    Image.new("RGB", (6, 5)).save(tmp_path / "a.png")
    (tmp_path / "m.csv").write_text(
        f"image,depth,kind,depth_channel\na.png,{name},metric,{channel}"
    )
    np.testing.assert_array_equal(read_manifest(tmp_path / "m.csv")[0].read()[1].values, METRES)


@pytest.mark.parametrize("empty", [32767, -3.4028234663852886e38])
def test_gdals_no_data_is_a_hole(tmp_path, empty):
    values = np.where(METRES > 7, np.float32(empty), METRES)
    tifffile.imwrite(tmp_path / "a.tif", values, extratags=[(42113, "s", 0, str(empty))])
    np.testing.assert_array_equal(read_depth(tmp_path / "a.tif", "affine").valid, METRES <= 7)


def test_a_renderers_background_is_no_depth_and_mixed_channels_are_a_photo(tmp_path):
    colours = dict.fromkeys("RGB", HALF.astype(np.float16))
    depth = np.where(METRES > 7, np.float32(1e10), METRES)
    exr(tmp_path / "a.exr", ("", colours | {"A": 2 * HALF, "Z": depth}))
    np.testing.assert_array_equal(read_depth(tmp_path / "a.exr", "metric").valid, METRES <= 7)
    assert (read_photo(tmp_path / "a.exr").pixels == 188).all()


def test_a_grey_map_in_a_colour_jpeg_is_grey(tmp_path):
    grey = np.uint8(np.indices((32, 32)).sum(0) * 3)
    tinted = np.dstack([grey] * 3)
    tinted[:8, :8, 0] += 4
    Image.fromarray(tinted).save(tmp_path / "a.jpg", quality=95)
    np.testing.assert_allclose(read_depth(tmp_path / "a.jpg", "affine").values, grey, atol=3)
    with pytest.raises(CrispdepthError, match="disparity if larger or white is near; if it is far"):
        read_depth(tmp_path / "a.jpg")


@given(st.integers(1, 8))
def test_an_orientation_turns_an_array_as_it_does_a_photo(orientation):
    image = Image.fromarray(METRES)
    image.getexif()[0x112] = orientation
    np.testing.assert_array_equal(upright(METRES, orientation), ImageOps.exif_transpose(image))


def test_affine_depth_has_no_holes_and_is_far_where_large(tmp_path, photo):
    depth = Depth((METRES - METRES.min()) / np.ptp(METRES), "affine")
    assert depth.valid.all()
    depth.save(tmp_path / "a_controlnet.png")
    grey = np.asarray(Image.open(tmp_path / "a_controlnet.png"))[..., 0]
    np.testing.assert_allclose(grey, 255 * (1 - depth.values), atol=0.51)
    for each in (depth, read_depth(tmp_path / "a_controlnet.png")):
        fitted = align(each, METRES, choose_alignment("auto", each.kind, "metric"))
        np.testing.assert_allclose(fitted, METRES, atol=0.02)
    in_metres = crispdepth.to_metres(depth, [(0, 0, 0.75), (5, 4, 8)])
    np.testing.assert_allclose(in_metres.values, METRES, rtol=1e-5)
    cloud = effects.point_cloud(photo[:5, :6], depth, ratio=8 / 0.75)
    np.testing.assert_allclose(-0.75 * cloud.points[:, 2], METRES.ravel(), rtol=1e-5)
    sharp = crispdepth.refine(photo[:50, :60], depth)
    assert sharp.kind == "affine"
    assert np.abs(sharp.values - depth.resized(50, 60).values).mean() < 0.06


def test_the_sky_does_not_stop_millimetres(tmp_path):
    sky = METRES > 7
    Depth(np.where(sky, 80, 7 * METRES), "metric", sky=sky).save(tmp_path / "a_mm.png")
    back = read_depth(tmp_path / "a_mm.png")
    np.testing.assert_array_equal(back.sky, sky)
    np.testing.assert_allclose(back.values[~sky], 7 * METRES[~sky], atol=1e-3)
