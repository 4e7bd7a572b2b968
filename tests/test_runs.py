"""What a run keeps, survives and refuses."""

import csv
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import crispdepth
from crispdepth import CrispdepthError
from crispdepth.data.manifest import read_manifest, write_manifest
from crispdepth.io.cache import DiskCache, digest
from crispdepth.nn.trunk import Trunk
from crispdepth.sharpedge.design import Design
from crispdepth.training import run
from crispdepth.training.datasets import held_out
from crispdepth.training.module import TrainingModule
from crispdepth.training.recipe import read_recipe
from crispdepth.training.run import open_data, train


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def losses(folder):
    with (folder / "losses.csv").open() as file:
        return [{name: float(cell) for name, cell in row.items()} for row in csv.DictReader(file)]


@given(st.integers(1, 100_000), st.floats(0, 0.5))
def test_the_held_out_rows_are_distinct_and_in_range(count, share):
    held = held_out(count, share).tolist()
    assert len(set(held)) == len(held) == min(int(share * count), 48)
    assert all(0 <= each < count for each in held)


def test_held_out_pairs_never_train_even_from_a_second_table(recipe, tmp_path):
    twice = replace(recipe, data=recipe.data * 2, validation=0.4)
    pools = open_data(twice, tmp_path, lambda *_: None).datasets
    rng = np.random.default_rng(0)
    drawn = {pool.pick(0, rng).pair.image for pool in pools for _ in range(30)}
    assert len(drawn) == 2
    assert pools[0].held[0].pair.image not in drawn


def test_the_best_model_is_kept_and_logged(recipe, tmp_path, monkeypatch):
    errors, saved, validate = [0.3, 0.1, 0.2], [], run.validate
    monkeypatch.setattr(
        run, "validate", lambda *given: validate(*given)._replace(error=errors.pop(0))
    )

    def watch(stage, done, _):
        if (stage, done) == ("Training", 3) and not saved:
            saved.append(weights(tmp_path))
            raise InterruptedError

    recipe = replace(recipe, validation=0.4, steps=3, checkpoint_every=1)
    with pytest.raises(InterruptedError):
        train(recipe, tmp_path, report=watch)
    train(recipe, tmp_path)
    assert not errors
    assert weights(tmp_path) == saved[0]
    card = (tmp_path / "README.md").read_text()
    stated = float(card.partition("step 2: AbsRel ")[2].split()[0])
    assert stated == pytest.approx(losses(tmp_path)[1]["abs_rel"], abs=0.001)
    logs = EventAccumulator(str(tmp_path / "logs")).Reload()
    assert [each.step for each in logs.Scalars("validation/abs_rel")] == [1, 2, 3]
    assert "loss/depth" in logs.Tags()["scalars"]
    assert logs.Images("validation/0")[0].width == 3 * 320

    errors.append(0)
    (tmp_path / "README.md").write_text("Mine. " + card)
    train(replace(recipe, steps=4), tmp_path)
    assert weights(tmp_path) != saved[0]
    assert (tmp_path / "README.md").read_text() == "Mine. " + card


def test_a_finished_run_takes_new_settings_and_restores_lost_weights(recipe, tmp_path):
    train(recipe, tmp_path)
    trained = weights(tmp_path)
    train(replace(recipe, mirror=True), tmp_path)
    assert crispdepth.load(tmp_path).config.mirror
    (tmp_path / "model.safetensors").unlink()
    train(recipe, tmp_path)
    assert weights(tmp_path) == trained


@pytest.mark.parametrize("spoiled", ["loss", "gradient"])
def test_a_run_that_diverges_keeps_its_last_good_checkpoint(recipe, tmp_path, monkeypatch, spoiled):
    train(recipe, tmp_path / "whole")
    forward, calls = TrainingModule.forward, []

    def spoil(self, batch):
        terms = forward(self, batch)
        calls.append(None)
        if len(calls) == 4:
            terms["sky"] = terms["sky"] * np.nan if spoiled == "loss" else (0 * terms["sky"]).sqrt()
        return terms

    monkeypatch.setattr(TrainingModule, "forward", spoil)
    with pytest.raises(CrispdepthError, match="not finite at step 4"):
        train(recipe, tmp_path / "cut")
    assert crispdepth.load(tmp_path / "cut").predict(np.zeros((9, 9, 3), np.uint8)).valid.all()
    train(recipe, tmp_path / "cut")
    assert weights(tmp_path / "cut") == weights(tmp_path / "whole")


def test_the_store_drops_what_was_used_longest_ago_and_nothing_of_the_users(tmp_path):
    store, names = DiskCache(tmp_path, 11_000), [f"{digest(at)}.labels" for at in range(30)]
    (tmp_path / "mine.labels").write_bytes(bytes(50_000))
    for at, name in enumerate(names):
        store.put(name, {"values": np.full(1000, at, np.uint8)})
        os.utime(tmp_path / name, (at, at))
        assert store.get(names[0]) is not None
        assert sum(each.stat().st_size for each in tmp_path.iterdir()) <= 61_000
    assert [store.get(name) is not None for name in names[1:]] == [False] * 20 + [True] * 9
    (tmp_path / names[0]).write_bytes(b"cut off")
    assert store.fetch(names[0], lambda: {"values": np.ones(1)})["values"] == 1


def test_a_small_cache_changes_no_weight(recipe, tmp_path):
    train(recipe, tmp_path / "roomy")
    train(replace(recipe, cache=None, cache_gb=0.002), tmp_path / "tight")
    assert weights(tmp_path / "tight") == weights(tmp_path / "roomy")
    assert 0 < sum(each.stat().st_size for each in (tmp_path / "tight" / "cache").iterdir()) <= 2e6


