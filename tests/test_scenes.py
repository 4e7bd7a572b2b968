import numpy as np
import pytest
from PIL import Image

from crispdepth.data.manifest import read_manifest
from crispdepth.data.scenes.render import SCENE_TYPES, render_scene


@pytest.mark.parametrize("layout", SCENE_TYPES)
def test_a_seed_fixes_the_scene(layout):
    first, again, other = (render_scene(seed, (48, 64), scene_type=layout) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.photo, again.photo)
    np.testing.assert_array_equal(first.depth.values, again.depth.values)
    assert not np.array_equal(first.photo, other.photo)
    np.testing.assert_array_equal(first.depth.sky, ~first.depth.valid)
    assert not (first.saliency & first.depth.sky).any()


def test_depth_is_the_centre_rays_alone():
    """Every third pixel of a frame three times the size lies on the same ray."""
    small, large = (
        render_scene(3, size, scene_type="room").depth.values for size in ((48, 64), (144, 192))
    )
    assert np.mean(np.abs(large[1::3, 1::3] / small - 1) < 1e-4) > 0.998


def test_depth_is_along_the_axis_so_planes_are_linear_in_its_inverse():
    inverse = render_scene(3, (96, 128), scene_type="room").depth.inverse
    assert np.median(np.abs(np.diff(inverse, 2) / inverse[:, 2:])) < 1e-6


def test_streets_have_sky():
    assert (
        np.mean(
            [
                render_scene(seed, (48, 64), scene_type="street").depth.sky.mean()
                for seed in range(4)
            ]
        )
        > 0.02
    )


def test_the_command_resumes_uses_textures_and_spares_other_files(cli, tmp_path, photo):
    for name, picture in (("photos", photo), ("masks", photo[..., 0] > 128)):
        (tmp_path / name).mkdir()
        Image.fromarray(picture).save(tmp_path / name / "a.png")
    command = "render", "--width", 64, "--height", 48, "--count", 2, "-o"
    cli(*command, tmp_path / "plain")
    written = (tmp_path / "plain" / "000000.png").stat().st_mtime_ns
    cli(*command, tmp_path / "plain", "--count", 3)
    assert (tmp_path / "plain" / "000000.png").stat().st_mtime_ns == written
    cli(
        *command,
        tmp_path / "painted",
        "--textures",
        tmp_path / "photos",
        "--masks",
        tmp_path / "masks",
    )
    plain, painted = (
        read_manifest(tmp_path / name / "scenes.csv") for name in ("plain", "painted")
    )
    assert len(plain) == 3
    assert not np.array_equal(plain[0].read()[0].pixels, painted[0].read()[0].pixels)
    cli(*command, tmp_path / "plain", "--seed", 1, fails="other settings")
    cli(*command, tmp_path / "photos", fails="other files")
