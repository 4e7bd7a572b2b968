"""Mattes and what uses them, on a disc with strands whose alpha is known."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data

import crispdepth
from crispdepth import Depth, effects

CENTRE, COLOUR = (256, 256), np.float32([70, 40, 20])


def furry_disc():
    large, rng = np.zeros((2048, 2048), np.uint8), np.random.default_rng(0)
    cv2.circle(large, (1024, 1024), 520, 255, -1)
    for angle in rng.uniform(0, 2 * np.pi, 150):
        root, bend = np.exp(1j * angle), np.exp(1j * (angle + rng.normal(0, 0.4)))
        ends = 1024 + 1024j + 510 * root + np.array([0, rng.uniform(30, 75)]) * bend
        cv2.line(large, *np.c_[ends.real, ends.imag].astype(int).tolist(), 255, 4)
    return cv2.resize(large / np.float32(255), (512, 512), interpolation=cv2.INTER_AREA)


ALPHA = furry_disc()
RADIUS = np.hypot(*(np.indices(ALPHA.shape) - 255.5))
BAND, STRANDS = np.abs(RADIUS - 138) < 14, (ALPHA > 0.3) & (RADIUS > 134)
BEHIND = np.dstack([data.grass()] * 3) * np.float32([0.2, 0.3, 0.3]) + [110, 150, 170]
PHOTO = np.uint8(BEHIND + ALPHA[..., None] * (COLOUR - BEHIND))
DEPTH = Depth(np.where(RADIUS < 130, 1, 4), "metric")
"""As a model sees it: without the strands."""


def test_the_matte_holds_strands_that_the_depth_lacks():
    alpha = effects.matte(PHOTO, DEPTH, CENTRE)
    assert (alpha.dtype, alpha.shape) == (np.float32, ALPHA.shape)
    assert np.abs(alpha - ALPHA)[BAND].mean() < 0.6 * np.abs((RADIUS < 130) - ALPHA)[BAND].mean()
    assert alpha[RADIUS < 100].min() == 1
    assert alpha[RADIUS > 200].max() == 0


def test_a_focus_on_the_background_gives_the_other_side():
    alpha = effects.matte(PHOTO, DEPTH, (5, 5))
    assert alpha[RADIUS < 100].max() < 0.02 < 0.98 < alpha[RADIUS > 200].min()


def test_a_cut_out_is_free_of_the_background():
    cut = effects.cut_out(PHOTO, DEPTH, CENTRE)
    mixed = STRANDS & (ALPHA < 0.8) & (cut[..., 3] > 60)
    assert np.abs(cut[mixed][:, :3] - COLOUR).mean() < 0.5 * np.abs(PHOTO[mixed] - COLOUR).mean()
    assert np.ptp(cut[cut[..., 3] == 0][:, :3], axis=0).max() == 0


def test_coverage_has_fractions_on_strands():
    covered = effects.coverage(PHOTO, DEPTH)
    assert np.abs(covered - (1 - ALPHA))[STRANDS].mean() < 0.72 * ALPHA[STRANDS].mean()
    assert covered[np.abs(RADIUS - 130) > 70].min() == 1


def test_bokeh_keeps_strands_over_a_blurred_background():
    blurred = effects.bokeh(PHOTO, DEPTH, CENTRE, 3)
    contrast = [(BEHIND.mean((0, 1)) - picture[STRANDS]).mean() for picture in (blurred, PHOTO)]
    assert 0.45 < contrast[0] / contrast[1] < 1.1
    assert blurred[RADIUS > 200, 1].std() < 0.4 * PHOTO[RADIUS > 200, 1].std()
    np.testing.assert_array_equal(blurred[RADIUS < 120], PHOTO[RADIUS < 120])


def test_strands_move_with_the_subject():
    left, right = np.hsplit(effects.stereo_pair(PHOTO, DEPTH, 6), 2)
    moved = []
    for eye in (left, right):
        shift = np.nonzero(cv2.erode(np.uint8(eye[..., 2] < 30), np.ones((9, 9))))[1].mean() - 255.5
        moved.append(np.roll(eye, -round(shift), 1)[STRANDS, 2].mean())
    assert max(moved) < 0.25 * PHOTO[STRANDS, 2].mean() + 0.75 * BEHIND[..., 2].mean()


@given(st.integers(0, 99), st.integers(1, 50), st.integers(1, 50))
def test_any_photo_gets_an_alpha(seed, rows, columns):
    rng = np.random.default_rng(seed)
    photo = rng.integers(256, size=(rows, columns, 3), dtype=np.uint8)
    depth = Depth(np.where(cv2.blur(rng.random((rows, columns)), (9, 9)) > 0.5, 1, 3), "metric")
    alpha = effects.matte(photo, depth, (0, 0))
    assert alpha.shape == (rows, columns)
    assert 0 <= alpha.min() <= alpha.max() <= 1


def test_the_command_writes_the_matte_of_the_person(cli, tmp_path):
    Image.fromarray(data.camera()).save(tmp_path / "a.png")
    cli("predict", tmp_path / "a.png", "-o", tmp_path / "out", "--format", "matte,cutout")
    alpha, cut = (
        np.array(Image.open(tmp_path / f"out/a_{name}.png")) for name in ("matte", "cutout")
    )
    assert alpha[180:280, 80:160].mean() > 245 > 10 > alpha[:50].mean() + alpha[:, 450:].mean()
    np.testing.assert_array_equal(cut[..., 3], alpha)


def test_a_focus_outside_the_photo_is_refused():
    with pytest.raises(crispdepth.CrispdepthError, match="outside"):
        effects.matte(PHOTO, DEPTH, (600, 5))
