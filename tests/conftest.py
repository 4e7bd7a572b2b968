import signal
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import settings
from skimage import data

from crispdepth.cli.main import main
from crispdepth.data.scenes.folder import write_scenes
from crispdepth.models.config import ModelConfig
from crispdepth.models.folder import write_model
from crispdepth.sharpedge.network import SharpEdge
from crispdepth.training.recipe import Recipe, Source

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _plain_runtime(tmp_path_factory):
    """Compiling each test's model would take long, so the tuned runtime has to be asked for."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CRISPDEPTH_RUNTIME", "torch")
        patch.setenv("CRISPDEPTH_CACHE", str(tmp_path_factory.mktemp("graphs")))
        yield


@pytest.fixture(scope="session")
def photo():
    return np.ascontiguousarray(data.coffee()[::5, ::5])


@pytest.fixture(scope="session")
def tiny_trunk(tmp_path_factory):
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("trunk")
    config = Dinov2Config(hidden_size=16, num_hidden_layers=4, num_attention_heads=1, image_size=70)
    Dinov2Model(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_network():
    """Random weights throughout: the heads start at zero, which would make every depth flat."""
    torch.manual_seed(0)
    network = SharpEdge(16)
    for weight in network.parameters():
        if not weight.any():
            torch.nn.init.normal_(weight, std=0.01)
    network.boundary_head.head.bias.data[1::2] = -9  # no sky
    return network


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory, tiny_trunk, tiny_network):
    folders = {kind: tmp_path_factory.mktemp(kind) for kind in ("relative", "metric")}
    for kind, folder in folders.items():
        zoom = 1.0 if kind == "metric" else None
        write_model(folder, ModelConfig(kind, tiny_trunk, 16, 24, zoom), tiny_network)
    return SimpleNamespace(**folders)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"), 3, seed=5, size=(96, 96))


@pytest.fixture(scope="session")
def recipe(scenes, tiny_trunk, tmp_path_factory):
    """A run of a few seconds."""
    return Recipe(
        (Source(scenes, exact=True, tokens=400),),
        "scratch",
        tiny_trunk,
        tokens=400,
        steps=4,
        batch=1,
        checkpoint_every=2,
        cache=tmp_path_factory.mktemp("cache"),
    )


@pytest.fixture
def cli(monkeypatch, capfd):
    """Run the program in this process. `fails` also checks for a one-line error."""

    def run(*arguments, fails=None):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["crispdepth", *map(str, arguments)])
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capfd.readouterr()
        if fails is None:
            assert stopped.value.code == 0, err
        else:
            assert stopped.value.code == 1
            errors = [line for line in err.splitlines() if not line.startswith("Wrote ")]
            assert len(errors) == 1, err
            assert fails in errors[0]
        return SimpleNamespace(out=out, err=err)

    return run
