"""Metres and the focal length from the photo alone."""

import logging

import numpy as np
import pytest
from PIL import ExifTags, Image
from skimage import data

import crispdepth
from crispdepth.camera import Camera
from crispdepth.data.scenes.render import render_scene
from crispdepth.depth import Depth
from crispdepth.errors import CrispdepthError
from crispdepth.video.steady import Steadier


@pytest.fixture(scope="module")
def metric():
    return crispdepth.load("metric", runtime="tuned")


@pytest.fixture(scope="module")
def room():
    return render_scene([77, 2], scene_type="room").photo


def with_exif(path, pixels, equivalent, stated=None):
    exif = Image.Exif()
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    tags[ExifTags.Base.FocalLengthIn35mmFilm] = equivalent
    if stated:
        tags[ExifTags.Base.ExifImageWidth], tags[ExifTags.Base.ExifImageHeight] = stated
    Image.fromarray(pixels).save(path, exif=exif)
    return path


def test_metric_is_generals_shape_at_a_scale_that_follows_the_lens(metric, room):
    shape = crispdepth.load(runtime="tuned").predict(room)
    short, long = (metric.predict(room, Camera(focal)) for focal in (400, 800))
    assert (short.kind, shape.camera.source) == ("metric", "predicted")
    assert np.ptp(np.log(short.values / shape.values)) < 1e-4
    np.testing.assert_allclose(long.values, 2**0.6 * short.values, rtol=1e-5)
    own = metric.predict(room)
    np.testing.assert_allclose(metric.predict(room, Camera(own.camera.fx)).values, own.values)


def test_a_cup_is_near_and_a_field_is_far(metric):
    assert 0.15 < np.median(metric.predict(data.coffee()).values) < 0.8
    field = metric.predict(data.camera()).values
    assert 1.5 < np.median(field[250:400, 30:90]) < 6 < np.median(field[220:240, 400:500])


def test_a_longer_lens_is_seen(metric):
    frames = [render_scene([78, seed], scene_type="room") for seed in range(6)]
    focals = [(metric.predict(frame.photo).camera.fx, frame.depth.camera.fx) for frame in frames]
    predicted, true = np.log(focals).T
    assert np.abs(predicted - true).mean() < 0.75 * np.abs(true - np.median(true)).mean()


@pytest.mark.parametrize(
    ("stated", "equivalent", "source", "notice"),
    [
        ((4032, 3024), 28, "exif", None),
        ((3024, 4032), 28, "exif", None),
        (None, 28, "exif", None),
        ((6000, 4000), 28, "predicted", "is cropped"),
        ((4032, 3024), 200, "exif", "the picture suggests"),
    ],
)
def test_exif_wins_unless_the_photo_was_cropped(
    metric, room, tmp_path, caplog, stated, equivalent, source, notice
):
    with caplog.at_level(logging.WARNING):
        depth = metric.predict(with_exif(tmp_path / "a.jpg", room, equivalent, stated))
    assert depth.camera.source == source
    assert [notice in line for line in caplog.messages] == [True] * bool(notice)


def test_indoor_refuses_what_is_no_room_unless_it_is_forced(cli, room, tmp_path):
    indoor = crispdepth.load("indoor", quality="fast", runtime="tuned")
    assert indoor.predict(room).camera.source == "predicted"
    for photo in (data.coffee(), data.camera(), data.rocket()):
        with pytest.raises(CrispdepthError, match="use the model metric"):
            indoor.predict(photo)
    Image.fromarray(data.rocket()).save(tmp_path / "a.png")
    options = "-o", tmp_path / "a.exr", "--model", "indoor", "--runtime", "tuned"
    cli("predict", tmp_path / "a.png", *options, fails="shows no room")
    cli("predict", tmp_path / "a.png", *options, "--force")
    (tmp_path / "a.csv").write_text("image,depth,kind\na.png,a.exr,metric\n")
    assert "1 images" in cli("evaluate", tmp_path / "a.csv", *options[2:]).out

    black = np.zeros_like(room)
    assert len(list(indoor.for_clip().predict_batch([black, room, data.coffee(), room]))) == 4
    with pytest.raises(CrispdepthError, match="no room"):
        list(indoor.for_clip().predict_batch([data.coffee(), room]))


def test_a_clip_keeps_one_predicted_lens(photo):
    steady = Steadier()
    ramp = np.linspace(1, 2, photo[..., 0].size).reshape(photo.shape[:2])
    depths = [
        steady(photo, Depth(ramp * focal / 100, "metric", Camera(focal, source="predicted")))
        for focal in (100, 100, 100, 146.41)
    ]
    assert depths[-1].camera.fx == pytest.approx(110)
    assert np.median(depths[-1].values / ramp) < 1.05
