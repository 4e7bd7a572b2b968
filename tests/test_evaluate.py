import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from crispdepth import Depth
from crispdepth.data.manifest import write_manifest
from crispdepth.evaluation.protocols import align, find_protocol

TRUTH = np.pad(np.ones((10, 20)), 15, constant_values=2) + np.linspace(0, 1, 50)
NAMES = ("a", "<img src=x onerror=1>")


@pytest.fixture
def manifest(tmp_path):
    for name in NAMES:
        Image.new("RGB", (50, 40)).save(tmp_path / f"{name}.jpg")
    np.save(tmp_path / "truth.npy", TRUTH)
    rows = [{"image": f"{name}.jpg", "depth": "truth.npy", "kind": "metric"} for name in NAMES]
    write_manifest(tmp_path / "m.csv", rows)
    return tmp_path / "m.csv"


@pytest.fixture
def score(cli, manifest, tmp_path):
    def score(depths, *options, ending=".exr", fails=None):
        for name, depth in zip(NAMES, depths, strict=False):
            depth.save(tmp_path / "found" / f"{name}{ending}")
        path = tmp_path / "out.json"
        run = cli(
            "evaluate",
            manifest,
            "--predictions",
            tmp_path / "found",
            "--json",
            path,
            *options,
            fails=fails,
        )
        return run if fails else (json.loads(path.read_text()), run.out)

    return score


@pytest.mark.parametrize(
    ("depth", "alignment", "error"),
    [
        (Depth(1.1 * TRUTH, "metric"), "none", 0.1),
        (Depth(7 * TRUTH, "relative"), "scale", 0),
        (Depth(3 / TRUTH - 2, "disparity"), "scale-shift", 0),
    ],
)
@pytest.mark.parametrize("ending", [".exr", "_depth.png"])
def test_each_kind_gets_the_least_fit_that_it_needs(score, depth, alignment, error, ending):
    result, table = score([depth] * 2, ending=ending)
    assert (result["protocol"], result["alignment"], result["images"]) == ("full", alignment, 2)
    assert result["metrics"]["abs_rel"] == pytest.approx(error, abs=1e-4)
    assert result["metrics"]["boundary_f1"] == pytest.approx(1)
    assert f"Alignment: {alignment}" in table
    assert "Protocol: full" in table


@pytest.mark.parametrize(
    ("kind", "alignment"), [("relative", "none"), ("disparity", "none"), ("disparity", "scale")]
)
def test_too_little_alignment_is_refused(score, kind, alignment):
    score([Depth(TRUTH, kind)] * 2, "--align", alignment, fails=f"--align {alignment}")


def test_untagged_files_need_their_kind(score):
    depths = [Depth(TRUTH, "metric")] * 2
    score(depths, ending=".npy", fails="--kind")
    result, _ = score(depths, "--kind", "metric", "--scale", 2, ending=".npy")
    assert result["metrics"]["abs_rel"] == pytest.approx(0.5)


def test_an_absent_or_turned_prediction_is_named(score):
    score([Depth(TRUTH, "metric")], fails="has no depth for <img")
    score([Depth(TRUTH.T, "metric")] * 2, fails="another shape")


def test_a_smaller_prediction_is_enlarged(score):
    result, _ = score([Depth(TRUTH.reshape(20, 2, 25, 2).mean((1, 3)), "metric")] * 2)
    assert 0 < result["metrics"]["abs_rel"] < 0.03


def test_holes_in_a_prediction_are_reported(score):
    result, table = score([Depth(np.where(np.arange(50) < 10, np.nan, TRUTH), "metric")] * 2)
    assert result["coverage"] == pytest.approx(0.8)
    assert "20.000%" in table


def test_the_report_is_worst_first_and_names_stay_text(score, tmp_path):
    score([Depth(TRUTH * factor, "metric") for factor in (1.1, 1.3)], "--report", tmp_path / "r")
    page = (tmp_path / "r" / "index.html").read_text(encoding="utf-8")
    assert "<img src=x" not in page
    assert page.index("<h3>&lt;img src=x") < page.index("<h3>a.jpg")
    assert page.count("data:image/") == 2 * 14


def test_only_an_earlier_result_is_replaced(cli, score, manifest, tmp_path):
    for _ in range(2):
        score([Depth(TRUTH, "metric")] * 2, "--report", tmp_path / "r")
    (tmp_path / "index.html").write_text("mine")
    command = "evaluate", manifest, "--predictions", tmp_path / "found"
    cli(*command, "--json", manifest, fails="is an input")
    cli(*command, "--json", tmp_path / "found" / "a.exr", fails="is an input")
    cli(*command, "--report", tmp_path, fails="did not write")


def test_a_model_scores_as_its_saved_predictions_do(cli, scenes, tiny_models, tmp_path):
    photos = sorted(scenes.parent.glob("??????.png"))
    cli("predict", *photos, "-o", tmp_path / "found", "--model", tiny_models.relative)
    results = []
    for option in (("--model", tiny_models.relative), ("--predictions", tmp_path / "found")):
        cli("evaluate", scenes, *option, "--json", tmp_path / "out.json")
        results.append(json.loads((tmp_path / "out.json").read_text())["metrics"]["abs_rel"])
    assert results[0] == pytest.approx(results[1], rel=1e-3)


@given(st.floats(0.01, 100), st.floats(-5, 5))
def test_a_fit_undoes_any_scale_and_shift(scale, shift):
    for name, depth in (
        ("median", Depth(scale * TRUTH, "relative")),
        ("scale-shift", Depth(scale * (1 / TRUTH + shift), "disparity")),
        ("scale-shift-depth", Depth(scale * (TRUTH + 5 + shift), "relative")),
    ):
        np.testing.assert_allclose(align(depth, TRUTH, name), TRUTH, rtol=1e-4)


def test_the_ecfnet_alignment_handicaps_perfect_disparity():
    truth = np.array([[1.0, 2, 4]])
    fitted = align(Depth([[5, 3, 2]], "disparity"), truth, "ecfnet")
    assert np.mean(np.abs(fitted / truth - 1)) == pytest.approx(0.214, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "shape", "box", "too_far"),
    [
        ("nyu-eigen", (480, 640), [45, 41, 470, 600], 10),
        ("kitti-garg", (375, 1242), [153, 44, 370, 1196], 80),
        ("kitti-eigen", (375, 1242), [124, 44, 341, 1196], 80),
    ],
)
def test_protocols_score_their_published_regions(name, shape, box, too_far):
    values = np.ones(shape)
    values[200, 200] = too_far
    scored = ~np.isnan(find_protocol(name).scored(Depth(values, "metric")))
    assert [*np.argwhere(scored).min(0), *np.argwhere(scored).max(0)] == box
    assert not scored[200, 200]
