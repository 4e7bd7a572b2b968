"""Dense depth from a few known values."""

import numpy as np
import pytest
from completion import PATTERNS, interpolated
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import data

import crispdepth
from crispdepth.depth import Depth, read_depth
from crispdepth.evaluation.protocols import align
from crispdepth.metrics.accuracy import confident_abs_rel
from crispdepth.models.refining import left_out_error, to_metres


@pytest.fixture(scope="module")
def scene():
    """A test scene, so these are guards that choose nothing."""
    photo, _, disparity = data.stereo_motorcycle()
    return (
        photo,
        Depth(192.03 / (disparity + 31.086), "metric").values,
        crispdepth.load(runtime="tuned"),
    )


@pytest.mark.parametrize(
    ("name", "most"), [("50 points", 0.5), ("Scan lines", 0.55), ("Holes", 0.5)]
)
def test_it_beats_interpolation_and_keeps_what_is_known(scene, name, most):
    photo, truth, model = scene
    sparse = np.where(PATTERNS[name](truth, np.random.default_rng(0)), truth, np.nan)
    filled = crispdepth.refine(photo, Depth(sparse, "metric"), fill=True, model=model)
    unknown = np.isnan(sparse) & ~np.isnan(truth)
    ours, plain = (
        np.abs(values / truth - 1)[unknown].mean()
        for values in (filled.values, interpolated(sparse))
    )
    assert filled.valid.all()
    assert ours < most * plain
    assert np.mean(filled.values[~np.isnan(sparse)] == sparse[~np.isnan(sparse)]) > 0.97
    assert (
        confident_abs_rel(filled.values[unknown], truth[unknown], filled.confidence[unknown])
        < 0.8 * ours
    )


def test_points_are_passed_through_and_a_fifth_may_be_wrong(scene):
    photo, truth, model = scene
    rng, depth = np.random.default_rng(0), model.predict(photo)
    y, x = np.nonzero(PATTERNS["500 points"](truth, rng))
    metres, is_wrong = truth[y, x], rng.random(500) < 0.2
    clean, rough = (
        to_metres(depth, np.c_[x, y, values], photo=photo).values
        for values in (metres, metres * np.where(is_wrong, rng.choice([0.3, 0.6, 1.7, 3], 500), 1))
    )
    errors = [
        np.nanmean(np.abs(values / truth - 1))
        for values in (clean, rough, align(depth, truth, "scale-shift"))
    ]
    assert np.abs(clean[y, x] / metres - 1).mean() < 0.005
    assert errors[1] < 1.5 * errors[0] < 0.75 * errors[2]
    assert left_out_error(depth, np.c_[x, y, metres], photo) == pytest.approx(
        np.nanmedian(np.abs(clean / truth - 1)), rel=0.5
    )


def two_surfaces():
    truth = np.where(np.arange(120) < 70, 4 + np.arange(80)[:, None] / 40, 1.0)
    photo = np.uint8(np.dstack([255 / truth] * 3))
    return photo, truth, crispdepth.wrap(lambda _: 3 / truth + 1, "disparity")


@given(
    st.sampled_from(["metric", "disparity", "affine"]), st.sampled_from([1, 2]), st.integers(0, 99)
)
def test_every_kind_and_size_keeps_its_units(kind, factor, seed):
    photo, truth, model = two_surfaces()
    values = {"metric": truth, "disparity": 50 / truth - 20, "affine": 2 * truth - 7}[kind]
    small = values[factor // 2 :: factor, factor // 2 :: factor]
    sparse = np.where(np.random.default_rng(seed).random(small.shape) < 0.08, small, np.nan)
    filled = crispdepth.refine(photo, Depth(sparse, kind), fill=True, model=model)
    assert filled.kind == kind
    assert np.median(np.abs(filled.values - values)) < 0.01 * np.ptp(values)


def test_a_shadow_takes_the_far_surface_and_the_result_may_leave_the_range():
    photo, truth, model = two_surfaces()
    sparse = truth.copy()
    sparse[:, 50:70] = sparse[60:] = np.nan
    filled = crispdepth.refine(photo, Depth(sparse, "metric"), fill=True, model=model).values
    assert np.quantile(np.abs(filled / truth - 1), 0.98) < 0.01
    assert filled.max() > 1.05 * np.nanmax(sparse)


def test_the_command_fills_a_folder_with_the_chosen_model(cli, tmp_path, photo, tiny_models):
    sparse = np.zeros(photo.shape[:2], np.uint16)
    sparse[5::20, 5::20] = 2000
    for name, picture in (("photos/a.png", photo), ("lidar/a.png", sparse)):
        (tmp_path / name).parent.mkdir()
        Image.fromarray(picture).save(tmp_path / name)
    arguments = (
        "refine",
        tmp_path / "photos",
        tmp_path / "lidar",
        "-o",
        tmp_path,
        "--kind",
        "metric",
        "--scale",
        1000,
        "--model",
        tiny_models.relative,
    )
    cli(*arguments, fails="--fill")
    cli(*arguments, "--fill", "--format", "exr,confidence")
    filled, sure = (
        read_depth(tmp_path / "a.exr"),
        np.array(Image.open(tmp_path / "a_confidence.png")),
    )
    assert filled.valid.all()
    assert (filled.values[5::20, 5::20] == 2).all()
    assert sure[5, 5] == 255 > sure[15, 15]
