import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image

import crispdepth
from crispdepth import CrispdepthError, Depth
from crispdepth.data.manifest import read_manifest, write_manifest
from crispdepth.io.threads import in_threads
from crispdepth.sharpedge.boundary import Surfaces
from crispdepth.sharpedge.design import Design
from crispdepth.sharpedge.losses import WEIGHTS, _aligner, _height_loss
from crispdepth.training import samples
from crispdepth.training.augmentation import random_augmentation
from crispdepth.training.module import TrainingModule
from crispdepth.training.recipe import Source, read_recipe
from crispdepth.training.run import open_data, train


def relabelled(scenes, folder, kind, change):
    rows = []
    for number, pair in enumerate(read_manifest(scenes)):
        np.save(path := folder / f"{kind}{number}.npy", change(pair.read()[1].values))
        rows.append({"image": pair.image, "depth": path, "kind": kind, "saliency": pair.saliency})
    write_manifest(folder / f"{kind}.csv", rows)
    return folder / f"{kind}.csv"


def batches_of(recipe, source):
    recipe = replace(recipe, data=(source,), batch=2, rendered=0)
    with tempfile.TemporaryDirectory() as folder:
        data = open_data(recipe, Path(folder), lambda *_: None)
    return data.batches(recipe, recipe.trunk, torch.device("cpu"))


def stirred(recipe):
    """With no weight at zero, where the heads start."""
    module = TrainingModule(recipe)
    for weight in module.parameters():
        if not weight.any():
            torch.nn.init.normal_(weight, std=0.01)
    return module


def test_training_learns_a_scene_in_metres(recipe, scenes, tmp_path):
    pair = read_manifest(scenes)[0]
    row = {"image": pair.image, "depth": pair.depth, "kind": "metric", "saliency": pair.saliency}
    write_manifest(tmp_path / "one.csv", [row])
    source = replace(recipe.data[0], manifest=tmp_path / "one.csv", views=1)
    train(
        replace(recipe, data=(source,), steps=40, checkpoint_every=40, learning_rate=0.004),
        tmp_path / "run",
    )
    photo, truth = pair.read()
    found = crispdepth.load(tmp_path / "run").predict(photo, truth.camera)
    assert found.kind == "metric"
    error, flat = (
        np.nanmedian(np.abs(np.log(each / truth.values)))
        for each in (found.values, np.nanmedian(truth.values))
    )
    assert error < 0.5 * flat


