"""Each shipped weight, held close to its real score, and the graphs that run them without torch.

The scene is Middlebury's Motorcycle, which is a test scene: these are guards, and choose nothing.
"""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from skimage import data

import crispdepth
from crispdepth.camera import Camera
from crispdepth.curation.assessing import Assessor, load_pair
from crispdepth.data.pair import Pair
from crispdepth.depth import Depth
from crispdepth.effects.outline import soft_outline
from crispdepth.evaluation.protocols import align
from crispdepth.metrics.accuracy import standard_errors
from crispdepth.metrics.boundary import boundary_f1, step_pixels
from crispdepth.metrics.surfaces import surface_errors
from crispdepth.models.specs import GRAPHS, edge_detector, find_subject, shipped_specs
from crispdepth.nn.grid import fill_holes
from crispdepth.refiners.ecfnet.edges import find_edges
from crispdepth.runtime.openvino_session import OpenVinoSession
from crispdepth.runtime.torch_session import TorchSession

FOCAL, BASELINE, OFFSET = 994.978, 0.193001, 31.086


@pytest.fixture(scope="module")
def scene():
    photo, _, disparity = data.stereo_motorcycle()
    depth = Depth(FOCAL * BASELINE / (disparity + OFFSET), "metric", Camera(FOCAL))
    return SimpleNamespace(photo=photo, depth=depth, truth=depth.values, camera=depth.camera)


@pytest.fixture(scope="module")
def general():
    return crispdepth.load(runtime="tuned")


def scores(depth, truth):
    fitted = align(depth, truth, "scale-shift")
    return standard_errors(fitted, truth)["abs_rel"], boundary_f1(fitted, truth)


def test_general_and_its_trunk(scene, general):
    depth = general.predict(scene.photo)
    assert scores(depth, scene.truth) == pytest.approx((0.0387, 0.296), rel=0.08)
    fitted = align(depth, scene.truth, "scale-shift")
    errors = surface_errors(fitted, scene.truth, scene.camera, depth.normals)
    assert errors["predicted_normal_error"] == pytest.approx(14.1, rel=0.08)


def test_indoor_and_its_metres(scene):
    depth = crispdepth.load("indoor", runtime="tuned", force=True).predict(
        scene.photo, scene.camera
    )
    assert scores(depth, scene.truth) == pytest.approx((0.0395, 0.237), rel=0.08)
    assert np.nanmedian(depth.values / scene.truth) == pytest.approx(1.31, rel=0.04)


def test_metric_and_its_lens(scene):
    depth = crispdepth.load("metric", runtime="tuned").predict(scene.photo)
    assert depth.camera.fx == pytest.approx(639, rel=0.04)
    scale = np.nanmedian(depth.values / scene.truth) * FOCAL / depth.camera.fx
    assert scale == pytest.approx(1.46, rel=0.04)


def test_completion(scene, general):
    is_kept = np.random.default_rng(0).random(scene.truth.shape) < 500 / scene.truth.size
    filled = crispdepth.refine(scene.photo, scene.depth.without(~is_kept), True, model=general)
    assert standard_errors(filled.values, scene.truth)["abs_rel"] == pytest.approx(0.0166, rel=0.06)


def test_matting():
    """The astronaut's hair, from a mask that is 4 px too wide."""
    photo = np.ascontiguousarray(data.astronaut()[:128, 130:322])
    truth = cv2.medianBlur(np.uint8(photo[..., 2] < 130), 9)
    truth[70:, 45:140] = 1
    wide = cv2.dilate(truth, np.ones((9, 9), np.uint8)) > 0
    errors = [
        np.abs(alpha - np.float32(truth))[:70].mean() for alpha in (soft_outline(photo, wide), wide)
    ]
    assert errors[0] / errors[1] == pytest.approx(0.237, rel=0.15)


def test_snap(scene):
    small = cv2.resize(fill_holes(scene.truth), (93, 62), interpolation=cv2.INTER_AREA)
    sharp = crispdepth.refine(scene.photo, Depth(small, "metric"), runtime="tuned")
    assert scores(sharp, scene.truth) == pytest.approx((0.00714, 0.395), rel=0.05)


def test_outline(scene, general):
    """At half the resolution, the outlines are upsampled to the photo's size."""
    depth = general.at_resolution(0.55).predict(scene.photo)
    assert scores(depth, scene.truth)[1] == pytest.approx(0.2325, rel=0.06)


def test_saliency(scene):
    subject = cv2.resize(find_subject(scene.photo), scene.truth.shape[::-1])
    assert subject[200:330, 280:480].mean() > 0.9
    assert subject[:60].mean() + subject[460:].mean() < 0.1


def test_the_edge_detector(scene):
    strength = find_edges(edge_detector("cpu"), scene.photo, "learned")[..., 0]
    on_edges = step_pixels(fill_holes(scene.truth))
    assert (strength[on_edges].mean(), strength[~on_edges].mean()) == pytest.approx(
        (0.616, 0.290), rel=0.04
    )


def test_ecfnet(scene):
    model = crispdepth.load(quality="fast", runtime="tuned")
    plain, fused = (model.predict(scene.photo, refiner=name) for name in ("none", "ecfnet"))
    assert scores(fused, scene.truth)[0] < 1.02 * scores(plain, scene.truth)[0]
    assert np.abs(fused.values / plain.values - 1).mean() == pytest.approx(0.0159, rel=0.2)


def test_the_curator(scene, tmp_path):
    Image.fromarray(scene.photo).save(tmp_path / "photo.png")
    assess, measures = Assessor(torch.device("cpu"), 0.8), []
    for values in (scene.truth, scene.truth[:, ::-1]):
        np.save(tmp_path / "depth.npy", values)
        pair = Pair(tmp_path / "photo.png", tmp_path / "depth.npy", "metric")
        measures.append(assess(load_pair(pair)).measures)
    assert (measures[0]["s_measure"], measures[0]["sacf"]) == pytest.approx((0.796, 0.19), abs=0.1)
    assert measures[0]["s_measure"] - measures[1]["s_measure"] > 0.1 > 10 * measures[1]["sacf"]
    assert measures[0]["judge"] > 0.9 > 0.1 > measures[1]["judge"]


@pytest.mark.parametrize("spec", shipped_specs(), ids=lambda spec: spec.onnx.name)
def test_a_shipped_graph_holds_no_weights_and_is_not_stale(spec):
    """If this fails, run recipes/graphs.py."""
    assert not onnx.load(spec.onnx).graph.initializer
    assert spec.onnx.stat().st_size < 250_000
    graph, rng = spec.built(), np.random.default_rng(0)
    inputs = {
        name: rng.integers(256, size=example.shape, dtype=np.uint8)
        if example.dtype == torch.uint8
        else example.numpy() + np.float32(0.3) * rng.standard_normal(example.shape, np.float32)
        for name, example in zip(graph.INPUTS, graph.example(), strict=True)
    }
    expected = TorchSession(graph, "cpu")(**inputs)
    shipped = OpenVinoSession(replace(spec, precision="float32", build=None))(**inputs)
    assert shipped.keys() == expected.keys()
    for name, values in expected.items():
        assert np.abs(shipped[name] - values).mean() < 2e-4 * np.abs(values).mean(), name


def test_no_other_graph_ships():
    assert set(GRAPHS.iterdir()) == {spec.onnx for spec in shipped_specs()}
