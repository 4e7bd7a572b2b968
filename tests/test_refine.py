"""`refine` and the `snap` refiner, with its shipped weights."""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from degrade import degrade
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from skimage import data

import crispdepth
from crispdepth import Camera, CrispdepthError, Depth, read_depth, refine
from crispdepth.data.scenes.render import render_scene
from crispdepth.metrics.boundary import boundary_f1, edge_abs_rel, flying_pixels
from crispdepth.refiners.snap import refiner as snap_refiner
from crispdepth.refiners.snap.refiner import SnapRefiner


def shrink(values, factor):
    return cv2.resize(values, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def disc(side=128):
    """A red disc at 1 m before a green wall at 3 m."""
    y, x = np.indices((side, side)) / side
    inside = np.hypot(y - 0.47, x - 0.52) < 0.3
    photo = np.where(inside[..., None], (200, 50, 40), (60, 150, 90)).astype(np.uint8)
    return photo, np.where(inside, 1, 3).astype(np.float32)


@pytest.fixture(scope="module")
def room():
    frame = render_scene([78, 0], (240, 320), scene_type="room")
    return frame.photo, frame.depth.values


@pytest.mark.parametrize(("factor", "least_f1"), [(2, 0.65), (4, 0.55), (8, 0.35), (16, 0.15)])
def test_shrunk_depth_gets_its_edges_back(room, factor, least_f1):
    photo, truth = room
    small = Depth(shrink(truth, factor), "metric")
    sharp, plain = refine(photo, small).values, small.resized(*truth.shape).values
    assert boundary_f1(sharp, truth) > least_f1
    assert edge_abs_rel(sharp, truth) < 0.8 * edge_abs_rel(plain, truth)
    assert flying_pixels(sharp).mean() < 0.25 * flying_pixels(plain).mean()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda truth: cv2.GaussianBlur(truth, (0, 0), 3),
        lambda truth: np.roll(truth, 4, 1),
        lambda truth: cv2.erode(truth, np.ones((7, 7))),
        lambda truth: shrink(truth, 4).repeat(4, 0).repeat(4, 1),
    ],
    ids=["blurred", "shifted", "fattened", "blocky"],
)
def test_a_misplaced_step_moves_onto_the_photos_edge(spoil):
    photo, truth = disc()
    theirs = spoil(truth)
    sharp = refine(photo, Depth(theirs, "metric")).values
    assert edge_abs_rel(sharp, truth) < 0.4 * edge_abs_rel(theirs, truth)


def test_exact_depth_stays(room):
    photo, truth = room
    sharp = refine(photo, Depth(truth, "metric")).values
    assert np.abs(sharp / truth - 1).mean() < 0.005
    assert boundary_f1(sharp, truth) > 0.85


@pytest.mark.parametrize("factor", [1, 4])
@pytest.mark.parametrize("shape", [np.reciprocal, np.positive], ids=["plane", "ramp"])
@pytest.mark.parametrize("bits", [8, 32])
def test_no_texture_enters_a_plane(factor, shape, bits):
    y, x = np.indices((256, 256), np.float32) / 256
    quantised = shrink(1 + 0.3 * y + 0.6 * x, factor)
    plane = Depth(shape(np.rint(quantised * 130) if bits == 8 else quantised), "relative")
    moved = refine(data.astronaut()[::2, ::2], plane).values / plane.resized(256, 256).values
    assert np.abs(moved - 1).max() < (0.01 if bits == 8 else 0.005)


@pytest.mark.parametrize(("kind", "value"), [("metric", 2.5), ("disparity", 0), ("disparity", -3)])
def test_a_flat_map_comes_back_flat(photo, kind, value):
    assert (refine(photo, Depth(np.full((20, 30), value), kind)).values == value).all()


@settings(max_examples=8)
@given(st.floats(1e-3, 1e4), st.floats(-50, 50))
def test_units_do_not_matter(scale, shift):
    photo, truth = disc(64)
    small = shrink(truth, 4)
    for kind, offset in (("metric", 0), ("disparity", shift * scale)):
        plain, changed = (
            refine(photo, Depth(each, kind)) for each in (small, small * scale + offset)
        )
        assert changed.kind == kind
        assert np.abs((changed.values - offset) / scale - plain.values).mean() < 2e-3


