"""Model folders and runs of format version 1 stay whole."""

import csv
import json
import shutil
import zlib
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file
from transformers import Dinov2Config, Dinov2Model

import crispdepth
from crispdepth.nn.hub import HUB_TRUNK
from crispdepth.sharpedge.design import VERSION_1, Design
from crispdepth.sharpedge.network import SharpEdge
from crispdepth.training.run import train

DESIGN = {"decoder": "crf", "branches": 2, "fusion": "adaptive", "step_stage": True, "width": 1}
RELEASED_DEPTH = [
    [0.92888, 1.0582, 0.95371, 1.0652],
    [0.93493, 1.0847, 0.94168, 0.92596],
    [0.94832, 0.94229, 1.1124, 1.1247],
    [1.1072, 1.1335, 1.1196, 1.1479],
]
"""What version 0.1.0 predicts with `old_model`, at every 20th row and 30th column."""


def seeded(shapes, spread):
    """Weights that depend on their names alone."""
    return {
        name: np.random.default_rng(zlib.crc32(name.encode()))
        .normal(len(shape) == 1 and "bias" not in name, spread / np.prod(shape[1:]) ** 0.5, shape)
        .astype(np.float32)
        for name, shape in shapes.items()
    }


def write_old_model(folder, network):
    config = Dinov2Config(hidden_size=16, num_hidden_layers=4, num_attention_heads=1, image_size=70)
    Dinov2Model(config).save_pretrained(folder / "hub")
    file = folder / "hub" / "model.safetensors"
    trunk = seeded({name: each.shape for name, each in load_file(file).items()}, 0.3)
    save_file(trunk, file, {"format": "pt"})
    weights = seeded({name: each.shape for name, each in network.state_dict().items()}, 0.3)
    weights["steps.head.bias"][1::2] = -99  # no sky
    save_file(weights, folder / "model.safetensors")
    settings = {"kind": "relative", "trunk": str(folder / "hub"), "trunk_width": 16, "tokens": 24}
    (folder / "config.json").write_text(json.dumps({"crispdepth": 1, **settings, "design": DESIGN}))


@pytest.fixture(scope="module")
def old_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    write_old_model(folder, SharpEdge(16, None, Design(**VERSION_1)))
    return folder


def test_a_folder_gives_the_released_depth(old_model, photo):
    depth = crispdepth.load(old_model).predict(photo)
    np.testing.assert_allclose(depth.values[::20, ::30], RELEASED_DEPTH, rtol=1e-3)
    assert depth.normals is None


def test_a_folder_trained_from_one_holds_its_own_trunk(old_model, recipe, photo, tmp_path):
    shutil.copytree(old_model, tmp_path / "old")
    config = tmp_path / "old" / "config.json"
    config.write_text(
        json.dumps(json.loads(config.read_text()) | {"trunk": str(tmp_path / "old/hub")})
    )
    train(replace(recipe, start=str(tmp_path / "old"), steps=1), tmp_path / "new")
    shutil.rmtree(tmp_path / "old")
    assert crispdepth.load(tmp_path / "new").predict(photo).valid.all()
    shutil.rmtree(tmp_path / "new" / "trunk")
    with pytest.raises(crispdepth.CrispdepthError, match="lacks its trunk folder"):
        crispdepth.load(tmp_path / "new")


def test_a_run_resumes_with_its_own_network_though_the_preset_has_changed(
    old_model, recipe, tmp_path
):
    train(replace(recipe, start=str(old_model), steps=2), tmp_path)
    shutil.rmtree(tmp_path / "trunk")
    config, run = (
        json.loads((tmp_path / each).read_text()) for each in ("config.json", "run.json")
    )
    for table, names in (
        (config, "holds_trunk stage"),
        (run["data"][0], "turned subjects normals inverse restyled"),
    ):
        for name in names.split():
            del table[name]
    config |= {"crispdepth": 1, "design": DESIGN}
    run |= {"crispdepth": 1, "start": "general", "trunk": HUB_TRUNK}
    for name, content in (("config.json", config), ("run.json", run)):
        (tmp_path / name).write_text(json.dumps(content))
    before = torch.load(tmp_path / "checkpoint.ckpt")["state_dict"].keys()

    train(replace(recipe, start="general", trunk="shipped", steps=4), tmp_path)
    assert torch.load(tmp_path / "checkpoint.ckpt")["state_dict"].keys() == before
    with (tmp_path / "losses.csv").open() as file:
        assert [row["step"] for row in csv.DictReader(file)] == ["2", "4"]
    loaded = crispdepth.load(tmp_path).config
    assert (loaded.design, loaded.trunk) == (Design(**VERSION_1), str(old_model / "hub"))
    assert not loaded.holds_trunk
