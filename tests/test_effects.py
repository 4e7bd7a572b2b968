"""Bokeh, clouds and 3D photos, on scenes whose answer is known."""

import importlib
import json

import av
import cv2
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms
from skimage import data
from two_layers import TwoLayers

import crispdepth
from crispdepth import Camera, Depth, effects
from crispdepth.effects.parallax import for_loop
from crispdepth.io.light import to_codes, to_linear
from crispdepth.io.photo import Photo

RED, GREEN = (np.full((160, 200, 3), each, np.uint8) for each in ((255, 0, 0), (0, 200, 0)))
PLAIN = TwoLayers(RED, GREEN)
TEXTURED = TwoLayers(data.astronaut()[20:180, 130:330], data.coffee()[100:260, 300:500])
SUBJECT, BACKGROUND = (100, 80), (3, 3)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(TEXTURED.view()).save("a.png")
    TEXTURED.depth.save("a.exr")
    return tmp_path


def test_codes_survive_linear_light():
    codes = np.arange(256, dtype=np.uint8)[None]
    np.testing.assert_array_equal(to_codes(to_linear(codes)), codes)
    assert to_linear(codes)[0, 128] == pytest.approx(0.2159, abs=1e-4)


def test_a_sharp_subject_has_no_halo():
    blurred = effects.bokeh(PLAIN.view(), PLAIN.depth, SUBJECT, 5)
    assert blurred[PLAIN.distance >= 3, 0].max() < 0.02 * 255
    np.testing.assert_array_equal(blurred[PLAIN.distance < -3], RED[PLAIN.distance < -3])


@pytest.mark.parametrize("focus", [SUBJECT, BACKGROUND])
def test_it_is_close_to_a_ray_traced_lens(focus):
    lens = to_linear(TEXTURED.through_lens(8, focus == SUBJECT))
    found, sharp = (
        np.abs(to_linear(each) - lens)[np.abs(TEXTURED.distance) < 8].mean()
        for each in (effects.bokeh(TEXTURED.view(), TEXTURED.depth, focus, 4), TEXTURED.view())
    )
    assert found < 0.4 * sharp


def test_a_blurred_foreground_spreads_both_ways_in_linear_light():
    red = to_linear(effects.bokeh(PLAIN.view(), PLAIN.depth, BACKGROUND, 5))[..., 0]
    wanted = to_linear(PLAIN.through_lens(10, False))[..., 0]
    assert np.abs(red - wanted).max() < 0.08


@given(st.integers(0, 99), st.integers(1, 40), st.integers(1, 40))
def test_a_closed_lens_and_a_still_camera_change_nothing(seed, rows, columns):
    rng = np.random.default_rng(seed)
    photo = rng.integers(256, size=(rows, columns, 3), dtype=np.uint8)
    depth = Depth(np.where(cv2.blur(rng.random((rows, columns)), (9, 9)) > 0.5, 1, 3), "metric")
    np.testing.assert_allclose(effects.bokeh(photo, depth, (0, 0), 0), photo, atol=1)
    np.testing.assert_array_equal(effects.stereo_pair(photo, depth, 0), np.hstack([photo] * 2))


def test_tiles_leave_no_seam(monkeypatch):
    scene = TwoLayers(*(cv2.resize(each, (500, 400)) for each in (data.astronaut(), data.coffee())))
    whole = effects.bokeh(scene.view(), scene.depth, BACKGROUND, 3)
    monkeypatch.setattr(importlib.import_module("crispdepth.effects.bokeh"), "_TILE", 64)
    np.testing.assert_allclose(
        effects.bokeh(scene.view(), scene.depth, BACKGROUND, 3), whole, atol=2
    )


def test_the_default_focus_is_on_the_person():
    photo = np.dstack([data.camera()] * 3)
    change = np.abs(np.int16(effects.bokeh(photo, crispdepth.load().predict(photo))) - photo)
    assert change[130:190, 200:260].mean() < 0.5 * change[300:400, 430:500].mean()


def test_coverage_is_the_share_of_the_surface_in_z():
    share = (0.5 - PLAIN.distance).clip(0, 1)
    wanted = np.where(PLAIN.distance < 0, share, 1 - share)
    assert np.abs(effects.coverage(PLAIN.view(), PLAIN.depth) - wanted).max() < 0.05


