import csv
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from crispdepth import Depth
from crispdepth.curation.assessing import LoadedPair, shared_offset
from crispdepth.curation.evidence import at_working_size, evidence
from crispdepth.curation.run import Settings, curate
from crispdepth.data.manifest import read_manifest, write_manifest
from crispdepth.data.pair import moved
from crispdepth.data.scenes.render import render_scene
from crispdepth.io.photo import read_mask
from crispdepth.sharpedge.sacf import consistency

PATCH = np.s_[200:330, 60:260]


@pytest.fixture(scope="module")
def frames():
    return [render_scene([7, seed], scene_type="room") for seed in range(6)]


def write_set(folder, photos, depths):
    rows = []
    for at, (photo, depth) in enumerate(zip(photos, depths, strict=True)):
        Image.fromarray(photo).save(folder / f"{at}.png", compress_level=1)
        np.save(folder / f"{at}.npy", depth)
        rows.append({"image": f"{at}.png", "depth": f"{at}.npy", "kind": "metric"})
    write_manifest(folder / "m.csv", rows)
    return folder / "m.csv"


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def faulty(frames, tmp_path_factory):
    """One scene: sound, with each fault, and with no depth."""
    folder, depth = tmp_path_factory.mktemp("faulty"), frames[0].depth.values
    patched = depth.copy()
    patched[PATCH] *= 2
    blurred = cv2.GaussianBlur(depth, (0, 0), 9)
    depths = depth, moved(depth, (14, -6)), frames[1].depth.values, blurred, patched, 0 * depth
    return write_set(folder, [frames[0].photo] * 6, depths)


def test_each_fault_is_dropped_with_its_reason_and_no_input_changes(cli, faulty, tmp_path):
    before = {each: each.read_bytes() for each in faulty.parent.iterdir()}
    said = cli("curate", faulty, "-o", tmp_path).out
    rows = table(tmp_path / "scores.csv")
    assert [(each["image"], each["keep"]) for each in rows] == [
        (f"{at}.png", "10"[at > 0]) for at in range(6)
    ]
    reasons = "14 px left and 6 px down", "another view", "blurred", "parts of", "no valid depth"
    assert [cause in row["reason"] for cause, row in zip(reasons, rows[1:], strict=True)] == [
        True
    ] * 5
    assert "Kept 1 of 6" in said
    assert [pair.depth.resolve() for pair in read_manifest(tmp_path / "kept.csv")] == [
        faulty.with_name("0.npy")
    ]
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("Dropped: ") == 4
    assert {each: each.read_bytes() for each in faulty.parent.iterdir()} == before


def test_a_share_can_be_kept_and_a_wrong_patch_masked(faulty, tmp_path):
    curate(faulty, tmp_path, Settings(keep=1, masks=True))
    pairs = read_manifest(tmp_path / "kept.csv")
    assert len(pairs) == 5
    assert pairs[0].read()[1].valid.mean() > 0.97
    trusted = read_mask(pairs[4].mask)
    assert trusted[PATCH].mean() < 0.2
    assert trusted[:, 300:].mean() > 0.95


def test_the_depth_aware_saliency_depends_on_the_depth(faulty, tmp_path):
    curate(faulty, tmp_path, Settings("sacf"))
    sound, _, foreign = table(tmp_path / "scores.csv")[:3]
    assert float(sound["s_measure"]) > 0.8 > float(foreign["s_measure"])
    assert (sound["keep"], foreign["keep"]) == ("1", "0")


def test_the_users_own_saliency_maps_decide_and_empty_ones_do_not(frames, faulty, tmp_path):
    for name, box in (
        ("left", np.s_[99:299, :200]),
        ("right", np.s_[99:299, 300:]),
        ("none", np.s_[:0]),
    ):
        mask = np.zeros((384, 512), bool)
        mask[box] = True
        Image.fromarray(mask).save(tmp_path / f"{name}.png")
    sound, _, foreign = read_manifest(faulty)[:3]
    cases = (foreign, "left", "left"), (sound, "left", "right"), (foreign, "none", "none")
    rows = [
        {**pair.files, "kind": "metric", "saliency": f"{rgb}.png", "depth_saliency": f"{depth}.png"}
        for pair, rgb, depth in cases
    ]
    write_manifest(tmp_path / "m.csv", rows)
    curate(tmp_path / "m.csv", tmp_path / "out", Settings("sacf"))
    assert [each["keep"] for each in table(tmp_path / "out" / "scores.csv")] == ["1", "0", "0"]
    assert np.isnan(consistency(np.zeros((4, 4)), np.zeros((4, 4))))