def test_an_interrupted_run_resumes_to_the_same_weights(recipe, tmp_path):
    def interrupt(stage, done, _):
        if (stage, done) == ("Training", 3):
            raise InterruptedError

    steps = []
    train(recipe, tmp_path / "whole")
    with pytest.raises(InterruptedError):
        train(recipe, tmp_path / "cut", report=interrupt)
    for _ in range(2):
        train(
            recipe,
            tmp_path / "cut",
            report=lambda stage, done, _: stage == "Training" and steps.append(done),
        )
    assert steps == [3, 4]
    for name in ("model.safetensors", "losses.csv"):
        assert (tmp_path / "cut" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    with pytest.raises(CrispdepthError, match="another seed"):
        train(replace(recipe, seed=1), tmp_path / "cut")


@pytest.mark.parametrize(
    ("kind", "change", "same"),
    [
        ("metric", lambda inverse: 3 / inverse, False),
        ("relative", lambda inverse: 3 / inverse, True),
        ("disparity", lambda inverse: 5 * inverse - 2, True),
    ],
)
def test_the_loss_ignores_only_what_a_kind_leaves_open(
    recipe, scenes, tmp_path, kind, change, same
):
    losses = []
    for name, label in (
        ("plain", (lambda a: a) if kind == "disparity" else np.reciprocal),
        ("changed", change),
    ):
        (tmp_path / name).mkdir()
        manifest = relabelled(
            scenes, tmp_path / name, kind, lambda depth, label=label: label(1 / depth)
        )
        batch = batches_of(recipe, Source(manifest, tokens=400)).draw(0)
        losses.append(stirred(recipe)(batch)["depth"].item())
    assert (losses[0] == pytest.approx(losses[1], rel=1e-3)) == same


@pytest.mark.parametrize(("scale", "shift", "fits"), [(1, 0, True), (7, 0, True), (1, 1, False)])
def test_inverse_depth_is_compared_after_a_scale_alone(recipe, tmp_path, scale, shift, fits):
    inverse = np.float32(0.05 + np.indices((320, 320))[0] // 16 / 20)
    Image.new("RGB", (320, 320)).save(tmp_path / "a.png")
    np.save(tmp_path / "a.npy", 1 / inverse)
    row = {"image": tmp_path / "a.png", "depth": tmp_path / "a.npy", "kind": "relative"}
    write_manifest(tmp_path / "a.csv", [row])
    source = Source(tmp_path / "a.csv", 1, True, metres=False, views=1, tokens=400, inverse=True)
    truth = batches_of(recipe, source).draw(0).targets
    predicted = -torch.tensor(scale * inverse[::16, ::16] + shift).log().expand(2, 1, -1, -1)
    error = (_aligner(predicted, truth)(predicted) - truth.coarse).abs().mean()
    assert error < 1e-4 if fits else error > 0.1


def test_a_restyled_view_has_other_colours_and_the_same_edges():
    photo = np.full((64, 64, 3), (150, 110, 90), np.uint8)
    photo[:, 31:] = 20, 40, 30
    for seed in range(10):
        source, rng = Source(Path(), exact=True, restyled=1), np.random.default_rng(seed)
        view = replace(random_augmentation(rng, photo.shape, source, 4), flip=False)
        styled = view.photo(photo)
        assert styled.dtype == np.uint8 and np.array_equal(styled, view.photo(photo))
        assert not np.array_equal(styled, replace(view, style=0).photo(photo))
        assert np.diff(styled.mean((0, 2))).argmin() == 30


@pytest.mark.parametrize("decoder", ["crf", "trap", "bins"])
def test_every_weight_gets_a_gradient(recipe, decoder):
    recipe = replace(recipe, design=Design(decoder), masking="random", class_token=True)
    module = stirred(recipe)
    terms = module(batches_of(recipe, recipe.data[0]).draw(0))
    assert terms.keys() == WEIGHTS.keys()
    names, weights = zip(*module.network.named_parameters(), strict=True)
    gradients = torch.autograd.grad(sum(terms.values()), weights)
    assert [
        name
        for name, each in zip(names, gradients, strict=True)
        if not each.any() and "bias" not in name
    ] == []


def test_masking_teaches_the_encoders_and_hides_what_it_asks_for(recipe):
    recipe = replace(recipe, masking="structured")
    module, batch = stirred(recipe), batches_of(recipe, recipe.data[0]).draw(1)
    truth = batch.targets
    assert 0 < truth.hidden.mean() < 0.9
    assert not truth.hidden[truth.saliency < 0.5].any()
    terms = module(batch)
    terms["masking"].backward()
    assert all(each.encoder.to_16.weight.grad.any() for each in module.network.branches)

    levels = [
        torch.ones(2, width, side, side)
        for width, side in zip(Design().widths, (5, 10, 20, 40), strict=True)
    ]
    rebuilt = [
        module.reconstructors[0](truth.log_depth + change, truth.known * (1 - truth.hidden), levels)
        for change in (0, truth.hidden, 1 - truth.hidden)
    ]
    assert torch.equal(rebuilt[0], rebuilt[1])
    assert not torch.equal(rebuilt[0], rebuilt[2])

    del module.reconstructors[:], module.weights["masking"]
    assert module(batch) == {name: terms[name] for name in module.weights}


def test_batches_drawn_ahead_in_threads_are_the_same(recipe, tmp_path):
    batches = batches_of(replace(recipe, cache=tmp_path), recipe.data[0])
    for number, batch in enumerate(list(in_threads(batches.draw, range(4)))):
        torch.testing.assert_close(batch, batches.draw(number), rtol=0, atol=0)


def test_soft_labels_teach_edges_only_if_they_are_dense_and_sharpened(recipe, scenes, tmp_path):
    def teaches(manifest, **settings):
        batch = batches_of(recipe, Source(manifest, tokens=400, **settings)).draw(0)
        return (batch.targets.height >= 0).any() and batch.targets.foreground_weight.any()

    lines = np.arange(96)[:, None] % 6 < 3
    sparse = relabelled(scenes, tmp_path, "metric", lambda depth: np.where(lines, depth, np.nan))
    assert teaches(scenes)
    assert not teaches(scenes, sharpen=False)
    assert not teaches(sparse)


@pytest.mark.parametrize("most", [1e6, 48 * 64])
def test_a_sharpened_label_has_the_photos_edge_and_its_own_holes(monkeypatch, most):
    monkeypatch.setattr(samples, "_MOST_PIXELS", most)
    columns = np.arange(128) * np.ones((96, 1))
    photo = np.where(columns[..., None] < 64, (200, 60, 30), (30, 90, 200)).astype(np.uint8)
    values = np.interp(columns, (62, 70), (2, 4))
    values[:8] = np.nan
    depth = Depth(values, "metric")
    found = samples.with_maps(depth, samples.sharpened(photo, depth, "cpu"))
    np.testing.assert_array_equal(found.valid, depth.valid)
    assert found.values[20:80, 63].mean() == pytest.approx(2, rel=0.1)
    assert found.values[20:80, 64].mean() == pytest.approx(4, rel=0.1)


def test_a_steps_height_is_judged_in_the_labels_own_units(recipe):
    """A false step costs in proportion to the spread that a disparity label is given."""
    module, batch = stirred(recipe), batches_of(recipe, recipe.data[0]).draw(0)
    truth = batch.targets._replace(has_shift=torch.ones_like(batch.targets.has_shift))
    truth = truth._replace(height=truth.height.clamp_max(0))
    low, high = (
        module(batch._replace(targets=truth._replace(coarse=truth.coarse * each)))["height"]
        for each in (0.01, 1)
    )
    assert low < 0.1 * high


def test_many_false_steps_cannot_outweigh_the_true_ones():
    """With one gap everywhere, the true steps pull it open and the false ones push it shut."""
    height = torch.zeros(1, 1, 128, 128)
    height[..., 60:76] = 1
    side = torch.randn(height.shape, generator=torch.Generator().manual_seed(0))
    near, gap = torch.zeros(1, 1, 32, 32), torch.tensor(0.01, requires_grad=True)

    def push(height):
        surfaces, truth = Surfaces(near, near + gap, side, side, side), Mock(height=height)
        loss = _height_loss(surfaces, side > -1, lambda each: each, truth)
        return torch.autograd.grad(loss, gap)[0]

    opening = -push(torch.where(height > 0, height, -1))
    assert opening > 0
    assert abs(push(height)) < 0.1 * opening


def test_metres_are_rescaled_to_one_lens(recipe, scenes, tmp_path):
    pair = read_manifest(scenes)[0]
    Depth(np.full((96, 96), 4.0), "metric").save(tmp_path / "wall.exr")
    row = {
        "image": pair.image,
        "depth": "wall.exr",
        "kind": "metric",
        "focal": 192,
        "saliency": pair.saliency,
    }
    write_manifest(tmp_path / "m.csv", [row])
    batches = batches_of(recipe, Source(tmp_path / "m.csv", tokens=400))
    assert batches.zoom == 2
    batches.zoom, pool = 1, batches.datasets[0]
    cropped = batches.samples.get(pool.pairs[0], pool.source, 1).labels["magnified"].item()
    assert cropped > 1
    metres = {
        round(each, 3)
        for number in range(6)
        for each in batches.draw(number).targets.coarse.exp().mean((1, 2, 3)).tolist()
    }
    assert metres == {2, round(2 / cropped, 3)}


def test_the_command_mixes_kinds_and_counts_empty_pairs(cli, scenes, tiny_models, tmp_path, caplog):
    for kind in ("relative", "disparity"):
        relabelled(scenes, tmp_path, kind, np.reciprocal if kind == "disparity" else np.copy)
    np.save(tmp_path / "relative0.npy", np.zeros((96, 96)))
    tables = "".join(
        f'[[data]]\nmanifest = "{kind}.csv"\ntokens = 400\n' for kind in ("relative", "disparity")
    )
    (tmp_path / "c.toml").write_text("batch = 3\nmax_depth = 50\n" + tables)
    options = "--config", tmp_path / "c.toml", "--steps", 2, "--from", tiny_models.relative
    cli("train", scenes, "-o", tmp_path / "run", *options)
    assert "skipped 1 of 3 pairs" in caplog.text
    assert crispdepth.load(tmp_path / "run").kind == "metric"
    assert "rendered scenes" in (tmp_path / "run" / "README.md").read_text()
    cli("train", scenes, "-o", tmp_path, *options, fails="holds other files")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("step = 3", "no setting step; try steps"),
        ('steps = "many"', "steps cannot be 'many'"),
        ("steps = 0", "steps is at least 1"),
        ('kind = "disparity"', "metric or relative"),
        ("[[data]]\nshare = 1", "with a manifest"),
        ('[[data]]\nmanifest = "a.csv"\ninverse = true', "set metres = false"),
        ('masking = "all"', "masking is one of none, structured, random"),
        ('[design]\ndecoder = "unet"', "decoder is one of hybrid, crf, trap, bins"),
        ("[loss]\nedges = 1", "no term edges"),
        ('[loss]\nsky = "no"', "weight of sky cannot be"),
        ("steps: 3", "c.toml"),
    ],
)
def test_a_bad_config_is_named(tmp_path, text, cause):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(CrispdepthError, match=cause):
        read_recipe(tmp_path / "c.toml")