@settings(max_examples=15)
@given(st.integers(1, 70), st.integers(1, 70), st.floats(0.1, 2), st.integers(0, 99))
def test_any_size_stays_in_the_inputs_range(rows, columns, share, seed):
    rng = np.random.default_rng(seed)
    values = rng.uniform(1, 9, [max(1, round(side * share)) for side in (rows, columns)])
    depth = Depth(values, "relative")
    sharp = refine(rng.integers(256, size=(rows, columns, 3), dtype=np.uint8), depth).values
    assert sharp.shape == (rows, columns)
    assert depth.values.min() <= sharp.min() <= sharp.max() <= depth.values.max()


@pytest.mark.parametrize("factor", [1, 4])
def test_holes_stay_and_do_not_bleed_unless_filled(factor):
    photo, truth = disc()
    hole = np.zeros(truth.shape, bool)
    hole[48:72, 56:80] = hole[:8] = True
    theirs = Depth(np.where(hole, 0, truth)[::factor, ::factor], "metric")
    kept, filled = (refine(photo, theirs, fill=fill).values for fill in (False, True))
    assert (np.isnan(kept) == hole).all()
    np.testing.assert_array_equal(filled[~hole], (truth if factor == 1 else kept)[~hole])
    np.testing.assert_allclose(filled[44:76, 52:84], 1, rtol=0.005)


def test_zero_disparity_is_a_value():
    photo, truth = disc()
    sharp = refine(photo, Depth(shrink(3 - truth, 4), "disparity")).values
    assert np.abs(sharp - (3 - truth)).mean() < 0.01


@pytest.mark.parametrize("sky", [65504, 1e10, 1e30])
def test_a_renderers_far_sky_stays_apart(sky):
    photo, truth = disc()
    photo[:16], truth[:16] = 255, sky
    sharp = refine(photo, Depth(truth, "metric")).values
    assert (sharp[:16] > sky**0.95).all()
    np.testing.assert_allclose(sharp[16:], truth[16:], rtol=0.1)


def test_a_large_photo_is_refined_in_steps_and_tiles(monkeypatch):
    monkeypatch.setattr(snap_refiner, "LEAST_PIXELS", 128**2)
    monkeypatch.setattr(snap_refiner, "_TILE", 192)
    photo, truth = disc(512)
    blurry = cv2.resize(cv2.GaussianBlur(shrink(truth, 4), (0, 0), 3), (512, 512))
    assert edge_abs_rel(refine(photo, Depth(blurry, "metric")).values, truth) < 0.08
    assert boundary_f1(refine(photo, Depth(truth, "metric")).values, truth) > 0.95


def test_the_sky_stays_flat_and_its_mask_follows_the_new_outline():
    photo, truth = disc()
    small = truth[2::4, 2::4]
    sharp = refine(photo, Depth(small, "relative", sky=small > 2))
    assert (sharp.values[sharp.sky] == 3).all()
    assert np.count_nonzero(sharp.sky != (truth > 2)) < 20


def test_the_camera_follows_the_size():
    photo, truth = disc()
    sharp = refine(photo, Depth(shrink(truth, 4), "metric", Camera(30, cx=15.5)))
    assert sharp.camera == Camera(120, cx=63.5)


def test_auto_sharpens_a_blurry_model_and_none_leaves_it():
    photo, truth = disc()
    blurry = cv2.GaussianBlur(truth, (0, 0), 3)
    model = crispdepth.wrap(lambda _: blurry, "metric")
    assert (model.predict(photo, refiner="none").values == blurry).all()
    assert boundary_f1(model.predict(photo).values, truth, slack=1) > 0.8
    with pytest.raises(CrispdepthError, match="is no refiner"):
        model.predict(photo, refiner="sharp")


