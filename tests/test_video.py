"""Clips in and out, and their steadiness."""

import os
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import OpenEXR
import pytest
from PIL import Image
from skimage import data

import crispdepth
from crispdepth import Depth
from crispdepth.cli import predict
from crispdepth.io.clips import open_clip
from crispdepth.io.light import to_linear
from crispdepth.io.photo import read_photo
from crispdepth.video import Steadier, read_depth_clip, steadied

SCENE = cv2.GaussianBlur(data.astronaut()[::3, ::3], (0, 0), 1)
TIMES = [0, 40, 80, 200, 230, 500]


def frames(count=6, rows=48, columns=64):
    return [np.ascontiguousarray(SCENE[:rows, 2 * at :][:, :columns]) for at in range(count)]


def write(path, pictures, times=None, codec="libx264", layout="yuv444p", sound=None, turn=None):
    options = {"movflags": "faststart"} if path.lower().endswith(("mp4", "mov")) else {}
    with av.open(path, "w", options=options) as file:
        stream = file.add_stream(codec, 25, {"crf": "4", "g": "1"})
        context = stream.codec_context
        context.height, context.width = pictures[0].shape[:2]
        context.pix_fmt, context.time_base = layout, Fraction(1, 1000)
        if turn:
            stream.set_display_rotation(turn[0], hflip=turn[1])
        track = sound and file.add_stream(sound, 48000, layout="mono")
        for at, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24" if picture.ndim == 3 else "gray")
            frame.pts, frame.time_base = times[at] if times else 40 * at, Fraction(1, 1000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
        if sound:
            tone = np.float32([0.5 * np.sin(np.arange(24000) * 2 * np.pi * 440 / 48000)])
            samples = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
            samples.sample_rate, samples.pts = 48000, 0
            file.mux([*track.encode(samples), *track.encode(None)])


def shown(path):
    with av.open(str(path)) as file:
        return [(round(1000 * each.time), each.width, each.height) for each in file.decode(video=0)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The model's depth is the frame's own red, so that every frame can be told."""
    model = crispdepth.wrap(lambda pixels: 1 + pixels[..., 0] / 50, "metric")
    model.best_refiner = "none"
    monkeypatch.setattr(predict, "load", lambda *_: model)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def red(values):
    return (np.asarray(values) - 1) * 50


def test_every_format_keeps_each_frame_and_its_time(cli):
    write("a.MOV", frames(6, 47, 63), TIMES)
    cli("predict", "a.MOV", "-o", "out", "--format", "mp4,mkv,preview,npy,png,exr", "--no-steady")
    values = np.load("out/a.npy")
    assert np.abs(red(values) - np.array(frames(6, 47, 63))[..., 0]).mean() < 2
    assert shown("out/a_depth.mkv") == [(each, 63, 47) for each in TIMES]
    assert shown("out/a_depth.mp4") == [(each, 64, 48) for each in TIMES]
    assert [each[0] for each in shown("out/a_preview.mp4")] == TIMES
    for name in ("a_depth.mkv", "a_frames/a_depth.######.png", "a_frames/a.%06d.exr"):
        again = list(read_depth_clip(Path("out", name)))
        np.testing.assert_allclose([each.values for each in again], values, rtol=2e-4)
        assert again[0].kind == "metric"
    first, last = (
        np.array(Image.open(f"out/a_frames/a_depth.00000{at}.png"), float) for at in (1, 6)
    )
    assert np.median(np.abs(first[:, 10:] - last[:, :-10])) < 600  # one range for the shot


@pytest.mark.parametrize("turn", [(90, False), (-90, False), (180, False), (0, True), (90, True)])
def test_a_turned_ten_bit_video_is_read_upright(turn):
    write("a.mp4", frames(1), layout="yuv420p10le", turn=turn)
    (frame,) = open_clip(Path("a.mp4")).frames()
    wanted = np.rot90(frames(1)[0], turn[0] // 90)[:, :: -1 if turn[1] else 1]
    assert np.abs(np.int16(frame.photo.pixels) - wanted).mean() < 3


@pytest.mark.parametrize(("name", "sound"), [("a.mp4", "aac"), ("a.mkv", "pcm_s16le")])
def test_the_preview_keeps_the_sound(cli, name, sound):
    write(name, frames(13), sound=sound)
    cli("predict", name, "-o", "out")
    with av.open("out/a_preview.mp4") as file:
        heard = np.hstack([each.to_ndarray()[0] for each in file.decode(audio=0)])
    assert len(heard) == pytest.approx(24000, abs=2100)
    assert np.abs(np.fft.rfft(heard, 48000)).argmax() == 440


def test_one_frame_is_a_video_too(cli):
    write("a.mp4", frames(1))
    cli("predict", "a.mp4", "-o", "b.mp4")
    assert shown("b.mp4") == [(0, 64, 48)]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_cut_off_video_gives_a_message_and_what_was_done(cli, name):
    write(name, frames(30))
    Path(name).write_bytes(Path(name).read_bytes()[: os.path.getsize(name) * 2 // 3])
    done = cli(
        "predict", name, "-o", "out", "--format", "mp4,preview,npy", fails="frames are written"
    )
    count = len(np.load("out/a.npy"))
    assert 10 < count == len(shown("out/a_depth.mp4")) == len(shown("out/a_preview.mp4")) < 30
    assert f"first {count} frames" in done.err


def test_an_interrupt_leaves_no_file(cli, monkeypatch):
    write("a.mp4", frames())
    calls = iter([0, 0, 0])

    def steady(self, depth, motion):
        if next(calls, None) is None:
            raise SystemExit(0)
        return depth

    monkeypatch.setattr(Steadier, "follow", steady)
    cli("predict", "a.mp4", "-o", "out", "--format", "mp4,mkv,npy")
    assert os.listdir("out") == []


def test_linear_plates_keep_their_numbers_and_gain_a_matte(cli):
    for number, picture in enumerate(frames(3), 1001):
        OpenEXR.File({}, {"RGB": to_linear(picture).astype(np.float16)}).write(f"p.{number}.exr")
    cli("predict", "p.####.exr", "-o", "z/z.%04d.exr", "--matte", "--no-steady")
    assert sorted(os.listdir("z")) == [f"z.{number}.exr" for number in (1001, 1002, 1003)]
    channels, wanted = OpenEXR.File("z/z.1003.exr").channels(), frames(3)[2][..., 0]
    np.testing.assert_allclose(
        red(channels["Z"].pixels)[wanted < 225], wanted[wanted < 225], atol=0.6
    )
    assert 0 <= channels["coverage"].pixels.min() < channels["coverage"].pixels.max() == 1
    cli("predict", "p.####.exr", "-o", "p.####.exr", fails="is an input")


def test_a_plate_is_read_over_its_display_window():
    window = {"dataWindow": ((2, -1), (5, 1)), "displayWindow": ((0, 0), (3, 2))}
    header = {name: tuple(np.int32(each)) for name, each in window.items()}
    OpenEXR.File(header, {"RGB": np.full((3, 4, 3), 0.2159, np.float32)}).write("a.exr")
    assert read_photo("a.exr").pixels[..., 0].tolist() == [[0, 0, 128, 128]] * 2 + [[0] * 4]


def test_a_photo_and_its_live_video_get_their_own_results(cli):
    write("a.mov", frames(2))
    Image.fromarray(frames(1)[0]).save("a.jpg")
    for _ in range(2):
        cli("predict", ".", "-o", ".", "--format", "npy,preview")
    made = {"a.jpg.npy", "a.jpg_preview.jpg", "a.mov.npy", "a.mov_preview.mp4"}
    assert set(os.listdir()) - {".crispdepth"} == {"a.jpg", "a.mov", *made}


def test_refine_takes_two_videos(cli):
    pictures = [np.full((48, 64, 3), 40, np.uint8) for _ in range(3)]
    for at, picture in enumerate(pictures):
        picture[:, 30 + at :] = 220
    write("a.mp4", pictures)
    write(
        "z.mp4",
        [cv2.resize(each[..., 0], (16, 12), interpolation=cv2.INTER_AREA) for each in pictures],
    )
    cli("refine", "a.mp4", "z.mp4", "--kind", "disparity", "-o", "sharp.npy")
    np.testing.assert_allclose(np.load("sharp.npy"), np.array(pictures)[..., 0], atol=12)
    np.save("short.npy", np.ones((2, 12, 16)))
    cli("refine", "a.mp4", "short.npy", "--kind", "metric", "-o", "b.mkv", fails="fewer frames")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("predict a.mp4 -o a.mp4", "is an input"),
        ("predict a.mp4 -o b.mp4", "did not write"),
        ("predict a.mp4 -o z.png", "z.####.exr"),
        ("predict a.mp4 -o out --matte", "--format exr"),
        ("predict a.png -o out --format mp4", "for videos"),
        ("predict list.mp4 -o out", "cannot be read as a video"),
        ("predict none.##.png -o out", "does not exist"),
        ("refine a.mp4 b.mp4 --kind disparity -o out", "colour video"),
        ("refine a.mp4 a.png --kind disparity -o out", "is one map"),
    ],
)
def test_bad_input_loses_nothing(cli, folder, command, cause):
    for name in ("a.mp4", "b.mp4"):
        write(name, frames(2))
    Image.fromarray(frames(1)[0]).save("a.png")
    Path("list.mp4").write_text("ffconcat version 1.0\nfile a.mp4\n")
    before = {each: each.read_bytes() for each in folder.iterdir()}
    cli(*command.split(), fails=cause)
    assert {each: each.read_bytes() for each in folder.iterdir()} == before


def walk(at):
    """A panned background, and a square that crosses it."""
    picture, values = SCENE[:120, at:][:, :140].copy(), np.full((120, 140), 4.0)
    box = np.s_[40:80, 5 * at + 10 : 5 * at + 50]
    picture[box], values[box] = data.coffee()[200:240, 300:340], 3.4
    return picture, values


@pytest.mark.parametrize("kind", ["relative", "disparity"])
def test_flicker_goes_and_a_moving_object_leaves_no_trail(kind):
    rng, steady, found = np.random.default_rng(0), Steadier(), []
    for at in range(14):
        picture, values = walk(at)
        noisy = values * np.exp(cv2.resize(rng.normal(0, 0.01, (6, 7)), (140, 120)))
        noisy = (
            noisy * rng.uniform(0.9, 1.1)
            if kind == "relative"
            else rng.uniform(8, 12) / noisy + rng.normal()
        )
        found.append(steady(picture, Depth(noisy, kind)).inverse)
        assert steady.is_new_shot == (at == 0)
    far, near = (
        np.array([each[box].mean() for each in found]) for box in (np.s_[:30], np.s_[45:75, 80:110])
    )
    step = near[-1] - far[-1]
    assert np.abs(np.diff(far)).mean() < 0.05 * step
    assert np.abs((found[-1] - far[-1]) / step - (values < 4)).max() < 0.4


def test_a_cut_starts_afresh():
    steady = Steadier()
    for at in range(3):
        picture, values = walk(at)
        steady(picture, Depth(values, "metric"))
    after = Depth(values * 1.05, "metric")
    np.testing.assert_array_equal(
        steady(data.coffee()[::3, ::3][:120, :140], after).values, after.values
    )
    assert steady.is_new_shot


def test_an_object_that_approaches_lags_little():
    steady, values = Steadier(), np.full((170, 170), 4.0)
    for at in range(20):
        values[50:120, 50:120] = 2 * 0.98**at
        found = steady(SCENE[:170, :170], Depth(values, "metric")).values
    np.testing.assert_allclose(found, values, rtol=0.05)


def test_metres_follow_a_camera_that_advances():
    steady = Steadier()
    for at in range(25):
        zoom = cv2.getRotationMatrix2D((85, 85), 0, 1.02**at)
        found = steady(
            cv2.warpAffine(SCENE, zoom, (170, 170)), Depth(np.full((170, 170), 1.02**-at), "metric")
        )
    assert np.median(found.values) == pytest.approx(1.02**-24, rel=0.06)


def test_a_patch_that_pops_for_one_frame_is_removed_and_one_that_stays_is_kept():
    pictures, patch = frames(7), np.s_[10:30, 20:40]
    maps = [2 + picture[..., 0] / 200 for picture in pictures]
    maps[2][patch] = 30
    for values in maps[4:]:
        values[patch] = 1
    pairs = zip(pictures, (Depth(values, "metric") for values in maps), strict=True)
    medians = [np.median(depth.values[patch]) for depth, _ in steadied(pairs)]
    assert 2 < min(medians[:4]) <= max(medians[:4]) < 3.4
    assert medians[4:] == pytest.approx([1, 1, 1], rel=0.15)
