import sys
import threading

import cv2
import numpy as np
import OpenEXR
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from crispdepth import Camera, CrispdepthError, Depth, read_depth
from crispdepth.cli.console import note
from crispdepth.depth import KINDS
from crispdepth.errors import silenced
from crispdepth.io.atomic import atomic

RAMP = np.linspace(1, 4, 12, dtype=np.float32).reshape(3, 4)
maps = arrays(
    np.float32,
    array_shapes(min_dims=2, max_dims=2, max_side=7),
    elements=st.floats(0.5, 50, width=32) | st.just(np.nan),
)


@given(maps, st.sampled_from(KINDS), st.sampled_from(["exr", "tiff", "npy", "pfm"]))
def test_float_formats_are_exact(tmp_path_factory, values, kind, suffix):
    path = tmp_path_factory.mktemp("é ü") / f"a.{suffix}"
    Depth(values, kind).save(path)
    back = read_depth(path, kind if suffix in ("npy", "pfm") else None)
    assert back.kind == kind
    np.testing.assert_array_equal(back.values, values)


@given(maps, st.sampled_from(KINDS))
def test_png_keeps_kind_range_holes_and_camera(tmp_path_factory, values, kind):
    path = tmp_path_factory.mktemp("png") / "a.png"
    Depth(values, kind, Camera(500, source="exif")).save(path)
    back = read_depth(path)
    assert (back.kind, back.camera) == (kind, Camera(500, source="exif"))
    np.testing.assert_allclose(back.values, values, rtol=1e-3)


def test_other_programs_see_what_they_expect(tmp_path):
    depth = Depth(np.where(RAMP[1, 1] == RAMP, np.nan, RAMP), "metric")
    for name in ("a.png", "a_mm.png", "a_controlnet.png", "a.pfm", "a.exr"):
        depth.save(tmp_path / name)
    png, mm, control, pfm = (
        cv2.imread(str(tmp_path / name), cv2.IMREAD_UNCHANGED)
        for name in ("a.png", "a_mm.png", "a_controlnet.png", "a.pfm")
    )
    assert (png[0, 0], png[1, 1], png[-1, -1]) == (65535, 0, 1)
    assert (mm[0, 0], mm[1, 1], mm[-1, -1]) == (1000, 0, 4000)
    assert (control[0, 0].tolist(), control[-1, -1].tolist()) == ([255] * 3, [0] * 3)
    np.testing.assert_array_equal(pfm, depth.values)
    assert list(OpenEXR.File(str(tmp_path / "a.exr")).channels()) == ["Z"]
    np.testing.assert_allclose(read_depth(tmp_path / "a_mm.png").values, depth.values, atol=5e-4)


@pytest.mark.parametrize(("order", "scale"), [("<", "-0.0039"), (">", "2.0")])
def test_a_pfm_scale_gives_only_the_byte_order(tmp_path, order, scale):
    body = RAMP[::-1].astype(f"{order}f4").tobytes()
    (tmp_path / "a.pfm").write_bytes(f"Pf\n4 3\n{scale}\n".encode() + body)
    np.testing.assert_array_equal(read_depth(tmp_path / "a.pfm", "metric").values, RAMP)


def test_kind_and_scale_are_never_guessed(tmp_path):
    Image.fromarray(np.array([[0, 512]], np.uint16)).save(path := tmp_path / "a.png")
    with pytest.raises(CrispdepthError, match="--kind"):
        read_depth(path)
    with pytest.raises(CrispdepthError, match="--scale"):
        read_depth(path, "metric")
    np.testing.assert_array_equal(read_depth(path, "metric", 256).values, [[np.nan, 2]])
    np.testing.assert_array_equal(read_depth(path, "disparity").values, [[0, 512]])
    np.testing.assert_array_equal(read_depth(path, "disparity", missing=0).values, [[np.nan, 512]])


def test_a_file_cannot_be_read_as_another_kind(tmp_path):
    Depth(RAMP, "relative").save(tmp_path / "a.exr")
    with pytest.raises(CrispdepthError, match="holds relative"):
        read_depth(tmp_path / "a.exr", "metric")


def test_pictures_are_not_depth(tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "colour.png")
    Depth(RAMP, "metric").save(tmp_path / "preview.jpg", photo=photo)
    for name, cause in (("colour.png", "colour picture"), ("preview.jpg", "preview")):
        with pytest.raises(CrispdepthError, match=cause):
            read_depth(tmp_path / name, "disparity")


@pytest.mark.parametrize("suffix", ["exr", "tiff", "npy", "pfm", "png"])
def test_a_cut_off_file_gets_one_message(tmp_path, capfd, suffix):
    path = tmp_path / f"a.{suffix}"
    Depth(np.random.default_rng(0).uniform(1, 2, (64, 64)), "metric").save(path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(CrispdepthError, match=f"a.{suffix}"):
        read_depth(path, "metric")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("depth", [Depth(RAMP, "relative"), Depth(RAMP * 20, "metric")])
def test_millimetres_are_refused_where_they_would_be_wrong(tmp_path, depth):
    with pytest.raises(CrispdepthError, match="format mm"):
        depth.save(tmp_path / "a.png", "mm")
    assert not list(tmp_path.iterdir())


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as partial:
        partial.write_text("new")
        raise KeyboardInterrupt
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_message_is_not_lost_while_another_thread_reads_an_exr(capfd, monkeypatch):
    with open(2, "w", closefd=False) as stderr:
        monkeypatch.setattr(sys, "stderr", stderr)
        with silenced():
            (speaker := threading.Thread(target=note, args=["heard"])).start()
            speaker.join(0.2)
        speaker.join()
        monkeypatch.undo()
    assert capfd.readouterr().err == "heard\n"
