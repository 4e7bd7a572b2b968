"""The tuned runtime, its cache, and half precision."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
import torch
from PIL import Image

import crispdepth
from crispdepth import CrispdepthError
from crispdepth.io.cache import DiskCache, digest
from crispdepth.nn.layers import Head, conv
from crispdepth.runtime.backend import Backend
from crispdepth.runtime.openvino_session import OpenVinoSession, graph_cache
from crispdepth.runtime.spec import GraphSpec
from crispdepth.runtime.torch_session import Graph, TorchSession

MAPS = np.random.default_rng(0).random((4, 16, 5, 7), np.float32)


class Small(Graph):
    INPUTS: ClassVar = {"maps": "n.hw"}

    def __init__(self, gain=1.0):
        super().__init__()
        torch.manual_seed(0)
        self.gain, self.layer, self.head = gain, conv(16, 32), Head(32, 1)
        torch.nn.init.normal_(self.head.weight, std=0.003)
        torch.nn.init.constant_(self.head.bias, 100)

    def forward(self, maps):
        return {"depth": self.head(self.layer(maps * self.gain))}

    def example(self):
        return (torch.zeros(2, 16, 3, 3),)


def in_torch(graph, maps=MAPS):
    return TorchSession(graph, "cpu")(maps=maps)["depth"]


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """Opens the graph, checks its result, and says whether it had to be built."""
    monkeypatch.setenv("CRISPDEPTH_CACHE", str(tmp_path / "cache"))
    (tmp_path / "weights").write_text("1")

    def open_graph():
        gain, built = float((tmp_path / "weights").read_text()), []
        run = OpenVinoSession(
            GraphSpec("small", (tmp_path / "weights",), lambda: built.append(1) or Small(gain))
        )
        np.testing.assert_allclose(run(maps=MAPS)["depth"], in_torch(Small(gain)), atol=0.002)
        return bool(built)

    return open_graph


def test_a_graph_is_built_once_and_again_when_its_weights_change(opened, tmp_path):
    assert [opened(), opened()] == [True, False]
    (tmp_path / "weights").write_text("2")
    assert [opened(), opened()] == [True, False]


@pytest.mark.parametrize(
    "damage",
    [lambda old: b"", lambda old: old[:-9], lambda old: old[:-999] + b"\xff" * 99 + old[-900:]],
)
def test_a_damaged_cache_rebuilds_itself(opened, damage):
    opened()
    (path,) = graph_cache().folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [opened(), opened()] == [True, False]


def test_a_cache_that_cannot_be_written_is_done_without(opened, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert [opened(), opened()] == [True, True]


def test_the_cache_drops_what_was_used_longest_ago_and_nothing_of_the_users(tmp_path):
    cache, names = DiskCache(tmp_path, 250), [f"{digest(name)}.graph" for name in "abc"]
    (tmp_path / "mine.graph").write_bytes(bytes(999))
    for age, name in enumerate(names[:2]):
        cache.write(name, memoryview(bytes(100)))
        os.utime(tmp_path / name, (age, age))
    cache.read(names[0])
    cache.write(names[2], memoryview(bytes(100)))
    assert set(os.listdir(tmp_path)) == {names[0], names[2], "mine.graph"}


def test_half_precision_that_overflows_gives_way_to_float32():
    plain, large = TorchSession(Small(), "cpu", True), TorchSession(Small(1e6), "cpu", True)
    assert 0 < np.abs(plain(maps=MAPS)["depth"] - in_torch(Small())).max() < 0.001
    np.testing.assert_array_equal(large(maps=MAPS)["depth"], in_torch(Small(1e6)))
    assert plain.is_half


def test_a_batch_that_does_not_fit_is_split():
    class Cramped(Small):
        room = 1

        def forward(self, maps):
            if len(maps) > self.room:
                raise torch.OutOfMemoryError
            return super().forward(maps)

    run = TorchSession(Cramped(), "cpu", False)
    np.testing.assert_allclose(run(maps=MAPS[:3])["depth"], in_torch(Small(), MAPS[:3]), atol=0.001)
    run.graph.room = 0
    with pytest.raises(CrispdepthError, match="out of memory"):
        run(maps=MAPS)


def test_batches_give_what_single_photos_do(cli, tmp_path, tiny_models, photo, monkeypatch):
    photos = [photo, photo[::-1], photo[:, :50], photo[:, ::-1]]
    for at, each in enumerate(photos):
        Image.fromarray(each).save(tmp_path / f"{at}.png")
    (tmp_path / "0a.png").write_text("broken")
    model = crispdepth.load(tiny_models.relative)
    monkeypatch.setattr(Backend, "batch", 4)
    options = "--model", tiny_models.relative, "--format", "npy"
    cli("predict", tmp_path, "-o", tmp_path / "out", *options, fails="0a.png")
    for at, each in enumerate(model.predict_batch(photos)):
        alone = model.predict(photos[at]).values
        assert np.abs(each.values / alone - 1).mean() < 1e-4
        assert np.abs(np.load(tmp_path / f"out/{at}.npy") / alone - 1).mean() < 1e-4


def test_two_cold_starts_agree_and_a_warm_one_needs_no_torch_or_network(
    tmp_path, tiny_models, photo
):
    folder = shutil.copytree(tiny_models.relative, tmp_path / "model")
    Image.fromarray(photo).save(tmp_path / "a.png")
    home = {"HOME": str(tmp_path / "home"), "CRISPDEPTH_CACHE": str(tmp_path / "cache"), "CI": ""}

    def start(name, *banned):
        code = (
            f"import os, sys; sys.modules.update(dict.fromkeys({banned}));"
            "sys.addaudithook(lambda event, _:"
            " event.startswith(('socket.c', 'socket.get', 'os.fork')) and os._exit(9));"
            "from crispdepth.cli.main import main; main()"
        )
        options = [
            "-o",
            tmp_path / name,
            "--model",
            folder,
            "--runtime",
            "tuned",
            "--device",
            "cpu",
        ]
        command = [sys.executable, "-c", code, "predict", tmp_path / "a.png", *options]
        return subprocess.Popen(command, env=os.environ | home)

    assert [each.wait() for each in [start("a.npy"), start("b.npy")]] == [0, 0]
    assert start("c.npy", "torch", "transformers", "openvino_telemetry").wait() == 0
    assert len({Path(tmp_path, f"{name}.npy").read_bytes() for name in "abc"}) == 1
    assert not (tmp_path / "home" / "intel").exists()  # where telemetry keeps its identifier
