"""The exported file, in plain ONNX Runtime."""

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

import crispdepth
from crispdepth import export
from crispdepth.export import onnxruntime
from crispdepth.models.config import ModelConfig
from crispdepth.models.folder import build_network, write_model
from crispdepth.nn.grid import grid_for, token_grid
from crispdepth.nn.ops import ARRAYS
from crispdepth.nn.traced_ops import TRACED
from crispdepth.sharpedge.design import Design

SWIN = {"embed_dim": 8, "depths": [2, 1, 1, 2], "num_heads": [1, 1, 1, 1], "window_size": 7}


@given(st.integers(1, 9000), st.integers(1, 9000), st.sampled_from([24, 426, 768, 1064]))
def test_the_file_chooses_the_same_grid(height, width, tokens):
    found = grid_for(torch.tensor([height, width]).double(), tokens)
    assert tuple(found.tolist()) == token_grid(height, width, tokens)


@given(st.integers(1, 80), st.integers(1, 120))
def test_its_area_means_are_opencvs(photo, rows, columns):
    found = TRACED.resize(
        torch.tensor(photo).permute(2, 0, 1)[None].float(), torch.tensor([rows, columns]), "area"
    )
    wanted = cv2.resize(np.float32(photo), (columns, rows), interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(found[0].permute(1, 2, 0), wanted, atol=0.2)


@given(st.integers(0, 999))
def test_its_patches_are_opencvs(seed):
    values = np.random.default_rng(seed).random((60, 80), np.float32)
    mask = cv2.blur(values, (7, 7)) > 0.5
    means = TRACED.patch_means(*(torch.tensor(maps)[None, None] for maps in (values, mask)))
    expected = ARRAYS.patch_means(values, mask)
    np.testing.assert_allclose(means[0, 0][mask], expected[mask], atol=1e-4)


def test_general_runs_at_any_size_with_its_sky(cli, tmp_path):
    cli("export", "-o", tmp_path / "model.onnx")
    session = onnxruntime().InferenceSession(tmp_path / "model.onnx")
    assert session.get_modelmeta().custom_metadata_map == {"kind": "relative"}
    assert [each.shape for each in session.get_inputs()] == [["N", "H", "W", 3]]
    model = crispdepth.load()
    for size in ((31, 47), (1500, 1300)):
        photo = cv2.resize(np.dstack([data.camera()] * 3), size)
        (found,) = session.run(["depth"], {"image": photo[None]})
        wanted = model.predict(photo)
        assert found.dtype == np.float32
        assert np.abs(np.log(found[0] / wanted.values)).mean() < 0.003
    assert wanted.sky.any()


@pytest.mark.parametrize(("decoder", "swin"), [("trap", None), ("bins", None), ("crf", SWIN)])
def test_every_design_exports_and_runs_tuned(cli, tmp_path, tiny_trunk, photo, decoder, swin):
    torch.manual_seed(0)
    design = Design(decoder, branches=1, step_stage=decoder != "trap")
    config = ModelConfig(
        "metric", tiny_trunk, 192 if swin else 16, 48, 1.0, 10.0, True, design, swin
    )
    network = build_network(config)
    for name, weight in network.named_parameters():
        if not weight.any() and "boundary_head.head" not in name:
            torch.nn.init.normal_(weight, std=0.01)
    write_model(tmp_path, config, network)
    cli("export", "--model", tmp_path, "-o", tmp_path / "model.onnx", "--quality", "fast")
    tuned, plain = (
        crispdepth.load(tmp_path, runtime=each).predict(photo) for each in ("tuned", "torch")
    )
    assert np.median(np.abs(tuned.values / plain.values - 1)) < 0.01


def test_snap_keeps_holes_and_units(cli, tmp_path, photo):
    cli("export", "--model", "snap", "--kind", "disparity", "-o", tmp_path / "snap.onnx")
    coarse = cv2.resize(
        np.where(photo[..., 0] > 150, np.float32(40), -3), (30, 20), interpolation=cv2.INTER_AREA
    )
    coarse[5:8, 5:9] = np.nan
    session = onnxruntime().InferenceSession(tmp_path / "snap.onnx")
    (found,) = session.run(["depth"], {"image": photo[None], "coarse": coarse[None]})
    wanted = crispdepth.refine(photo, crispdepth.Depth(coarse, "disparity")).values
    np.testing.assert_array_equal(np.isnan(found[0]), np.isnan(wanted))
    assert np.nanmean(np.abs(found[0] - wanted)) < 0.2


def test_a_file_that_differs_is_not_written(cli, tmp_path, tiny_models, monkeypatch):
    forward = export.WholeModel.forward
    monkeypatch.setattr(
        export.WholeModel, "forward", lambda *given: {"depth": forward(*given)["depth"] * 1.02}
    )
    monkeypatch.setattr(export, "_TRIALS", [(1, 40, 60)])
    cli(
        "export",
        "--model",
        tiny_models.relative,
        "-o",
        tmp_path / "a.onnx",
        fails="differs by 2.0%",
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-o a.pt", "ends in .onnx"),
        ("-o theirs.onnx", "did not write"),
        ("-o a.onnx --quality best", "fast or balanced"),
        ("-o a.onnx --model some/hub-name", "only presets"),
    ],
)
def test_what_cannot_be_exported_is_refused(cli, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "theirs.onnx").write_text("another model")
    cli("export", *options.split(), fails=cause)


def test_metric_is_exported_for_the_zoom_that_it_states(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_TRIALS", [(2, 240, 320)])
    cli("export", "--model", "metric", "--quality", "fast", "-o", tmp_path / "model.onnx")
    session = onnxruntime().InferenceSession(tmp_path / "model.onnx")
    assert session.get_modelmeta().custom_metadata_map == {"kind": "metric", "zoom": "1.0"}