@pytest.mark.parametrize("name", ["out.jpg", "out.png"])
def test_bokeh_keeps_the_camera_and_drops_what_is_private(cli, files, name):
    profile, exif = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), Image.Exif()
    tags = ExifTags.Base
    kept = {tags.LensModel: "50mm", tags.DateTimeOriginal: "2020:01:02 03:04:05"}
    private = {tags.BodySerialNumber: "secret", tags.MakerNote: b"secret"}
    exif.get_ifd(ExifTags.IFD.Exif).update(kept | private)
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "secret"
    exif.update({tags.Orientation: 6, tags.Model: "R5", tags.Artist: "secret"})
    Image.fromarray(np.rot90(TEXTURED.view())).save("b.JPG", icc_profile=profile, exif=exif)
    for _ in range(2):
        cli("bokeh", "b.JPG", "--depth", "a.exr", "--focus", "100, 80", "-o", name)
    with Image.open(name) as result:
        assert (result.size, result.info["icc_profile"]) == ((200, 160), profile)
        assert (result.getexif()[tags.Model], result.getexif().get(tags.Orientation)) == (
            "R5",
            None,
        )
        assert result.getexif().get_ifd(ExifTags.IFD.Exif) == kept
    assert b"secret" not in (files / name).read_bytes()


@pytest.mark.parametrize("name", ["out.png", "out.tif"])
def test_bokeh_keeps_sixteen_bits(cli, files, name):
    codes = np.uint16(TEXTURED.view()) * 256 + np.uint16(np.indices((160, 200, 3))[1])
    cv2.imwrite("deep.png", codes)
    cli("bokeh", "deep.png", "--depth", "a.exr", "--focus", "100,80", "-o", name)
    inside = TEXTURED.distance < -12
    np.testing.assert_array_equal(cv2.imread(name, cv2.IMREAD_UNCHANGED)[inside], codes[inside])


def test_bokeh_takes_a_folder(cli, files):
    (files / "shoot").mkdir()
    for name in ("one.JPG", "two.png"):
        Image.open("a.png").save(files / "shoot" / name)
    cli("bokeh", "shoot", "-o", "out", "--quality", "fast")
    assert sorted(path.stem for path in (files / "out").iterdir()) == ["one_bokeh", "two_bokeh"]


def test_each_eye_sees_around_the_subject_and_only_background_fills_in():
    left, right = np.hsplit(effects.stereo_pair(PLAIN.view(), PLAIN.depth, 10), 2)
    middles = [np.nonzero(each[..., 0] > 187)[1].mean() for each in (left, right)]
    behind = TwoLayers(GREEN, data.coffee()[:160, :200])
    pair = np.float32(np.hsplit(effects.stereo_pair(behind.view(), behind.depth, 10), 2))
    shift = cv2.phaseCorrelate(*pair[:, :25, :, 0])[0][0]
    assert middles[0] - middles[1] + shift == pytest.approx(20, abs=0.6)
    for eye in (left, right):
        assert np.sum(eye[..., 0] > 187) == pytest.approx(np.sum(PLAIN.distance < 0), rel=0.02)
        assert eye.max(2).min() > 120


def test_the_loop_closes(cli, files):
    cli("photo3d", "a.png", "--depth", "a.exr", "-o", "a.mp4", "--seconds", 1)
    with av.open("a.mp4") as video:
        frames = np.float32([each.to_ndarray(format="rgb24") for each in video.decode(video=0)])
    steps = np.abs(frames - np.roll(frames, 1, 0)).mean((1, 2, 3))
    assert frames.shape == (30, 160, 200, 3)
    assert steps[0] < 1.3 * steps[1:].max() < np.abs(frames[7] - frames[22]).mean()


def test_a_loops_photo_is_shrunk_with_its_alpha_and_its_lens():
    alpha = np.uint8(255 * (np.indices((300, 4000))[1] < 2000))
    small = for_loop(Photo(np.zeros((300, 4000, 3), np.uint8), 3000, alpha=alpha), 2)
    assert (small.pixels.shape, small.focal) == ((150, 2000, 3), pytest.approx(1500))
    np.testing.assert_array_equal(small.alpha, alpha[::2, ::2])
    assert for_loop(small, 3) is small


