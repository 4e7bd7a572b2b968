import pickle

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import crispdepth
from crispdepth import Camera, Depth, effects
from crispdepth.data.manifest import read_manifest
from crispdepth.data.scenes.render import render_scene
from crispdepth.normals import angles, normals_from_depth
from crispdepth.sharpedge.postprocess import full_size_normals
from crispdepth.sharpedge.predictor import DecoderOutput
from crispdepth.training.augmentation import Augmentation


@pytest.mark.parametrize("scene_type", ["room", "tabletop", "surface"])
def test_rendered_normals_are_those_of_the_rendered_depth(scene_type):
    depth = render_scene(1, (96, 128), scene_type=scene_type).depth
    errors = angles(depth.normals, normals_from_depth(depth.values, depth.camera, 1))
    assert np.nanmedian(errors) < 0.1


def test_a_manifest_brings_them_back(scenes):
    stored = read_manifest(scenes)[0].read()[1].normals
    assert np.nanmax(angles(stored, render_scene([5, 0], (96, 96)).depth.normals)) < 1


@given(st.booleans(), st.integers(0, 3))
def test_a_flipped_or_turned_view_has_the_normals_of_its_depth(flip, turns):
    rows, columns = np.indices((9, 9))
    depth, view = (
        1 + 0.01 * rows + 0.03 * columns,
        Augmentation((0, 0, 9, 9), (2, 2), flip, turns=turns),
    )
    moved = view.turn_normals(view.cut(normals_from_depth(depth, Camera(20))))
    np.testing.assert_allclose(moved, normals_from_depth(view.cut(depth), Camera(20)), atol=1e-5)


def test_they_change_at_the_very_pixel_where_depth_steps():
    flat, is_near = np.zeros((8, 8), np.float32), np.arange(256) * np.ones((256, 1)) < 131
    small = np.zeros((3, 16, 16), np.float32)
    small[0, :, :8], small[1, :, 8:] = 1, 1
    side = (16 - 0.5 - np.arange(32, dtype=np.float32)) * np.ones((32, 1), np.float32)
    seen = DecoderOutput(flat, flat, flat + 1, side, -side, flat, small)
    normals = full_size_normals(seen, np.packbits(is_near), np.zeros((256, 256), bool))
    assert angles(normals, np.where(is_near[..., None], [1, 0, 0], [0, 1, 0])).max() < 25


def test_a_prediction_has_unit_normals_that_survive_pickling_and_resizing(tiny_models, photo):
    depth = crispdepth.load(tiny_models.relative).predict(photo)
    for each in (pickle.loads(pickle.dumps(depth)), depth.resized(33, 50), depth):
        assert each.normals.shape == (*each.values.shape, 3)
        assert each.normals.dtype == np.float32
        np.testing.assert_allclose(np.linalg.norm(each.normals, axis=2), 1, atol=1e-5)


def test_the_file_holds_them_and_is_never_taken_for_depth(
    cli, tiny_models, photo, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(photo).save("a.png")
    cli("predict", "a.png", "-o", "out", "--format", "normal", "--model", tiny_models.relative)
    depth = crispdepth.load(tiny_models.relative).predict(photo)
    written = np.asarray(Image.open("out/a_normal.png")) / 127.5 - 1
    np.testing.assert_allclose(written, depth.normals, atol=0.004)
    cli("refine", "a.png", "out/a_normal.png", "-o", "x", fails="is a normal picture")
    depth.save("a.exr")
    cli("refine", "a.png", "a.exr", "-o", "x", "--format", "normal", fails="needs normals")


@pytest.mark.parametrize("name", ["a.ply", "a.glb"])
def test_a_mesh_has_them(photo, tmp_path, name):
    normals = np.broadcast_to(np.float32([0.6, 0, 0.8]), photo.shape)
    depth = Depth(np.ones(photo.shape[:2]), "metric", normals=normals)
    effects.point_cloud(photo, depth, mesh=True).save(tmp_path / name)
    (mesh,) = trimesh.load_scene(tmp_path / name, process=False).geometry.values()
    np.testing.assert_allclose(mesh.vertex_normals, normals.reshape(-1, 3), atol=1e-6)
