"""ECFNet: its parts, its shipped weights, and training it for another model."""

import os

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import crispdepth
from crispdepth import CrispdepthError, read_depth
from crispdepth.models.specs import edge_detector
from crispdepth.refiners.ecfnet import STAGES, examples
from crispdepth.refiners.ecfnet.edges import SOURCES, edge_mask, find_edges
from crispdepth.refiners.ecfnet.losses import edge_guided_pairs, ilnr, midas, ranking, warp
from crispdepth.refiners.ecfnet.pipeline import guided_filter, trimmed_moments
from crispdepth.training.ecfnet import train_ecfnet


def soft_brightness(pixels):
    """A model whose blur is a fixed number of pixels, so finer at a higher resolution."""
    return 1 + cv2.GaussianBlur(pixels.mean(2), (0, 0), 3) / 100


@pytest.fixture
def photos(tmp_path, photo, monkeypatch):
    monkeypatch.setattr(examples, "_PIXELS", 1)
    (tmp_path / "photos").mkdir()
    for name, pixels in (("a.jpg", photo), ("b.PNG", photo[::-1])):
        Image.fromarray(pixels).save(tmp_path / "photos" / name)
    return tmp_path / "photos"


def test_hybrid_edges_keep_the_outline_and_drop_the_grain():
    grain = np.random.default_rng(0).integers(-12, 13, (90, 90, 1))
    picture = (np.where(np.arange(90)[:, None] < 40, (210, 60, 60), (60, 60, 60)) + grain).astype(
        np.uint8
    )
    hybrid, learned, sobel = (find_edges(edge_detector("cpu"), picture, each) for each in SOURCES)
    assert (hybrid[:, 39:41, 0] > 0.6).all()
    assert hybrid[:, 39:41, 2].mean() < 0.4, "the edge is red"
    assert hybrid[:, 50:].mean() < 0.7 * sobel[:, 50:].mean()
    assert (hybrid[..., 0] > 0.5).sum() < (learned[..., 0] > 0.5).sum()
    assert edge_mask(edge_detector("cpu"), picture)[:, 39:41].all()


def test_patches_leave_no_seam():
    assert np.ptp(find_edges(edge_detector("cpu"), np.full((90, 90, 3), 99, np.uint8))) == 0


def test_the_guided_filter_is_the_mean_of_local_lines_and_follows_a_faint_guide():
    guide, source = np.random.default_rng(0).random((2, 48, 48), np.float32)
    windows = [np.s_[y - 4 : y + 5, x - 4 : x + 5] for y in range(16, 25) for x in range(26, 35)]
    lines = [np.polyfit(guide[box].ravel(), source[box].ravel(), 1) for box in windows]
    expected = np.polyval(np.mean(lines, 0), guide[20, 30])
    assert guided_filter(guide, source)[20, 30] == pytest.approx(expected, abs=1e-5)
    np.testing.assert_allclose(
        guided_filter(1 + source.astype(float) * 1e-3, source), source, atol=1e-3
    )


def test_trimmed_moments_leave_out_a_tenth_at_each_end():
    mean, deviation = trimmed_moments(np.array([-9.0, *range(1, 10), 30]))
    assert (mean, deviation) == pytest.approx((5, np.arange(1, 10).std()))


def test_the_losses():
    maps = torch.rand(2, 1, 32, 32, generator=torch.Generator().manual_seed(0))
    assert float(ilnr(maps + 1, maps)) == pytest.approx(1.01, abs=1e-4)
    assert midas(3 * maps + 2, maps) < 1e-4 < 0.1 < midas(maps.flip(3), maps)
    pairs, truth = torch.tensor([[[0, 1], [1, 2]]]), torch.tensor([[[[1.0, 0, 0]]]])
    guess = torch.tensor([[[[2.5, 0.5, 0]]]])
    assert float(ranking(guess, truth, pairs)) == pytest.approx((np.log1p(np.exp(-2)) + 0.25) / 2)
    flow = torch.tensor([2.0, 0])[None, :, None, None].expand(2, 2, 32, 32)
    torch.testing.assert_close(warp(maps, flow)[..., :-2], maps[..., 2:])