@pytest.mark.parametrize("name", ["a.ply", "a.GLB"])
def test_a_cloud_reprojects_and_leaves_out_sky_and_holes(cli, files, name):
    values = np.linspace(1, 3, 160 * 200).reshape(160, 200)
    values[:10], values[50:60] = 9, np.nan
    Depth(values, "metric", sky=values == 9).save("z.png")
    cli("cloud", "a.png", "--depth", "z.png", "--focal", 150, "-o", name)
    (cloud,) = trimesh.load_scene(name).geometry.values()
    x, y, z = cloud.vertices.T
    rows, columns = np.nonzero(values < 9)
    np.testing.assert_allclose([99.5 - 150 * x / z, 79.5 + 150 * y / z], [columns, rows], atol=0.01)
    np.testing.assert_allclose(-z, values[rows, columns], rtol=1e-3)
    photo = TEXTURED.view() if name == "a.ply" else 255 * to_linear(TEXTURED.view())
    np.testing.assert_allclose(cloud.colors[:, :3], photo[rows, columns], atol=0.51)


@pytest.mark.parametrize("most", [10**6, 4000])
def test_a_mesh_faces_the_camera_and_is_cut_at_steps(tmp_path, most):
    values = np.where(TEXTURED.distance < 0, 2, 2.2)
    values[:, 10] = 1
    effects.point_cloud(RED, Depth(values, "metric"), Camera(200), True, None, most).save(
        tmp_path / "a.ply"
    )
    mesh = trimesh.load(tmp_path / "a.ply", process=False)
    x, _, z = mesh.triangles.transpose(2, 0, 1)
    columns = 99.5 - 200 * x / z
    assert np.ptp(z, axis=1).max() == 0
    assert not ((columns.min(1) < 9.9) & (columns.max(1) > 10.1)).any()
    assert (mesh.face_normals[:, 2] > 0.99).all()
    assert mesh.area > 0.85 * np.sum((values / 200) ** 2)


def test_a_glb_mesh_wears_the_photo_upright(cli, files):
    cli("cloud", "a.png", "--depth", "a.exr", "--mesh", "-o", "a.glb")
    done = cli("cloud", "a.png", "--depth", "a.exr", "--mesh", "--fov", 90, "-o", "a.glb")
    (mesh,) = trimesh.load_scene("a.glb").geometry.values()
    x, y, z = mesh.vertices.T
    seen = TEXTURED.view()[
        np.rint(79.5 + 100 * y / z).astype(int), np.rint(99.5 - 100 * x / z).astype(int)
    ]
    assert np.abs(np.int16(mesh.visual.to_color().vertex_colors[:, :3]) - seen).mean() < 5
    assert "100 px (given)" in done.err
    content = (files / "a.glb").read_bytes()
    tree = json.loads(content[20 : 20 + int.from_bytes(content[12:16], "little")])
    assert list(tree["materials"][0]["extensions"]) == tree["extensionsUsed"]


def test_the_focal_length_comes_from_exif_and_else_is_stated(cli, files):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 50
    Image.open("a.png").save("b.jpg", exif=exif)
    assert "296 px (exif)" in cli("cloud", "b.jpg", "--depth", "a.exr", "-o", "a.ply").err
    assert "157 px (assumed)" in cli("cloud", "a.png", "--depth", "a.exr", "-o", "a.ply").err


def test_disparity_takes_the_stated_ratio():
    cloud = effects.point_cloud(RED[:1, :3], Depth([[7, 5, 3]], "disparity"), ratio=3)
    assert -cloud.points[:, 2] == pytest.approx([1, 1.5, 3])


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("bokeh a.png --depth a.exr -o a.png", "is an input"),
        ("bokeh a.png --depth a.exr -o theirs.png", "did not write"),
        ("bokeh a.png --depth a.exr -o b.gif", "ends in"),
        ("bokeh a.png --depth a.exr -o b.jpg --focus 200,5", "outside the 200×160"),
        ("bokeh a.png --depth a.exr -o b.jpg --focus left", "X,Y"),
        ("bokeh a.png --kind metric -o b.jpg", "describe --depth"),
        ("photo3d a.png --depth a.exr --model indoor -o b.mp4", "not both"),
        ("cloud a.png --depth a.exr -o theirs.ply", "did not write"),
        ("cloud a.png --depth a.exr -o b.ply --focal 3 --fov 3", "not both"),
        ("cloud a.png --depth z.npy --kind disparity -o b.ply", "give --ratio"),
    ],
)
def test_bad_input_loses_nothing(cli, files, command, cause):
    Image.fromarray(RED).save("theirs.png")
    (files / "theirs.ply").write_text("ply")
    np.save("z.npy", TEXTURED.depth.values)
    before = {each: each.read_bytes() for each in files.iterdir()}
    cli(*command.split(), fails=cause)
    assert {each: each.read_bytes() for each in files.iterdir()} == before
