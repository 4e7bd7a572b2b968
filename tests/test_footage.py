"""Clips as camcorders, phones and editors write them."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from crispdepth.io.clips import open_clip
from crispdepth.nn.grid import domain_transform


def write(path, frames, codec="libx264", start=0, options=None, sound=False, **settings):
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, 25, options, width=120, height=80)
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        track = file.add_stream("ac3", 48000, layout="mono") if sound else None
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgba" if pixels.shape[2] == 4 else "rgb24")
            frame.pts, frame.time_base = 25 * start + number, Fraction(1, 25)
            file.mux(stream.encode(frame))
            if track:
                tone = av.AudioFrame.from_ndarray(np.zeros((1, 1920), "f4"), "fltp", "mono")
                tone.sample_rate, tone.pts = 48000, 48000 * start + 1920 * number
                tone.time_base = Fraction(1, 48000)
                file.mux(track.encode(tone))
        for each in filter(None, (stream, track)):
            file.mux(each.encode(None))


def first_photo(path):
    return next(open_clip(path).frames()).photo


@pytest.fixture
def predict(cli, tiny_models, tmp_path):
    options = "--model", tiny_models.relative, "-o"
    return lambda clip, output: cli("predict", tmp_path / clip, *options, tmp_path / output)


def test_a_camcorders_clock_is_not_copied(predict, photo, tmp_path):
    write(tmp_path / "a.mts", [photo] * 4, start=600, sound=True)
    predict("a.mts", "z.mp4")
    with av.open(str(tmp_path / "z.mp4")) as file:
        assert len(file.streams) == 2
        assert all(abs(each.start_time * each.time_base) < 0.1 for each in file.streams)
        assert file.duration < 0.4 * av.time_base


def test_matroska_keeps_the_pixel_aspect(predict, photo, tmp_path):
    write(tmp_path / "a.mp4", [photo] * 2, sample_aspect_ratio=Fraction(32, 27))
    predict("a.mp4", "z.mkv")
    with av.open(str(tmp_path / "z.mkv")) as file:
        assert file.streams.video[0].sample_aspect_ratio == Fraction(32, 27)
        assert len(list(file.decode(video=0))) == 2


def test_an_interlaced_frame_shows_one_moment(photo, tmp_path):
    woven = np.zeros_like(photo)
    woven[::2, 20:50] = woven[1::2, 70:100] = 255
    write(tmp_path / "a.mp4", [woven], options={"x264opts": "tff=1", "crf": "5"})
    shown = first_photo(tmp_path / "a.mp4").pixels
    assert shown[:, 25:45].min() > 230
    assert shown[:, 75:95].max() < 25


@pytest.mark.parametrize(
    ("codes", "settings", "wanted"),
    [
        ((97, 97, 97), {"color_trc": 18}, (101, 101, 101)),  # 38% HLG is 26 nits, of 203
        ((171, 103, 64), {"color_primaries": 9}, (204, 88, 49)),
    ],
)
def test_hlg_and_bt2020_become_srgb(photo, tmp_path, codes, settings, wanted):
    write(tmp_path / "a.mp4", [np.full_like(photo, codes)], **settings)
    np.testing.assert_allclose(first_photo(tmp_path / "a.mp4").pixels[40, 60], wanted, atol=5)


@pytest.mark.parametrize(
    ("name", "codec", "layout"), [("a.mov", "png", "rgba"), ("a.webm", "libvpx-vp9", "yuva420p")]
)
def test_a_clips_alpha_hides_what_it_covers(predict, photo, tmp_path, name, codec, layout):
    alpha = np.uint8(255) * (np.indices((80, 120))[1] < 64)
    options = {"lossless": "1"} if "vp9" in codec else None
    write(tmp_path / name, [np.dstack([photo, alpha])] * 2, codec, options=options, pix_fmt=layout)
    predict(name, "z.npy")
    np.testing.assert_array_equal(np.isfinite(np.load(tmp_path / "z.npy")), [alpha > 0] * 2)
    assert np.ptp(first_photo(tmp_path / name).pixels[:, 64:]) == 0


def test_a_fades_black_frame_is_flat(predict, photo, tmp_path):
    write(tmp_path / "a.mp4", [np.uint8(photo * share) for share in (1, 0.3, 0, 0.3)])
    predict("a.mp4", "z.mp4")
    with av.open(str(tmp_path / "z.mp4")) as file:
        spans = [np.ptp(each.to_ndarray(format="gray")) for each in file.decode(video=0)]
    assert spans[2] <= 2
    assert min(spans[1], spans[3]) > 50


def test_the_steadiers_blur_stops_at_a_step():
    guide = np.float32(np.indices((40, 60))[1] >= 30) * 3
    noise = np.random.default_rng(0).normal(0, 0.3, (40, 60, 2)).astype(np.float32)
    smooth = domain_transform(guide, guide[..., None] + noise, 8, 0.2)
    np.testing.assert_allclose(smooth, cv2.merge([guide] * 2), atol=0.2)
