"""What is transparent, black bars, blank frames, and photos that Pillow does not read."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
import trimesh
from PIL import ExifTags, Image
from skimage import data

import crispdepth
from crispdepth import Camera, Depth, effects
from crispdepth.io.formats import FORMATS
from crispdepth.io.photo import read_photo
from crispdepth.models.framing import picture_box, with_rim

ALPHA = np.pad(
    np.pad(np.full((30, 50), 255, np.uint8), 2, constant_values=90), ((23, 23), (33, 33))
)


@pytest.fixture(scope="module")
def model(tiny_models):
    return crispdepth.load(tiny_models.metric)


def test_a_faint_rim_has_the_depth_of_the_cut_out():
    is_behind = ALPHA < 255
    depth = with_rim(Depth(np.where(is_behind, 9, 2), "metric", sky=is_behind), ALPHA)
    np.testing.assert_allclose(depth.values, np.where(ALPHA > 0, 2, 9))
    np.testing.assert_array_equal(depth.sky, ALPHA == 0)


def test_what_alpha_hides_reaches_nothing(cli, tiny_models, photo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Depth(np.linspace(1, 3, 80 * 120).reshape(80, 120), "metric").save("z.exr")
    for name, hidden in (("a", 0), ("b", photo[::-1])):
        colours = np.where(ALPHA[..., None] == 255, photo, hidden).astype(np.uint8)
        Image.fromarray(np.dstack([colours, ALPHA])).save(f"{name}.png")
        options = "--model", tiny_models.metric, "--format", ",".join(FORMATS)
        cli("predict", f"{name}.png", "-o", "out", *options)
        cli("refine", f"{name}.png", "z.exr", "-o", f"out/{name}_sharp.exr", "--fill")
        cli(
            "bokeh", f"{name}.png", "--depth", "z.exr", "--focus", "60,40", "-o", f"{name}_soft.png"
        )
        cli("photo3d", f"{name}.png", "--depth", "z.exr", "-o", f"{name}_pair.jpg")
        cli("cloud", f"{name}.png", "--depth", "z.exr", "-o", f"{name}.ply")
    for picture in ("out/{}_preview.jpg", "out/{}_depth.png", "{}_soft.png", "{}_pair.jpg"):
        np.testing.assert_array_equal(*(Image.open(picture.format(name)) for name in "ab"))
    for name in ("out/b.exr", "out/b_sharp.exr"):
        np.testing.assert_array_equal(crispdepth.read_depth(name).valid, ALPHA > 0)
    soft = np.asarray(Image.open("b_soft.png"))
    np.testing.assert_array_equal(soft[..., 3], ALPHA)
    assert np.ptp(soft[ALPHA == 0, :3]) == 0
    assert len(trimesh.load("b.ply").vertices) == np.count_nonzero(ALPHA)


@pytest.mark.parametrize("mode", ["LA", "P", "array"])
def test_every_way_to_be_transparent_counts(model, photo, tmp_path, mode):
    rgba = np.dstack([photo, np.uint8(255) * (ALPHA > 0)])
    if mode == "P":
        image = Image.fromarray(np.where(ALPHA > 0, photo[..., 0] | 1, 0)).convert("P")
        image.save(tmp_path / "a.png", transparency=0)
    else:
        Image.fromarray(rgba).convert("LA").save(tmp_path / "a.png")
    depth = model.predict(rgba if mode == "array" else tmp_path / "a.png")
    np.testing.assert_array_equal(depth.valid, ALPHA > 0)
    np.testing.assert_array_equal(np.isfinite(depth.normals).all(2), ALPHA > 0)


@pytest.mark.parametrize("bars", [((13, 11), (0, 0)), ((0, 0), (21, 21)), ((9, 9), (17, 15))])
@pytest.mark.parametrize("black", [0, 16])
def test_black_bars_leave_the_pictures_depth_alone(model, photo, tmp_path, bars, black):
    framed = np.pad(np.maximum(photo, 50), (*bars, (0, 0)), constant_values=black)
    Image.fromarray(framed).save(tmp_path / "a.jpg", quality=90)
    pixels, box = read_photo(tmp_path / "a.jpg").pixels, np.s_[bars[0][0] :, bars[1][0] :]
    depth = model.predict(pixels, Camera(100))
    alone = model.predict(pixels[box][:80, :120], Camera(100))
    np.testing.assert_allclose(depth.values[box][:80, :120], alone.values, rtol=1e-5)
    assert np.count_nonzero(depth.sky) == pixels[..., 0].size - 80 * 120
    assert depth.has_flat_sky
    assert depth.normals.shape == pixels.shape
    assert len(effects.point_cloud(pixels, depth).points) == 80 * 120


def test_a_dark_photo_has_no_bars():
    night = data.coffee().copy()
    night[:100] = np.random.default_rng(0).integers(5, 9, (100, 600, 3))
    for pixels in (night, data.hubble_deep_field(), data.astronaut(), data.retina()):
        assert pixels[picture_box(pixels)].shape == pixels.shape


@pytest.mark.parametrize("grey", [0, 255])
def test_a_blank_frame_is_flat(model, grey):
    assert np.ptp(model.predict(np.full((40, 60, 3), grey, np.uint8)).values) == 0


def write_dng(path, photo):
    """A thumbnail comes first, as in a camera's."""
    tags = [(50706, "B", 4, b"\1\4\0\0"), (50708, "s", 0, "Test")]
    mosaic = [(33421, "H", 2, (2, 2)), (33422, "B", 4, b"\0\1\1\2"), (50717, "I", 1, 65535)]
    with tifffile.TiffWriter(path) as file:
        file.write(photo[::8, ::8], subfiletype=1, subifds=1, extratags=tags, metadata=None)
        light = np.uint16((photo[..., 1] / 255) ** 2.2 * 65535)
        file.write(light, photometric="cfa", extratags=mosaic, metadata=None)


