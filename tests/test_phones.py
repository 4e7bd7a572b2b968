"""The depth that phones store in a photo."""

import base64
from types import SimpleNamespace
from typing import ClassVar

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from crispdepth.depth import read_depth
from crispdepth.io.phone_depth import embedded_depth
from crispdepth.io.writing import encoded

CODES = np.uint8(np.arange(24 * 32).reshape(24, 32) // 3)
NEAR, FAR = 0.5, 8.0
INVERSE = FAR * NEAR / (FAR - CODES / 255 * (FAR - NEAR))


def segment(content):
    return b"\xff\xe1" + (len(content) + 2).to_bytes(2) + content


def jpeg(path, photo, xmp, extended="", appended=b"", orientation=1):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    content = encoded(cv2.resize(photo, (64, 48)), "JPEG", exif=exif)
    parts = [
        segment(
            b"http://ns.adobe.com/xmp/extension/\0"
            + bytes(32)
            + len(extended).to_bytes(4)
            + start.to_bytes(4)
            + extended[start : start + 99].encode()
        )
        for start in range(0, len(extended), 99)
    ]
    plain = segment(b"http://ns.adobe.com/xap/1.0/\0" + xmp.encode())
    path.write_bytes(content[:2] + plain + b"".join(parts[::-1]) + content[2:] + appended)
    return path


def gdepth(path, photo, units="", **options):
    xmp = f'<a GDepth:Format="RangeInverse" GDepth:Near="{NEAR}" GDepth:Far="{FAR}" {units}/>'
    data = base64.b64encode(encoded(CODES, "PNG")).decode()
    return jpeg(path, photo, xmp, f"<GDepth:Data>{data}</GDepth:Data>", **options)


@pytest.mark.parametrize(
    ("units", "kind", "scale"),
    [
        ("", "relative", 1),
        ('GDepth:Units="m"', "metric", 1),
        ("GDepth:Units='mm'", "metric", 0.001),
    ],
)
def test_gdepth_is_metres_only_if_it_says_so(tmp_path, photo, units, kind, scale):
    depth = read_depth(gdepth(tmp_path / "a.JPG", photo, units))
    assert depth.kind == kind
    np.testing.assert_allclose(depth.values, scale * INVERSE, rtol=1e-5)


def test_it_turns_with_its_photo(tmp_path, photo):
    depth = read_depth(gdepth(tmp_path / "a.jpg", photo, orientation=6))
    np.testing.assert_allclose(depth.values, np.rot90(INVERSE, -1), rtol=1e-5)


def test_dynamic_depth_is_found_among_the_appended_files(tmp_path, photo):
    files = {
        "original": bytes(50),
        "depthmap": encoded(CODES * np.uint16(257), "PNG"),
        "confidence": bytes(70),
    }
    items = "".join(
        f'<rdf:li><a Item:Length="{len(content)}" Item:DataURI="android/{name}"/></rdf:li>'
        for name, content in ({"primary": b""} | files).items()
    )
    xmp = (
        f"<Device:Container>{items}</Device:Container><a DepthMap:Format='RangeLinear' "
        "DepthMap:Near='1' DepthMap:Far='3' DepthMap:Units='Meters' "
        "DepthMap:DepthURI='android/depthmap'/>"
    )
    depth = read_depth(jpeg(tmp_path / "a.jpg", photo, "", xmp, b"".join(files.values())))
    assert depth.kind == "metric"
    np.testing.assert_allclose(depth.values, 1 + 2 * (CODES / 255), rtol=1e-5)


@pytest.mark.parametrize("is_turned", [True, False])
def test_an_iphones_disparity_is_upright_and_in_its_own_range(tmp_path, is_turned):
    """No library writes such a file, so this is what pillow-heif makes of one."""

    class Stored(np.ndarray):
        size = (32, 24)
        info: ClassVar = {"metadata": {"d_min": 1.5, "d_max": 4.05, "representation_type": 1}}

    stored = (np.rot90(CODES, -1) if is_turned else CODES).view(Stored)
    image = SimpleNamespace(
        height=64, width=48, info={"depth_images": [stored], "original_orientation": 6}
    )
    values, kind = embedded_depth(tmp_path, image)
    assert kind == "disparity"
    np.testing.assert_allclose(values, 1.5 + np.rot90(CODES, -1) / 100, rtol=1e-5)


def test_refine_and_the_effects_need_no_depth_file(cli, tmp_path, photo):
    path = gdepth(tmp_path / "a.jpg", photo, 'GDepth:Units="m"')
    cli("refine", path, "-o", tmp_path / "a.exr")
    sharp = read_depth(tmp_path / "a.exr")
    assert sharp.kind == "metric"
    np.testing.assert_allclose(np.median(sharp.values), np.median(INVERSE), rtol=0.03)
    assert "3,072 points" in cli("cloud", path, "--depth", path, "-o", tmp_path / "a.ply").err


def test_a_photo_with_no_depth_or_damaged_depth_gets_one_line(cli, tmp_path, photo):
    cli(
        "refine",
        jpeg(tmp_path / "a.jpg", photo, ""),
        "-o",
        tmp_path / "out",
        fails="holds no depth",
    )
    cut = jpeg(tmp_path / "b.jpg", photo, 'GDepth:Data="iVBORw0KGgo"')
    cli("refine", cut, "-o", tmp_path / "out", fails="depth map is damaged")
    assert not (tmp_path / "out").exists()
