"""360° photos, with a model that reads its depth from the photo's colour."""

import numpy as np
import pytest
from PIL import Image
from skimage import data

import crispdepth
from crispdepth import Camera, effects

SHAPE = (128, 256)
RAYS = Camera.panorama().rays(*np.indices(SHAPE, np.float32), SHAPE)
RANGE = 1 / np.abs(RAYS / [3, 1.5, 2.5]).max(2)
"""Inside a box."""
PHOTO = np.uint8(np.dstack([RANGE * 55] * 3).round())
TAG = b'<x:xmpmeta><rdf:Description GPano:ProjectionType="equirectangular"/></x:xmpmeta>'


def test_views_of_any_scale_merge_into_one_room():
    rng = np.random.default_rng(0)

    def depth_along_the_axis(pixels):
        shape = pixels.shape[:2]
        lengths = np.linalg.norm(
            Camera.from_fov(95, shape[1]).rays(*np.indices(shape), shape), axis=2
        )
        return pixels[..., 0] / lengths * rng.uniform(0.3, 3)

    model = crispdepth.wrap(depth_along_the_axis, "relative")
    depth = model.predict(PHOTO, Camera.panorama(), refiner="none")
    ratio = depth.values / RANGE
    assert np.abs(ratio / np.median(ratio) - 1).mean() < 0.01
    points = effects.point_cloud(PHOTO, depth).points / np.median(ratio)
    assert [*-points.min(0), *points.max(0)] == pytest.approx(2 * [3, 1.5, 2.5], rel=0.06)


def test_a_tagged_photo_closes_its_seam(cli, tmp_path):
    Image.fromarray(data.coffee()).resize(SHAPE[::-1]).save(tmp_path / "a.jpg", xmp=TAG)
    cli("predict", tmp_path / "a.jpg", "-o", tmp_path / "a.exr", "--quality", "fast")
    depth = crispdepth.read_depth(tmp_path / "a.exr")
    assert depth.camera.source == "panorama"
    seam, beside = (
        np.median(np.abs(depth.values[:, 0] / depth.values[:, other] - 1)) for other in (-1, 1)
    )
    assert seam < 0.005 + 2 * beside


def test_a_photo_of_another_shape_is_no_panorama(cli, tmp_path):
    Image.fromarray(PHOTO[:, :200]).save(tmp_path / "a.png")
    cli("predict", tmp_path / "a.png", "-o", tmp_path / "a.exr", "--panorama", fails="2:1")