@given(st.integers(0, 10_000), st.booleans())
def test_damage_keeps_the_aspect_and_about_the_values(seed, is_disparity):
    log_depth = np.log(disc(144)[1])
    spoiled = degrade(log_depth, is_disparity, np.random.default_rng(seed))
    assert 9 <= spoiled.shape[0] == spoiled.shape[1] <= 144
    assert -0.1 < np.nanmin(spoiled) <= np.nanmax(spoiled) < log_depth.max() + 0.1


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photo, truth = disc(64)
    Image.fromarray(photo).save("a.JPG", quality=95)
    Image.fromarray((shrink(truth, 4) * 1000).astype(np.uint16)).save("a.png")
    return truth


METRES = ("--kind", "metric", "--scale", 1000)


def test_the_command_keeps_metres(cli, files):
    cli("refine", "a.JPG", "a.png", "-o", "sharp_mm.png", *METRES)
    assert np.abs(read_depth("sharp_mm.png").values - files).mean() < 0.03


def test_folders_pair_by_name_even_when_they_are_one(cli, files):
    before = Path("a.png").read_bytes()
    Image.open("a.JPG").save("lonely.jpg")
    cli("refine", ".", ".", "-o", ".", *METRES, fails="no depth for lonely.jpg")
    assert sorted(os.listdir()) == ["a.JPG", "a.png", "a_depth.png", "a_preview.jpg", "lonely.jpg"]
    assert read_depth("a_depth.png").values.shape == (64, 64)
    assert Path("a.png").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.png", "-o", "out"], "--kind"),
        (["a.png", "-o", "out", "--kind", "metric"], "--scale"),
        (["colours.png", "-o", "out", "--kind", "disparity"], "colour picture"),
        (["wide.npy", "-o", "out", "--kind", "metric"], "aspect"),
        (["flat.npy", "-o", "out", "--kind", "metric", "--missing", 1], "no value"),
        (["flat.npy", "-o", "flat.npy", "--kind", "metric"], "is an input"),
        (["flat.npy", "-o", "out", "--kind", "disparity", "--format", "png,mm"], "needs metres"),
        (["absent.png", "-o", "out"], "does not exist"),
    ],
)
def test_bad_input_writes_nothing(cli, files, arguments, message):
    cv2.imwrite("colours.png", cv2.applyColorMap((files * 80).astype(np.uint8), cv2.COLORMAP_TURBO))
    np.save("wide.npy", files[:58])
    np.save("flat.npy", np.ones((8, 8)))
    before = sorted(os.listdir())
    cli("refine", "a.JPG", *arguments, fails=message)
    assert sorted(os.listdir()) == before


def test_snap_tells_an_averaged_map_from_a_sampled_one(monkeypatch):
    frame, verdicts, judge = render_scene(3, scene_type="room"), [], SnapRefiner._is_averaged
    monkeypatch.setattr(
        SnapRefiner,
        "_is_averaged",
        lambda *inputs: verdicts.append(judge(*inputs)) or verdicts[-1],
    )
    for method in (cv2.INTER_AREA, cv2.INTER_NEAREST_EXACT):
        small = cv2.resize(frame.depth.values, (64, 48), interpolation=method)
        crispdepth.refine(frame.photo, Depth(small, "metric"))
    assert verdicts == [True, False]


def test_a_straight_edge_stays_straight_in_a_large_grainy_photo():
    rows, columns = np.indices((1500, 2000), np.float32)
    is_near = (columns > 900 + 0.21 * rows) | (np.abs(columns - 500 - 0.1 * rows) < 5)
    grain = cv2.resize(np.random.default_rng(0).normal(0, 8, (750, 1000, 3)), (2000, 1500))
    photo = np.uint8(100 + 8 * is_near[..., None] + grain)
    soft = cv2.resize(cv2.GaussianBlur(np.float32(1 + is_near), (0, 0), 2), (333, 250))
    sharp = crispdepth.refine(photo, Depth(soft, "disparity"), runtime="tuned").values
    places = (sharp[:, 800:] < 1.5).sum(1)
    assert np.abs(places - (100.5 + 0.21 * rows[:, 0])).mean() < 1.5
    assert np.abs(places - np.polyval(np.polyfit(rows[:, 0], places, 1), rows[:, 0])).mean() < 0.6
    assert (sharp[:, :800].max(1) > 1.5).all()
    assert (np.abs(sharp[:, 800:] - 1.5) < 0.3).sum(1).mean() < 0.2
