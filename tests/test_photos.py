import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from crispdepth import CrispdepthError
from crispdepth.io.photo import read_photo

STORED_FOR_ORIENTATION = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def difference(path, photo):
    return np.abs(read_photo(path).pixels.astype(int) - photo).mean()


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "heic"])
@pytest.mark.parametrize("orientation", STORED_FOR_ORIENTATION)
def test_every_orientation_is_made_upright(tmp_path, photo, orientation, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    path = tmp_path / f"photo.{suffix}"
    options = {} if suffix == "tiff" else {"quality": 100}
    Image.fromarray(STORED_FOR_ORIENTATION[orientation](photo)).save(
        path, exif=exif.tobytes(), **options
    )
    assert difference(path, photo) < 5


@pytest.mark.parametrize(
    ("mode", "name"), [("RGBA", "a.png"), ("CMYK", "a.tif"), ("RGB", "é b.BMP")]
)
def test_lossless_modes_give_the_same_pixels(tmp_path, photo, mode, name):
    Image.fromarray(photo).convert(mode).save(tmp_path / name)
    assert difference(tmp_path / name, photo) == 0


def test_cmyk_jpeg_is_not_inverted(tmp_path, photo):
    Image.fromarray(photo).convert("CMYK").save(tmp_path / "a.JPG", quality=100)
    assert difference(tmp_path / "a.JPG", photo) < 2


def test_palette_gives_its_colours(tmp_path, photo):
    image = Image.fromarray(photo).quantize(200)
    image.save(tmp_path / "a.png", transparency=bytes([255] * 200))
    assert difference(tmp_path / "a.png", np.asarray(image.convert("RGB"))) == 0


@pytest.mark.parametrize("suffix", ["png", "tiff", "pgm"])
def test_grey_is_the_same_at_8_and_16_bits(tmp_path, photo, suffix):
    grey = photo[..., 1]
    Image.fromarray(grey).save(tmp_path / f"8.{suffix}")
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / f"16.{suffix}")
    for bits in (8, 16):
        assert difference(tmp_path / f"{bits}.{suffix}", grey[..., None]) == 0


def test_arrays_and_pil_images_match(photo):
    for source in (photo / 255, photo.astype(np.uint16) * 257, Image.fromarray(photo)):
        assert difference(source, photo) == 0


def test_focal_length_comes_from_the_35_mm_equivalent(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 24
    Image.new("RGB", (360, 240)).save(tmp_path / "a.jpg", exif=exif)
    assert read_photo(tmp_path / "a.jpg").focal == pytest.approx(240)


@pytest.mark.parametrize("side", [14_200, 60_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))
    with pytest.raises(CrispdepthError, match="200 megapixels"):
        read_photo(tmp_path / "a.png")


def test_a_cut_off_file_is_named(tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "a.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:1500])
    with pytest.raises(CrispdepthError, match=r"cut\.jpg"):
        read_photo(tmp_path / "cut.jpg")


@pytest.mark.parametrize(
    "source",
    [np.zeros((3, 9, 9), np.uint8), np.full((4, 4, 3), 200.0), np.zeros((0, 4, 3), np.uint8), b"x"],
)
def test_other_things_are_refused(source):
    with pytest.raises(CrispdepthError):
        read_photo(source)