@pytest.mark.parametrize("name", ["general", "indoor"])
def test_each_preset_has_its_recipe(name):
    recipe = read_recipe(Path(__file__).parents[1] / "recipes" / f"{name}.toml")
    model = crispdepth.load(name)
    assert (recipe.kind, recipe.tokens, recipe.max_depth) == (
        model.kind,
        model.config.tokens,
        model.config.max_depth,
    )


def test_without_the_class_token_depth_ignores_it_and_a_mirror_is_kept(recipe, tmp_path):
    train(replace(recipe, class_token=False, mirror=True), tmp_path)
    model = crispdepth.load(tmp_path)
    network = model.predictor.decoder.graph.network
    tokens, cls_token = model.predictor.trunk.graph(torch.zeros(1, 28, 28, 3)).values()
    coarse_maps = [network.coarse(tokens, each) for each in (cls_token, -cls_token)]
    assert coarse_maps[0].std() > 0
    assert torch.equal(*coarse_maps)
    assert model.config.mirror


def test_new_views_of_exact_depth_are_plain_crops(scenes):
    source, rng = Source(scenes, exact=True, views=0, tokens=600), np.random.default_rng(0)
    views = {random_augmentation(rng, (384, 400), source, 20) for _ in range(9)}
    assert len(views) == 9
    assert {view.box[2:] for view in views} == {(320, 320)}
