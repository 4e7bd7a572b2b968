"""A run that travels: packed, trained for a time elsewhere, brought back and continued."""

import csv
import json
import shutil
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import crispdepth
from crispdepth.data.manifest import read_manifest
from crispdepth.io.pieces import split_folder
from crispdepth.training import fitting, progress
from crispdepth.training.module import TrainingModule
from crispdepth.training.recipe import read_recipe, write_recipe
from crispdepth.training.run import train


def test_there_and_back_with_nothing_but_the_pieces(
    cli, scenes, tiny_trunk, photo, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(scenes.parent, "home/scenes")
    shutil.copytree(tiny_trunk, "home/trunk")
    Path("home/run.toml").write_text(
        'start = "scratch"\ntrunk = "trunk"\ntuned_blocks = 4\nsteps = 2\nbatch = 1\ntokens = 24\n'
        'window = 20\n[[data]]\nmanifest = "scenes/scenes.csv"\nexact = true\nviews = 0\n'
    )
    cli("pack", "home/run.toml", "-o", "sent", "--piece-mb", 0.05)
    sizes = [each.stat().st_size for each in Path("sent").glob("piece.*")]
    assert len(sizes) > 1
    assert max(sizes) == 50_000
    shutil.rmtree("home")

    cli("unpack", "sent", "-o", "away")
    packed = read_manifest(read_recipe(Path("away/recipe.toml")).data[0].manifest)
    for copy, original in zip(packed, read_manifest(scenes), strict=True):
        (_, depth), (_, truth) = copy.read(), original.read()
        np.testing.assert_allclose(depth.values, truth.values, rtol=1.3e-4)
        np.testing.assert_array_equal(depth.normals, truth.normals)
        assert depth.camera == truth.camera
    cli("train", "--config", "away/recipe.toml", "-o", "away/run")
    cli("pack", "away/run", "-o", "returned", "--piece-mb", 1)
    wanted = crispdepth.load("away/run").predict(photo).values
    shutil.rmtree("away")

    cli("unpack", "returned", "-o", "weights")
    assert not Path("weights/checkpoint.ckpt").exists()
    np.testing.assert_array_equal(crispdepth.load("weights").predict(photo).values, wanted)
    cli("train", scenes, "--from", "weights", "--steps", 1, "-o", "more")
    assert json.loads(Path("more/config.json").read_text())["stage"] == 1


def test_lost_and_damaged_pieces_are_named_and_nothing_is_replaced(cli, tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "noise").write_bytes(np.random.default_rng(0).bytes(3500))
    assert split_folder(tmp_path / "a", tmp_path / "pieces", 1000) == 4
    cli("unpack", tmp_path / "pieces", "-o", tmp_path / "a", fails="holds other files")
    (tmp_path / "pieces" / "piece.0001").unlink()
    (tmp_path / "pieces" / "piece.0003").write_bytes(bytes(1000))
    cli("unpack", tmp_path / "pieces", "-o", tmp_path / "b", fails="piece.0001, piece.0003")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a", "pieces"]


@pytest.mark.parametrize("name", ["general", "paper"])
def test_a_written_recipe_reads_back(name, tmp_path):
    recipe = read_recipe(Path(__file__).parents[1] / "recipes" / f"{name}.toml")
    write_recipe(tmp_path / "a.toml", recipe)
    assert read_recipe(tmp_path / "a.toml") == recipe


def test_a_run_of_so_many_minutes_ends_on_time_at_a_low_rate(recipe, tmp_path, monkeypatch):
    """Each step takes 20 s on this clock."""
    ticks, now, shares, forward = count(20, 20), [0], [], TrainingModule.forward

    def timed(*given):
        now[0] = next(ticks)
        return forward(*given)

    def noted(*given):
        shares.append(progress.rate_share(*given))
        return shares[-1]

    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    monkeypatch.setattr(TrainingModule, "forward", timed)
    monkeypatch.setattr(fitting, "rate_share", noted)
    for _ in range(2):  # the second finds the time used up
        train(replace(recipe, minutes=3, checkpoint_every=100), tmp_path)
    with (tmp_path / "losses.csv").open() as file:
        assert [row["step"] for row in csv.DictReader(file)] == ["8"]
    assert len(shares) == 8
    assert max(shares) == 1
    assert shares[-1] == pytest.approx(1 / 4.8)