def test_every_faulty_row_is_named_before_anything_is_written(cli, scenes, tiny_models, tmp_path):
    pair = read_manifest(scenes)[0]
    np.save(tmp_path / "codes.npy", np.ones((96, 96), np.uint16))
    np.save(tmp_path / "narrow.npy", np.ones((96, 50), np.float32))
    (tmp_path / "cut.png").write_bytes(pair.image.read_bytes()[:2000])
    changes = [
        {},
        {"depth": "codes.npy"},
        {"depth": "gone.npy"},
        {"image": "cut.png"},
        {"depth": "narrow.npy"},
    ]
    write_manifest(
        tmp_path / "m.csv", [{**pair.files, "kind": "metric", **each} for each in changes]
    )
    options = "-o", tmp_path / "run", "--from", tiny_models.relative
    faults = cli("train", tmp_path / "m.csv", *options, fails="row 3").err.split("; row")
    causes = "need a scale column", "does not exist", "cut.png: cannot be read", "is 50×96"
    assert [cause in fault for cause, fault in zip(causes, faults, strict=True)] == [True] * 4
    assert not (tmp_path / "run").exists()


def test_tuned_blocks_are_saved_and_the_rest_stay_frozen(recipe, tiny_trunk, tmp_path):
    train(replace(recipe, tuned_blocks=1, trunk_rate=1, steps=3), tmp_path / "a")
    train(replace(recipe, start=str(tmp_path / "a"), steps=1), tmp_path / "b")
    first, second = (
        crispdepth.load(tmp_path / each).predictor.trunk.graph.network.state_dict() for each in "ab"
    )
    changed = {
        name
        for name, each in Trunk(tiny_trunk).state_dict().items()
        if not torch.equal(each.half(), first[name].half())
    }
    assert {name.split(".")[3] for name in changed} == {"3"}
    name = "vit.encoder.layer.3.mlp.fc1.weight"
    assert not torch.equal(first[name].half(), Trunk(tiny_trunk).state_dict()[name].half())
    torch.testing.assert_close(first, second)


def test_the_papers_recipe_trains_two_swins_and_needs_no_trunk_after(recipe, photo, tmp_path):
    from transformers import SwinConfig, SwinForImageClassification

    swin = SwinForImageClassification(
        SwinConfig(embed_dim=8, depths=[1, 1, 2, 1], num_heads=[1] * 4)
    )
    swin.save_pretrained(tmp_path / "swin")
    paper = read_recipe(Path(__file__).parents[1] / "recipes" / "paper.toml")
    small = {"steps": 2, "batch": 1, "tokens": 400, "design": replace(paper.design, width=1)}
    train(replace(paper, data=recipe.data, trunk=str(tmp_path / "swin"), **small), tmp_path / "run")
    (tmp_path / "swin" / "config.json").unlink()
    model = crispdepth.load(tmp_path / "run")
    assert 0 < model.predict(photo).values.min() < model.predict(photo).values.max() < 10
    name = "embeddings.patch_embeddings.projection.weight"
    start = swin.swin.get_parameter(name)
    first, second = (
        each.encoder.swin.net.swin.get_parameter(name)
        for each in model.predictor.decoder.graph.network.branches
    )
    assert not torch.equal(first, second)
    torch.testing.assert_close(first, start, atol=1e-3, rtol=0)
    assert not any("rebuild" in each for each in load_file(tmp_path / "run" / "model.safetensors"))


@pytest.mark.parametrize("design", [Design("trap", branches=1), Design("bins", fusion="product")])
def test_another_design_is_stored_and_predicts_at_any_size(recipe, photo, tmp_path, design):
    train(replace(recipe, design=design, steps=2), tmp_path)
    model = crispdepth.load(tmp_path)
    assert model.config.design == design
    for picture in (photo, photo[:7]):
        assert model.predict(picture).valid.all()


def test_two_processes_train_as_one_does(recipe, scenes, tiny_models, tmp_path):
    source = f"manifest = {json.dumps(str(scenes))}\nexact = true\ntokens = 400\n"
    (tmp_path / "c.toml").write_text(
        f"batch = 4\ncheckpoint_every = 1\nvalidation = 0.4\n[[data]]\n{source}"
    )
    options = "--config", tmp_path / "c.toml", "--steps", "3", "--from", tiny_models.relative
    launcher = (
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
    )
    command = [sys.executable, *launcher, "-m", "crispdepth", "train", *options, "--device", "cpu"]
    done = subprocess.run(
        [*command, "-o", tmp_path / "two"], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Wrote the model") == 1
    one = replace(read_recipe(tmp_path / "c.toml"), start=str(tiny_models.relative), steps=3)
    train(one, tmp_path / "one", "cpu")
    for single, shared in zip(losses(tmp_path / "one"), losses(tmp_path / "two"), strict=True):
        assert shared == pytest.approx(single, rel=0.02, abs=0.002)
    start, *ends = (
        load_file(each / "model.safetensors")["saliency.encoder.to_16.weight"].float().flatten()
        for each in (tiny_models.relative, tmp_path / "one", tmp_path / "two")
    )
    assert torch.cosine_similarity(*(each - start for each in ends), dim=0) > 0.95
    train(replace(one, steps=4), tmp_path / "two", "cpu")
    assert len(losses(tmp_path / "two")) == 4


def test_another_design_takes_over_the_weights_that_fit(recipe, tiny_models):
    start = replace(recipe, start=str(tiny_models.relative))
    old, new = (
        TrainingModule(replace(start, design=each)).network for each in (None, Design("crf"))
    )
    assert torch.equal(new.saliency.encoder.to_16.weight, old.saliency.encoder.to_16.weight)
    assert len(new.saliency.decoder.stages) == 4