def test_a_constant_offset_is_found_and_corrected(frames, tmp_path):
    depths = [moved(each.depth.values, (-11, 5)) for each in frames]
    outcome = curate(write_set(tmp_path, [each.photo for each in frames], depths), tmp_path / "out")
    assert (outcome.offset.move, outcome.offset.is_shared) == ((11, -5), True)
    for pair, frame in zip(read_manifest(tmp_path / "out" / "kept.csv"), frames, strict=True):
        np.testing.assert_array_equal(
            pair.read()[1].values[5:-5, 11:], frame.depth.values[5:-5, 11:]
        )


def test_an_offset_that_few_pairs_have_is_not_applied_to_the_rest(frames):
    depths = [
        Depth(moved(each.depth.values, (12 * (at < 2), 0)), "metric")
        for at, each in enumerate(frames)
    ]
    opened = [
        LoadedPair(None, (384, 512), at_working_size(each.photo, depth))
        for each, depth in zip(frames, depths, strict=True)
    ]
    assert not shared_offset(opened).is_shared


@given(
    st.integers(1, 60),
    st.integers(1, 60),
    st.floats(0, 1),
    st.sampled_from(["metric", "disparity"]),
)
def test_the_evidence_is_finite_for_any_size_and_holes(rows, columns, holes, kind):
    rng = np.random.default_rng(rows)
    values = np.where(
        rng.random((rows, columns)) < holes,
        np.nan,
        1 + rng.integers(2) * rng.random((rows, columns)),
    )
    values[0, 0] = 1
    working = at_working_size(
        rng.integers(256, size=(rows, columns, 3), dtype=np.uint8), Depth(values, kind)
    )
    assert all(
        np.isfinite(each).all() for each in evidence(working, np.zeros(working.grid, np.float32))
    )


def test_names_stay_text_and_other_columns_are_kept(cli, faulty, tmp_path):
    name = "=<img src=x>.png"
    shutil.copy(faulty.with_name("0.png"), tmp_path / name)
    shutil.copy(faulty.with_name("0.npy"), tmp_path / "-d.npy")
    text = f"Scans\n\nimage;depth;kind;Site;focal;tilt\n{name};-d.npy;metric;@SUM(A1);518,9;-2.5\n"
    (tmp_path / "m.csv").write_text(text)
    cli("curate", tmp_path / "m.csv", "-o", tmp_path)
    assert table(tmp_path / "scores.csv")[0]["image"] == f"./{name}"
    (kept,) = table(tmp_path / "kept.csv")
    assert list(kept.values()) == [f"./{name}", "./-d.npy", "metric", "'@SUM(A1)", "518.9", "-2.5"]
    assert "<img src=x>" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    cli("curate", tmp_path / "kept.csv", "-o", tmp_path, fails="is an input")


@pytest.mark.parametrize("name", ["scores.csv", "kept.csv", "report.html"])
def test_a_users_file_is_not_overwritten(cli, faulty, tmp_path, name):
    (tmp_path / name).write_text("mine")
    cli("curate", faulty, "-o", tmp_path, fails="would be overwritten")
    assert (tmp_path / name).read_text() == "mine"


def test_a_bad_option_is_named(cli, faulty, tmp_path):
    cli("curate", faulty, "-o", tmp_path, "--keep", 67, fails="--keep is above 0 and at most 1")
    cli("curate", faulty, "-o", tmp_path, "--score", "best", fails="judge or sacf")


def test_a_killed_run_goes_on_where_it_stopped(faulty, tmp_path):
    scored = []

    def watch(stage, done, _):
        if stage == "Scoring":
            scored.append(done)
            if len(scored) == 4:
                raise InterruptedError

    with pytest.raises(InterruptedError):
        curate(faulty, tmp_path, report=watch)
    with (tmp_path / ".journal").open("a") as file:
        file.write('{"score": 0.9')
    curate(faulty, tmp_path, report=watch)
    assert scored == [1, 2, 3, 4, 5, 6]
    assert [row["keep"] for row in table(tmp_path / "scores.csv")] == list("100000")