def test_one_pair_in_three_crosses_the_edge():
    gradient = torch.zeros(1, 2, 80, 80)
    gradient[0, 1, :, 40] = 1
    pairs = edge_guided_pairs(gradient, torch.Generator().manual_seed(0))[0].chunk(2, 1)[0]
    crosses = (pairs[0] % 80 < 40) & (pairs[1] % 80 > 40)
    assert float(crosses.float().mean()) == pytest.approx(1 / 3, abs=0.01)


@pytest.mark.parametrize("kind", ["metric", "relative", "disparity"])
def test_the_result_keeps_the_models_kind_and_scale(photo, kind):
    seen = []
    model = crispdepth.wrap(
        lambda pixels: seen.append(pixels) or 40 * soft_brightness(pixels), kind
    )
    found = model.predict(photo, refiner="ecfnet")
    original, edges, highlighted = (each.astype(int) for each in seen)
    assert (original == photo).all()
    assert edges.shape == highlighted.shape == (112, 168, 3)
    plain, strength = cv2.resize(photo, (168, 112), interpolation=cv2.INTER_CUBIC), edges.max(2)
    assert np.abs(highlighted - plain)[strength < 20].mean() < 1
    assert highlighted[strength > 200].mean() < 0.75 * plain[strength > 200].mean()
    assert found.kind == kind
    assert (
        1e-4 < np.abs(found.values / model.predict(photo, refiner="none").values - 1).mean() < 0.05
    )


@settings(max_examples=8)
@given(st.integers(1, 70), st.integers(1, 70))
def test_a_flat_map_of_any_size_stays_flat(rows, columns):
    picture = np.random.default_rng(0).integers(256, size=(rows, columns, 3), dtype=np.uint8)
    model = crispdepth.wrap(lambda pixels: np.zeros(pixels.shape[:2]), "disparity")
    assert (model.predict(picture, refiner="ecfnet").values == np.zeros((rows, columns))).all()


def test_holes_stay(photo):
    def known(pixels):
        return np.indices(pixels.shape[:2]).sum(0) > 30

    model = crispdepth.wrap(lambda pixels: soft_brightness(pixels) * known(pixels), "metric")
    assert (model.predict(photo, refiner="ecfnet").valid == known(photo)).all()


def test_every_stage_is_saved_and_is_no_photo_on_a_rerun(cli, tiny_models, photos):
    options = "--model", tiny_models.relative, "--format", "exr", "--stages"
    cli("predict", photos, "-o", photos, *options, fails="only ECFNet")
    for _ in range(2):
        cli("predict", photos, "-o", photos, *options, "--refiner", "ecfnet")
    assert len(os.listdir(photos)) == 2 * (2 + len(STAGES))
    assert Image.open(photos / "a_stage1_edges.png").size == (120, 80)


def test_training_for_a_model_gives_a_folder_that_loads(cli, tiny_models, photos, tmp_path):
    run, base = tmp_path / "run", tiny_models.metric
    cli("train", photos, "-o", run, "--refiner", "ecfnet", "--from", base, "--steps", 3)
    cli("predict", photos / "a.jpg", "-o", tmp_path / "a.exr", "--model", run)
    found, model = read_depth(tmp_path / "a.exr"), crispdepth.load(base)
    assert found.kind == "metric"
    assert (found.values == model.predict(photos / "a.jpg", refiner=run).values).all()
    for other in ("none", "ecfnet"):
        assert (found.values != model.predict(photos / "a.jpg", refiner=other).values).any()
    cli(
        "train",
        photos,
        "-o",
        run,
        "--refiner",
        "ecfnet",
        "--from",
        tiny_models.relative,
        fails="another model",
    )
    cli("train", photos, "-o", tmp_path / "other", fails="--refiner ecfnet")
    cli(
        "predict",
        photos,
        "-o",
        tmp_path / "out",
        "--model",
        base,
        "--refiner",
        base,
        fails="is no refiner",
    )


def test_training_for_a_function_lowers_the_loss(photos, tmp_path):
    model, losses = crispdepth.wrap(soft_brightness, "disparity"), []
    for steps in (1, 20, 21):
        train_ecfnet(model, photos, tmp_path / "run", steps)
    losses = np.loadtxt(tmp_path / "run" / "losses.csv", delimiter=",", skiprows=1)
    assert losses[:, 0].tolist() == [1, 20, 21]
    assert losses[-1, 1] < losses[0, 1]
    with pytest.raises(CrispdepthError, match="trained for a function"):
        crispdepth.load(tmp_path / "run")