def test_raw_and_jpeg_xl_photos_are_read_whole_or_named(cli, tiny_models, photo, tmp_path):
    (tmp_path / "in").mkdir()
    write_dng(tmp_path / "in" / "a.DNG", photo)
    (tmp_path / "in" / "b.jxl").write_bytes(imagecodecs.jpegxl_encode(photo, lossless=True))
    (tmp_path / "in" / "c.nef").write_text("cut off")
    options = "--model", tiny_models.relative, "--format", "npy"
    cli("predict", tmp_path / "in", "-o", tmp_path / "out", *options, fails="c.nef")
    assert [np.load(each).shape for each in Path(tmp_path / "out").glob("*.npy")] == [(80, 120)] * 2
    np.testing.assert_array_equal(read_photo(tmp_path / "in" / "b.jxl").pixels, photo)
    developed = read_photo(tmp_path / "in" / "a.DNG").pixels[..., 1]
    assert np.corrcoef(developed.ravel(), photo[..., 1].ravel())[0, 1] > 0.9


@pytest.mark.parametrize(("stated", "focal"), [(5184, 120 * 50 / 22.3), (1600, None)])
def test_canons_focal_length_is_read_unless_a_resizer_spoiled_it(tmp_path, photo, stated, focal):
    exif, names = Image.Exif(), ExifTags.Base
    exif[names.Model] = "Canon EOS 550D"
    exif.get_ifd(ExifTags.IFD.Exif).update(
        {
            names.FocalLength: 50.0,
            names.FocalPlaneXResolution: 5184 / 22.3 * 25.4,
            names.FocalPlaneResolutionUnit: 2,
            names.ExifImageWidth: stated,
        }
    )
    Image.fromarray(photo).save(tmp_path / "a.jpg", exif=exif.tobytes())
    assert read_photo(tmp_path / "a.jpg").focal == (focal and pytest.approx(focal, rel=1e-3))
