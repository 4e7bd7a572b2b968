"""Each recipe runs for a step, on a few rendered scenes that stand in for its data."""

import importlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file
from scipy.io import savemat

import crispdepth
from crispdepth import Depth
from crispdepth.data.manifest import read_manifest, write_manifest
from crispdepth.data.scenes.folder import write_scenes
from crispdepth.io.atomic import write_text
from crispdepth.metrics.edges import photo_edges
from crispdepth.models.folder import read_model, read_trunk, write_model
from crispdepth.models.presets import WEIGHTS
from crispdepth.models.specs import OUTLINE
from crispdepth.training.recipe import Recipe, Source, read_recipe, write_recipe
from crispdepth.training.run import train

RECIPES = Path(__file__).parents[1] / "recipes"


def recipe_module(name):
    return importlib.import_module(name)


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("rendered"), 2, seed=3, size=(320, 352))


@pytest.fixture(scope="module")
def masked(rendered, tmp_path_factory):
    """Folders of photos and of their masks, under the same names."""
    folder = tmp_path_factory.mktemp("masked")
    for name in ("images", "masks"):
        (folder / name).mkdir()
    for number, pair in enumerate(2 * list(read_manifest(rendered))):
        shutil.copy(pair.image, folder / f"images/{number}.png")
        shutil.copy(pair.saliency, folder / f"masks/{number}.png")
    return folder / "images", folder / "masks"


def assert_trained(folder, like):
    """Its weights are finite, and could take the place of the shipped ones."""
    new, shipped = (load_file(path / "model.safetensors") for path in (folder, WEIGHTS / like))
    assert {name: new[name].shape for name in new} == {
        name: shipped[name].shape for name in shipped
    }
    assert all(np.isfinite(weight).all() for weight in new.values())


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*.toml")), ids=lambda path: path.name)
def test_each_config(path, rendered, tiny_models, tiny_trunk, tmp_path):
    recipe = read_recipe(path)
    small = replace(
        recipe,
        data=tuple(
            replace(source, manifest=rendered, tokens=400, subjects=False) for source in recipe.data
        ),
        start=recipe.start if recipe.start == "scratch" else str(tiny_models.relative),
        trunk=tiny_trunk,
        tuned_blocks=min(recipe.tuned_blocks, 4),
        steps=1,
        minutes=None,
        batch=1,
        detail=4,
        rendered=0.0,
        cache=None,
    )
    train(small, tmp_path, "cpu")
    assert np.isfinite(np.genfromtxt(tmp_path / "losses.csv", delimiter=",", names=True)["loss"])


def test_prepare(rendered, tmp_path):
    prepare, (pair, _) = recipe_module("prepare"), read_manifest(rendered)
    for name, picture in (("Imgs/a.jpg", pair.image), ("RDs/a.png", pair.saliency)):
        (tmp_path / name).parent.mkdir()
        Image.open(picture).save(tmp_path / name)
    prepare.nyu(rendered, tmp_path)
    prepare.middlebury(rendered, tmp_path)
    prepare.redweb(tmp_path, tmp_path)
    counts = [
        len(read_manifest(tmp_path / f"{name}.csv")) for name in ("nyu", "middlebury", "redweb")
    ]
    assert counts == [2, 8, 1]


def test_edges(rendered, tmp_path, monkeypatch):
    edges, photo = recipe_module("edges"), Image.open(read_manifest(rendered)[0].image)
    for part in ("train", "val"):
        for name in ("images", "groundTruth"):
            (tmp_path / name / part).mkdir(parents=True)
        photo.save(tmp_path / "images" / part / "a.jpg")
        drawn = np.array([{"Boundaries": np.uint8(photo_edges(np.array(photo)))}], object)
        savemat(tmp_path / "groundTruth" / part / "a.mat", {"groundTruth": drawn})
    monkeypatch.setattr(edges, "STEPS", 1)
    edges.main(tmp_path, tmp_path / "run")
    assert_trained(tmp_path / "run", "edges")


def test_snap(rendered, tiny_models, tmp_path):
    recipe_module("snap").main(tmp_path, rendered, [rendered], str(tiny_models.relative), 1)
    assert_trained(tmp_path, "snap")


def test_free_photos(rendered, tmp_path):
    recipe_module("free_photos").main(tmp_path, rendered)
    assert len(list(tmp_path.iterdir())) == 10


def test_outline(rendered, tmp_path):
    large = write_scenes(tmp_path / "large", 1, seed=3, size=(640, 704))
    recipe_module("outline").main(tmp_path / "run", large, [rendered], 1)
    assert_trained(tmp_path / "run", "outline")


