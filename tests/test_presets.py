"""The shipped weights on photos and scenes that they were not trained on."""

import numpy as np
import pytest
import torch
from skimage import data

import crispdepth
from crispdepth.data.scenes.render import render_scene
from crispdepth.evaluation.protocols import align
from crispdepth.metrics.accuracy import confident_abs_rel, standard_errors
from crispdepth.metrics.boundary import boundary_f1, flying_pixels
from crispdepth.models.folder import load_weights
from crispdepth.models.presets import WEIGHTS
from crispdepth.nn.trunk import Trunk
from crispdepth.sharpedge.heads import SaliencyPredictor


@pytest.fixture(scope="module")
def general():
    return crispdepth.load(runtime="tuned")


@pytest.mark.parametrize("name", ["general", "indoor"])
def test_new_rooms_are_accurate_and_sharp(name):
    model, scores = crispdepth.load(name, runtime="tuned", force=True), []
    for seed in range(3):
        frame = render_scene([77, seed], scene_type="room")
        truth, depth = frame.depth.values, model.predict(frame.photo)
        fitted = align(depth, truth, "scale-shift")
        scores.append(
            (
                standard_errors(fitted, truth)["abs_rel"],
                boundary_f1(fitted, truth, slack=1),
                flying_pixels(fitted).mean(),
                confident_abs_rel(fitted, truth, depth.confidence),
            )
        )
    abs_rel, f1, flying, confident = np.mean(scores, 0)
    assert abs_rel < 0.1
    assert confident < 0.95 * abs_rel
    assert f1 > 0.35
    assert flying < {"general": 0.005, "indoor": 0.006}[name]  # the truth has 0.002


@pytest.mark.parametrize("name", ["general", "indoor"])
def test_the_tuned_runtime_matches_float32_and_leaves_no_terraces(name):
    photo = render_scene([77, 0], scene_type="room").photo
    tuned, plain = (
        crispdepth.load(name, runtime=each, force=True).predict(photo).values
        for each in ("tuned", "torch")
    )
    assert np.abs(tuned / plain - 1).mean() < 0.01
    assert np.mean(np.diff(tuned, axis=0) == 0) < 0.02


def test_the_mirrored_look_makes_indoor_agree_with_its_mirror_image():
    model, photo = (
        crispdepth.load("indoor", force=True),
        render_scene([77, 0], scene_type="room").photo,
    )

    def disagreement():
        plain, mirrored = (model.predict(each).values for each in (photo, photo[:, ::-1]))
        return np.median(np.abs(np.log(plain / mirrored[:, ::-1])))

    both = disagreement()
    model.options = model.options._replace(mirror=False)
    assert both < 0.5 * disagreement()


def test_a_person_stands_before_a_field_under_a_far_flat_sky(general):
    depth = general.predict(data.camera())
    coat, field, sky = (
        depth.values[box] for box in (np.s_[250:400, 30:90], np.s_[250:280, 400:500], np.s_[:60])
    )
    assert depth.kind == "relative"
    assert coat.max() < 1.3 * coat.min()
    assert 1.3 * coat.max() < field.min()
    assert depth.sky[:60].all()
    assert sky.min() == sky.max() > depth.values[~depth.sky].max()


def test_a_close_up_has_no_sky(general):
    assert not general.predict(data.coffee()).sky.any()


@pytest.mark.parametrize("shape", [(1, 1), (37, 1001), (300, 1800)])
@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (120, 170, 240)])
def test_blank_photos_get_finite_positive_depth(general, shape, colour):
    values = general.predict(np.full((*shape, 3), colour, np.uint8)).values
    assert values.shape == shape
    assert (values > 0).all()


def test_a_step_stays_one_pixel_wide_in_a_large_photo(general):
    depth = general.predict(data.camera().repeat(4, 0).repeat(4, 1)).values
    jumps = np.diff(np.log(depth[1400:1700, 300:900]), axis=1)
    assert np.median(jumps.max(1)) > 0.1


def test_the_saliency_predictor_finds_the_person():
    predictor = SaliencyPredictor().eval()
    load_weights(predictor, WEIGHTS / "saliency")
    with torch.no_grad():
        tokens, _ = Trunk().encode(np.dstack([data.camera()] * 3), (24, 24))
        found = predictor(tokens.cpu()).sigmoid()[0, 0]
    assert found[35:60, 8:18].min() > 0.5 > found[:8].max()
