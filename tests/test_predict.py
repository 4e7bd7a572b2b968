import json
import shutil
from pathlib import Path

import numpy as np
import OpenEXR
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

import crispdepth
from crispdepth import Camera, CrispdepthError, read_depth
from crispdepth.io.formats import FORMATS
from crispdepth.io.naming import match_results, plan_outputs


@pytest.fixture
def put(tmp_path, photo, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def put(*names):
        for number, name in enumerate(names):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(photo[number:]).save(name)

    return put


@pytest.fixture
def predict(cli, tiny_models):
    return lambda *arguments, **expected: cli(
        "predict", "--model", tiny_models.metric, *arguments, **expected
    )


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file() and ".crispdepth" not in path.parts
    }


@pytest.mark.parametrize("shape", [(1, 1), (37, 1001), (200, 1200), (1001, 1), (301, 203)])
def test_any_size_gives_positive_depth_of_that_size(tiny_models, shape):
    pixels = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    depth = crispdepth.load(tiny_models.relative).predict(pixels)
    assert depth.values.shape == depth.sky.shape == shape
    assert depth.values.dtype == np.float32
    assert (depth.values > 0).all()


def test_metres_follow_the_option_then_exif_then_the_training_camera(tiny_models, tmp_path, photo):
    model, exif = crispdepth.load(tiny_models.metric), Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 36
    Image.fromarray(photo).save(tmp_path / "a.png", exif=exif.tobytes())
    depths = (
        model.predict(tmp_path / "a.png", Camera(300)),
        model.predict(tmp_path / "a.png"),
        model.predict(photo),
    )
    assert [each.camera.source for each in depths] == ["given", "exif", "assumed"]
    assert [each.camera.fx for each in depths] == pytest.approx([300, 120, (80 * 120) ** 0.5])
    for each in depths[1:]:
        np.testing.assert_allclose(each.values / each.camera.fx, depths[0].values / 300, rtol=1e-5)


def test_every_format_holds_the_models_depth(put, predict, tiny_models):
    put("a.jpg")
    predict("a.jpg", "-o", "out", "--format", ",".join(FORMATS), "--focal", 150)
    assert set(contents("out")) == {"a" + each.ending for each in FORMATS.values()}
    expected = crispdepth.load(tiny_models.metric).predict("a.jpg", Camera(150)).values
    for name in ("a.exr", "a.tiff", "a.npy", "a.pfm", "a_depth.png", "a_mm.png"):
        np.testing.assert_allclose(read_depth(f"out/{name}", "metric").values, expected, atol=1e-3)


def test_folders_are_mirrored_and_a_broken_file_is_skipped(put, predict):
    put("in/a.jpg", "in/a.png", "in/été 2/B.JPG", "in/v1.2.webp")
    Path("in/broken.jpg").write_text("no photo")
    Path("in/notes.txt").write_text("no photo")
    Path("in/._a.jpg").write_text("a resource fork")
    predict("in", "-o", "out", "--format", "npy", "--focal", 99, fails="broken.jpg")
    rows = {name: len(np.load(f"out/{name}")) for name in contents("out")}
    assert rows == {"a.jpg.npy": 80, "a.png.npy": 79, "été 2/B.npy": 78, "v1.2.npy": 77}


@pytest.mark.parametrize("output", ["in", "in/out"])
def test_a_rerun_into_the_input_folder_changes_nothing(put, predict, output):
    put("in/a.jpg", "in/a_depth.png", "in/b.tiff", "in/c.jpg", "in/c_preview.jpg")
    inputs, command = contents("in"), ("in", "-o", output, "--format", ",".join(FORMATS))
    predict(*command)
    first = contents("in")
    assert len(first) == len(inputs) * (1 + len(FORMATS))
    assert inputs.items() <= first.items()
    predict(*command)
    assert contents("in") == first


def test_true_depth_beside_a_photo_is_kept(put, predict):
    put("a.jpg", "a_depth.png", "b.jpg")
    OpenEXR.File({}, {"Z": np.ones((2, 2), np.float32)}).write("b.exr")
    before = contents(".")
    predict("a.jpg", "b.jpg", "-o", ".", "--format", "png,exr")
    assert before.items() < contents(".").items()


def test_one_file_takes_its_format_from_its_name(put, predict):
    put("a.jpg")
    for _ in range(2):
        predict("a.jpg", "-o", "new/b.PNG")
    assert list(contents("new")) == ["b.PNG"]
    assert read_depth("new/b.PNG").camera.source == "assumed"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.png -o a.png", "is an input"),
        ("a.png -o link.png", "is an input"),
        ("a.png -o b.png", "did not write"),
        ("a.png b.png -o c.exr", "several results"),
        ("a.png -o c.exr --format npy", "needs a .npy"),
        ("a.png -o c.webp", "a depth file ends in"),
        ("a.png -o out --format jpeg", "unknown format"),
        ("a.png -o out --focal 0", "focal length"),
        ("a.png -o out --device abacus", "not available"),
        ("a.png -o out --model best", "no preset"),
        ("a.png -o out --model .", "not a crispdepth model"),
        ("a.png -o a.png/out", "a.png"),
        ("absent.png -o out", "does not exist"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(put, predict, arguments, cause):
    put("a.png", "b.png")
    Path("link.png").symlink_to("a.png")
    before = contents(".")
    predict(*arguments.split(), fails=cause)
    assert contents(".") == before


def test_millimetres_are_refused_for_relative_depth(put, cli, tiny_models):
    put("a.png")
    cli(
        "predict",
        "a.png",
        "-o",
        "out",
        "--model",
        tiny_models.relative,
        "--format",
        "png,mm",
        fails="needs metres",
    )
    assert not Path("out").exists()


def test_damaged_and_newer_models_are_named(tiny_models, tmp_path):
    folder = shutil.copytree(tiny_models.metric, tmp_path / "model")
    (folder / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(CrispdepthError, match="safetensors: cannot be read"):
        crispdepth.load(folder)
    (folder / "config.json").write_text(json.dumps({"crispdepth": 99}))
    with pytest.raises(CrispdepthError, match="newer"):
        crispdepth.load(folder)


stems = st.sampled_from(["a", "A", "a.jpg", "a_depth", "b/a", "b/c/a", "c/a"])


@given(st.sets(st.tuples(stems, st.sampled_from([".jpg", ".JPG", ".png"])), min_size=1))
def test_two_photos_never_share_an_output(parts):
    photos = sorted(Path("/in", stem + suffix) for stem, suffix in parts)
    plans = plan_outputs(photos, Path("/in"), Path("/absent"), lambda _: list(FORMATS.values()))
    names = [str(path).lower() for plan in plans for path in plan.values()]
    assert len(set(names)) == len(photos) * len(FORMATS)


@given(st.sets(st.tuples(stems.filter(str.islower), st.sampled_from([".jpg", ".png"])), min_size=1))
def test_each_photo_finds_its_own_result(tmp_path_factory, parts):
    folder = tmp_path_factory.mktemp("results")
    photos = sorted(Path("/in", stem + suffix) for stem, suffix in parts)
    written = [
        plan[FORMATS["npy"]]
        for plan in plan_outputs(photos, Path("/in"), folder, lambda _: [FORMATS["npy"]])
    ]
    for path in written:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert list(match_results(photos, folder).values()) == [[path] for path in written]