def test_matting(masked, tmp_path):
    for photo, mask in zip(*(sorted(folder.iterdir()) for folder in masked), strict=True):
        Image.open(photo).save(tmp_path / f"{photo.stem}.jpg")
        Image.fromarray(np.pad(np.full((200, 200), 255, np.uint8), ((60, 60), (76, 76)))).save(
            tmp_path / f"{mask.stem}_mask.png"
        )
    recipe_module("matting").main(tmp_path, tmp_path / "run", 2, 1)
    assert_trained(tmp_path / "run", "matting")


def test_interpolator(rendered, tmp_path):
    recipe_module("interpolator").main(tmp_path, [], rendered, 1, 1)
    assert_trained(tmp_path, "completion")


def test_saliency(masked, tmp_path, monkeypatch):
    monkeypatch.setattr(recipe_module("saliency"), "STEPS", 1)
    recipe_module("saliency").main(*masked, tmp_path)
    assert_trained(tmp_path, "saliency")


def test_curator(rendered, tmp_path):
    recipe_module("curator").main(tmp_path, [], [rendered], 1, 2, None)
    assert_trained(tmp_path, "curator")


def test_stock(rendered, tmp_path):
    source = Source(rendered, exact=True, tokens=400, views=1, subjects=False)
    write_recipe(tmp_path / "a.toml", Recipe((source,), batch=1, detail=4, validation=0.0))
    recipe_module("stock").main(tmp_path / "run", tmp_path / "a.toml", 1)
    assert crispdepth.load(tmp_path / "run").kind == "disparity"


def test_labels_overlays_and_the_calibrator(masked, rendered, tiny_models, tmp_path, monkeypatch):
    """The large teachers' outputs are random here."""
    photos, opinions, rng = tmp_path / "everyday", tmp_path / "opinions", np.random.default_rng(0)
    photos.mkdir()
    taken = set()
    for _ in range(2):
        recipe_module("gather").gather(*masked, 1, photos, taken)
    files = sorted(photos.glob("*.jpg"))
    recipe_module("opinions").main(str(tiny_models.relative), opinions, files)
    for name, opinion in (
        ("dino", rng.integers(-50, 50, (8, 8, 3072), np.int8)),
        ("dpt", rng.random((32, 32), np.float32)),
        ("zoe", rng.uniform(1, 4, (32, 32))),
    ):
        (opinions / name).mkdir()
        for file in files:
            np.save(opinions / name / f"{file.stem}.npy", opinion)
    monkeypatch.setattr(recipe_module("large_head"), "STEPS", 1)
    recipe_module("large_head").main(opinions, tmp_path / "head", rendered, rendered)
    recipe_module("label").main(photos, opinions, tmp_path / "labelled", tmp_path / "head", None)
    recipe_module("overlay").main(tmp_path / "labelled", tmp_path / "overlaid", 1, 0)
    counts = [
        len(read_manifest(tmp_path / name / "pairs.csv")) for name in ("labelled", "overlaid")
    ]
    assert counts == [2, 1]

    things = [{"class": "car", "score": 0.99, "box": [0.2, 0.3, 0.6, 0.5]}]
    for file in files:
        write_text(tmp_path / "detections" / f"{file.stem}.json", json.dumps(things))
    rows = [
        {"image": pair.image, "depth": pair.depth, "kind": "metric"}
        for pair in read_manifest(rendered)[:1]
    ]
    for name in (
        "nyu.csv",
        "middlebury_whole.csv",
        "wide/scenes.csv",
        "lenses/scenes.csv",
        "scenes/scenes.csv",
    ):
        write_manifest(tmp_path / name, rows)
    monkeypatch.setattr(recipe_module("calibration_data"), "TOKENS", {48: 1})
    recipe_module("calibrator").main(tmp_path / "run", tmp_path, 1, False)
    assert_trained(tmp_path / "run", "metric")


def skyline(wire=False):
    """A dark wall that recedes under a pale sky, the sharp teacher's view of it, and its true
    disparity. The teacher puts the far end too near."""
    rows, columns = np.indices((320, 320))
    sky, true = rows < 120, np.float32(0.3 + 0.7 * columns / 319)
    pixels = np.where(sky[..., None], np.uint8([170, 200, 240]), np.uint8([60, 50, 40]))
    if wire:
        pixels[40] = 90
    own = -np.log(true + 2)
    sharp = np.stack([own, own, np.where(sky, -9, 9), np.where(sky, 9, -9)])
    return pixels, sharp, true * ~sky


def test_a_sky_gives_a_label_its_true_ratios_and_a_wire_in_it_is_left_in_doubt():
    pixels, sharp, true = skyline(wire=True)
    depth, doubtful = recipe_module("label").make_label(pixels, sharp, [5 + 3 * true], None)
    assert depth.kind == "relative"
    assert depth.values[220, 30] / depth.values[220, 290] == pytest.approx(
        true[220, 290] / true[220, 30], rel=0.05
    )
    assert doubtful[40].all() and not depth.sky[40].any() and depth.sky[60].all()


