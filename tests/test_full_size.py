"""Large photos, and the qualities."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crispdepth
from crispdepth.data.scenes.render import render_scene
from crispdepth.metrics.boundary import boundary_f1
from crispdepth.models.specs import OUTLINE
from crispdepth.runtime.backend import find_backend
from crispdepth.sharpedge.postprocess import full_size_depth
from crispdepth.sharpedge.predictor import DecoderOutput


def disc(rows, columns, radius):
    y, x = np.ogrid[-1 : 1 : rows * 1j, -1 : 1 : columns * 1j]
    return np.float32(radius - np.hypot(y, x))


def seen_disc(radius):
    flat = np.zeros((16, 16), np.float32)
    side = 120 * disc(64, 64, radius)
    return DecoderOutput(
        flat[:4, :4], flat, flat + 1, side, -np.ones_like(side), flat + np.log(0.1)
    )


@given(st.integers(80, 500), st.integers(80, 500))
def test_tiles_put_each_pixel_back_in_its_place(rows, columns):
    wanted = disc(rows, columns, 0.605) > 0
    photo = np.dstack([np.uint8(wanted) * 255] * 3)
    depth, *_ = full_size_depth(
        seen_disc(0.6),
        photo,
        lambda pixels, **_: {"foreground": np.float32(pixels[..., 0]) / 16 - 8},
    )
    np.testing.assert_allclose(depth, np.where(wanted, 1, np.e), rtol=1e-6)


def test_an_outline_that_is_pixels_off_lands_on_the_photos_edge():
    wanted = disc(512, 512, 0.615) > 0
    photo = cv2.GaussianBlur(
        np.uint8(np.where(wanted[..., None], (200, 90, 40), (60, 80, 150))), (3, 3), 0.6
    )
    wrong = [
        np.count_nonzero((full_size_depth(seen_disc(0.6), photo, climb)[0] < 1.5) != wanted)
        for climb in (None, find_backend().open(OUTLINE))
    ]
    assert wrong[1] < 0.05 * wrong[0]


@pytest.fixture(scope="module")
def large():
    frame = render_scene([77, 1], (1200, 1600), scene_type="room")
    found = {
        each: crispdepth.load(quality=each).predict(frame.photo).values
        for each in ("fast", "balanced", "best")
    }
    return frame.depth.values, found


def test_each_quality_is_sharper_than_the_fast_one(large):
    truth, found = large
    fast, balanced, best = (boundary_f1(each, truth) for each in found.values())
    assert min(balanced, best) > 1.3 * fast


def test_tiles_keep_one_scale(large):
    gap = np.log(large[1]["best"] / large[1]["balanced"])
    quarters = np.median(gap.reshape(2, 600, 2, 800), (1, 3))
    assert np.abs(quarters).max() < 0.02 < np.abs(gap).max()


def test_a_wrong_quality_or_runtime_is_named():
    for option in ("quality", "runtime"):
        with pytest.raises(crispdepth.CrispdepthError, match=f"{option} is"):
            crispdepth.load(**{option: "ultra"})
