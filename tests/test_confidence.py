from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import crispdepth
from crispdepth.metrics.accuracy import confident_abs_rel
from crispdepth.sharpedge.postprocess import confidence
from crispdepth.sharpedge.predictor import DecoderOutput
from crispdepth.training.module import TrainingModule
from crispdepth.training.run import open_data


def test_confidence_counts_the_surfaces_error_and_a_wrong_choice():
    flat = np.zeros((2, 2), np.float32)
    side, sky = np.full((8, 8), 30, np.float32), np.zeros((8, 8), bool)
    side[:, 4], sky[0] = 0, True
    found = confidence(DecoderOutput(flat, flat, flat + 0.4, side, -side, flat + np.log(0.1)), sky)
    np.testing.assert_allclose(found[3, 3:6], [0.5, 0.25, 0.5], rtol=1e-5)
    assert not found[0].any()


def test_doubt_trains_its_own_weights_alone_and_never_on_disparity(recipe, tmp_path):
    module, data = TrainingModule(recipe), open_data(recipe, tmp_path, lambda *_: None)
    batch = data.batches(recipe, recipe.trunk, torch.device("cpu")).draw(0)
    as_disparity = batch.targets._replace(has_shift=~batch.targets.has_shift)
    assert module(batch._replace(targets=as_disparity))["doubt"] == 0
    module(batch)["doubt"].backward()
    reached = {
        name.split(".")[1] for name, each in module.named_parameters() if each.grad is not None
    }
    assert reached == {"uncertainty_head"}


def test_the_metric_drops_a_fifth_of_the_scored_pixels():
    truth = np.array([np.nan] * 5 + [1] * 5)
    predicted = np.array([9] * 5 + [1.1, 1.1, 5, 1.1, 1.1])
    sure = np.array([0] * 5 + [0.9, 0.9, 0.2, 0.9, 0.9])
    assert confident_abs_rel(predicted, truth, sure) == pytest.approx(0.1)


def test_the_file_holds_it_and_is_never_taken_for_depth(
    cli, tiny_models, photo, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(photo).save("a.png")
    cli("predict", "a.png", "-o", "out", "--format", "confidence", "--model", tiny_models.relative)
    depth = crispdepth.load(tiny_models.relative).predict(photo)
    written = np.asarray(Image.open("out/a_confidence.png")) / 255
    np.testing.assert_allclose(written, depth.confidence, atol=0.0021)
    cli("refine", "a.png", "out/a_confidence.png", "-o", "x", fails="is a confidence picture")
    depth.save("a.exr")
    cli("refine", "a.png", "a.exr", "-o", "x", "--format", "png,confidence", fails="needs a conf")
    assert not Path("x").exists()