def test_a_sky_that_the_layout_puts_near_leaves_the_shift_open():
    pixels, sharp, true = skyline()
    layout = np.where(true > 0, true, np.float32(0.8))
    assert recipe_module("label").make_label(pixels, sharp, [layout], None)[0].kind == "disparity"


def test_the_rim_that_the_room_teacher_puts_too_near_does_not_bend_a_label():
    label, (rows, columns) = recipe_module("label"), np.indices((320, 320), np.float32)
    true = 0.3 + rows / 800 + columns / 1000
    sharp = np.stack([-np.log(true), -np.log(true), rows * 0 - 9, rows * 0 - 9])
    metres = 1 / true[2::4, 2::4]
    metres[:7] *= 0.7
    pixels = np.zeros((320, 320, 3), np.uint8)
    depth, _ = label.make_label(pixels, sharp, [label.room_layout(metres)], None)
    np.testing.assert_allclose(depth.inverse / depth.inverse.mean(), true / true.mean(), rtol=0.02)


def test_stereo_depth_gives_the_layout_and_a_backdrop_goes_behind_the_skyline(tmp_path):
    label, (pixels, sharp, true) = recipe_module("label"), skyline()
    stem = recipe_module("gather").name_of(Path("a.jpg"))
    for name in ("photos", "sharp"):
        (tmp_path / name).mkdir()
    for name in ("a.jpg", f"photos/{stem}.jpg"):
        Image.fromarray(pixels).save(tmp_path / name, quality=100, subsampling=0)
    np.save(tmp_path / "sharp" / stem, sharp)
    np.save(tmp_path / "a.npy", true)
    row = {"image": tmp_path / "a.jpg", "depth": tmp_path / "a.npy", "kind": "disparity"}
    write_manifest(tmp_path / "stereo.csv", [row])
    label.main(tmp_path / "photos", tmp_path, tmp_path / "out", None, tmp_path / "stereo.csv")
    (pair,) = read_manifest(tmp_path / "out/pairs.csv")
    assert pair.kind == "relative"

    stripes = np.uint8(np.indices((320, 320, 3))[1] % 8 * 30)
    label.write_pair(tmp_path / "b", stripes, Depth(true + 1, "relative", sky=true < 0), None)
    write_manifest(tmp_path / "b.csv", label.pair_rows(tmp_path))
    (other,), rng = read_manifest(tmp_path / "b.csv"), np.random.default_rng(0)
    light, depth = recipe_module("backdrop").before_backdrop(pair, other, rng)
    assert not depth.sky.any() and depth.values[:120].min() > depth.values[120:].max()
    assert light[:119].std(1).min() > 0.1 > light[120:].std(1).max()


def test_a_detected_car_gives_the_size_of_its_pixels():
    car = {"class": "car", "score": 0.99, "box": [0.2, 0.3, 0.6, 0.5]}
    cut_off = car | {"box": [0.2, 0.8, 0.6, 1.0]}
    (measure,) = recipe_module("known_sizes").measures([car, cut_off], 300, 400)
    assert measure.metres_a_pixel == pytest.approx(1.5 / 60)


def test_blend_ship_and_graphs(tiny_models, tmp_path, monkeypatch):
    config, network = read_model(tiny_models.relative)
    trunk, config = read_trunk(tiny_models.relative, config), replace(config, holds_trunk=True)
    first = trunk.vit.layernorm.weight.clone()
    trunk.vit.layernorm.weight += 1
    write_model(tmp_path / "tuned", config, network, trunk)
    recipe_module("blend").main(
        tmp_path / "tuned", tiny_models.relative, tmp_path / "blended", 0.25
    )
    blended = read_trunk(tmp_path / "blended", config).vit.layernorm.weight
    np.testing.assert_allclose(blended, first + 0.25, atol=1e-3)

    ship = recipe_module("ship")
    with pytest.raises(SystemExit, match="another trunk"):
        ship.ship(tmp_path / "blended", "indoor")
    monkeypatch.setattr(ship, "WEIGHTS", tmp_path)
    (tmp_path / "indoor").mkdir()
    ship.ship(WEIGHTS / "indoor", "indoor")
    assert_trained(tmp_path / "indoor", "indoor")

    graphs = recipe_module("graphs")
    monkeypatch.setattr(graphs, "shipped_specs", lambda: [OUTLINE])
    graphs.main(tmp_path / "graphs")
    assert (tmp_path / "graphs/outline.onnx").stat().st_size == pytest.approx(
        OUTLINE.onnx.stat().st_size, rel=0.2
    )
