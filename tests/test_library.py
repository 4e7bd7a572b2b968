"""crispdepth inside someone else's program, and on other machines."""

import multiprocessing
import os
import pickle
import platform
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

import crispdepth
from crispdepth import CrispdepthError
from crispdepth.data.manifest import write_manifest
from crispdepth.data.scenes.render import render_scene
from crispdepth.nn import hub
from crispdepth.runtime.torch_session import TorchSession
from crispdepth.training.run import train

FORKING = """
import multiprocessing, sys, numpy as np, crispdepth
model, photo = crispdepth.load(sys.argv[1], runtime=sys.argv[2]), np.load(sys.argv[3])
def depth(_):
    return model.predict(photo).values
for _ in range(40 if sys.argv[2] == "tuned" else 2):  # straight after the load or a prediction
    with multiprocessing.get_context("fork").Pool(1) as pool:
        theirs = pool.apply_async(depth, [0]).get(60)
    np.testing.assert_allclose(theirs, depth(0), rtol=1e-3)
if sys.argv[2] == "tuned":
    sys.modules["openvino.tools.ovc"] = type("Converter", (), {"convert_model": 7})
    assert sys.modules["openvino"].convert_model == 7
"""


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.parametrize("runtime", ["tuned", "torch"])
def test_a_forked_child_predicts_and_openvino_keeps_its_converter(
    tiny_models, photo, tmp_path, runtime
):
    crispdepth.load(tiny_models.relative, runtime=runtime)  # cached graphs load in the background
    np.save(tmp_path / "a.npy", photo)
    command = [sys.executable, "-c", FORKING, tiny_models.relative, runtime, tmp_path / "a.npy"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr


def test_a_model_is_pickled_with_its_settings(tiny_models, photo):
    model = crispdepth.load(tiny_models.relative, quality="fast").at_resolution(2)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict(photo).values, model.predict(photo).values)


def test_predict_batch_does_not_take_a_photos_rows_for_photos(tiny_models, photo):
    model = crispdepth.load(tiny_models.relative)
    for one in (photo, photo[..., 0]):
        with pytest.raises(CrispdepthError, match="use predict"):
            model.predict_batch(one)
    assert [each.values.shape for each in model.predict_batch(photo[None])] == [(80, 120)]


@pytest.mark.parametrize("error", [RuntimeError("MPS backend out of memory"), MemoryError()])
def test_running_out_of_memory_is_one_line(cli, scenes, tiny_models, tmp_path, monkeypatch, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(TorchSession, "__call__", fail)
    options = "-o", tmp_path, "--model", tiny_models.relative
    cli("predict", scenes.parent / "000000.png", *options, fails="out of memory")


def test_a_second_run_is_kept_out_of_a_folder(recipe, tmp_path):
    refused = []

    def intrude(stage, done, _):
        if (stage, done) == ("Training", 1):
            with pytest.raises(CrispdepthError, match="another command is working") as error:
                train(recipe, tmp_path)
            refused.append(error)

    train(replace(recipe, steps=1), tmp_path, report=intrude)
    assert len(refused) == 1


def test_the_hub_trunk_is_fetched_at_one_revision(tmp_path, monkeypatch):
    revisions = []

    def download(_, name, revision):
        revisions.append(revision)
        return tmp_path / name

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    hub.find_trunk(hub.HUB_TRUNK)
    assert [len(each) for each in revisions] == [40, 40]


def test_on_arm_one_line_says_why_nothing_renders(monkeypatch):
    monkeypatch.setitem(sys.modules, "embreex", None)
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    with pytest.raises(CrispdepthError, match="no wheel for ARM"):
        render_scene(0, (8, 8))


def test_text_is_utf8_where_the_system_would_use_cp1252(scenes, tiny_models):
    command = [
        sys.executable,
        "-m",
        "crispdepth",
        "evaluate",
        scenes,
        "--model",
        tiny_models.metric,
    ]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, capture_output=True, env=environment)
    assert "δ1 ↑" in done.stdout.decode(), done.stderr


def test_a_file_on_another_drive_is_named_by_its_whole_path(tmp_path, monkeypatch):
    def across_drives(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", across_drives)
        write_manifest(tmp_path / "m.csv", [{"image": tmp_path / "a.png"}])
    assert (tmp_path / "a.png").as_posix() in (tmp_path / "m.csv").read_text()


def test_best_gives_a_function_of_one_size_more_detail_and_no_seam():
    """The function sees 48×64 pixels, and gives each call its own scale and shift."""
    rng, (rows, columns) = np.random.default_rng(0), np.indices((480, 640))
    truth = 40 + rows / 4 + 30 * (np.sin(columns / 7) > 0) * (rows < 240)

    def function(pixels):
        small = cv2.resize(np.float32(pixels[..., 0]), (64, 48), interpolation=cv2.INTER_AREA)
        return small * rng.uniform(0.5, 2) + rng.uniform(0, 50)

    errors = {}
    for quality in ("balanced", "best"):
        model = crispdepth.wrap(function, "disparity", quality)
        values = model.predict(np.uint8(np.dstack([truth] * 3)), refiner="none").values
        fitted = np.polyval(np.polyfit(values.ravel(), truth.ravel(), 1), values)
        errors[quality] = np.abs(fitted - truth)[:240].mean()
        assert np.abs(np.diff(fitted[270:], axis=1)).max() < 0.2
    assert errors["best"] < 0.9 * errors["balanced"]
