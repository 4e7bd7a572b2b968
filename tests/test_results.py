"""A result replaces only the same photo's earlier, unedited result, and appears whole."""

import json
import resource
import shutil
import signal
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import trimesh
from PIL import ExifTags, Image, PngImagePlugin

from crispdepth import CrispdepthError, Depth, effects, read_depth
from crispdepth.io.clips import Timing
from crispdepth.io.formats import FORMATS
from crispdepth.io.movies import movie
from crispdepth.io.results import origin_of_result


@pytest.fixture
def put(tmp_path, photo, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def put(name, rows=80, **options):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(photo[:rows]).save(name, **options)

    return put


@pytest.fixture
def predict(cli, tiny_models):
    return lambda *arguments, **expected: cli(
        "predict", "--model", tiny_models.metric, "--focal", 99, *arguments, **expected
    )


def listing(folder):
    return sorted(path.name for path in Path(folder).iterdir() if path.is_file())


@pytest.mark.parametrize("name", FORMATS)
def test_another_photos_result_and_the_users_own_file_are_kept(put, predict, name):
    put("day1/IMG.jpg", 70)
    put("day2/IMG.jpg", 60)
    Path("out").mkdir()
    ending = FORMATS[name].ending
    Path(f"out/IMG{ending}").write_bytes(b"mine")
    for day, base in (("day1", "IMG.jpg"), ("day2", "IMG.jpg.2"), ("day1", "IMG.jpg")):
        assert f"start with {base}\n" in predict(day, "-o", "out", "--format", name).err
    assert listing("out") == sorted(base + ending for base in ("IMG", "IMG.jpg", "IMG.jpg.2"))
    assert Path(f"out/IMG{ending}").read_bytes() == b"mine"


def test_with_no_extended_attributes_a_hidden_file_holds_the_seal(put, predict, monkeypatch):
    monkeypatch.delattr("os.setxattr", raising=False)
    put("a.jpg")
    for _ in range(2):
        predict("a.jpg", "-o", "out", "--format", "npy")
    assert listing("out") == listing("out/.crispdepth") == ["a.npy"]


def test_each_day_finds_its_own_result_again(put, predict, cli):
    for day, rows in (("day1", 70), ("day2", 60)):
        put(f"{day}/IMG.jpg", rows)
        predict(day, "-o", "out")
    for day, rows in (("day1", 70), ("day2", 60)):
        cli("refine", day, "out", "-o", f"{day}.exr")
        assert len(read_depth(f"{day}.exr").values) == rows


def test_a_photo_stays_the_same_when_moved_or_retouched_but_not_when_a_card_is_reused(put, predict):
    def shot_at(time):
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = time
        return {"exif": exif.tobytes()}

    put("card/a.jpg", **shot_at("2020:01:01 10:00:00"))
    predict("card", "-o", "out", "--format", "png,npy")
    Path("card").rename("disk")
    predict("disk", "-o", "out", "--format", "png,npy")
    put("disk/a.jpg", 50, **shot_at("2020:01:01 10:00:00"))
    predict("disk", "-o", "out", "--format", "png,npy")
    assert listing("out") == ["a.npy", "a_depth.png"]
    put("disk/a.jpg", 40, **shot_at("2021:01:01 10:00:00"))
    predict("disk", "-o", "out", "--format", "png,npy")
    assert [len(np.load(f"out/{name}")) for name in ("a.npy", "a.jpg.npy")] == [50, 40]


def test_an_edited_result_that_kept_its_tag_is_kept(put, predict):
    put("a.jpg")
    predict("a.jpg", "-o", "out", "--format", "png")
    with Image.open("out/a_depth.png") as image:
        info = PngImagePlugin.PngInfo()
        info.add_text("crispdepth", image.info["crispdepth"])
        image.putpixel((3, 3), 7)
        image.save("out/a_depth.png", pnginfo=info)
    edited = Path("out/a_depth.png").read_bytes()
    predict("a.jpg", "-o", "out", "--format", "png")
    predict("a.jpg", "-o", "out/a_depth.png", fails="--overwrite")
    assert Path("out/a_depth.png").read_bytes() == edited
    predict("a.jpg", "-o", "out/a_depth.png", "--overwrite")
    assert origin_of_result(Path("out/a_depth.png")) is not None


@pytest.mark.parametrize(
    "command",
    [
        "predict a.jpg -o x.npy",
        "refine a.jpg a.exr -o x.pfm",
        "bokeh a.jpg --focus 5,5 --depth a.exr -o x.jpg",
        "cloud a.jpg --depth a.exr -o x.ply",
        "cloud a.jpg --depth a.exr --mesh -o x.glb",
        "photo3d a.jpg --depth a.exr --seconds 0.1 -o x.mp4",
        "evaluate m.csv --json x.json",
    ],
)
def test_one_rule_serves_every_command(put, cli, tiny_models, command):
    put("a.jpg")
    Depth(np.linspace(1, 2, 80 * 120).reshape(80, 120), "metric").save("a.exr")
    Path("m.csv").write_text("image,depth,kind\na.jpg,a.exr,metric\n")
    words, output = command.split(), Path(command.split()[-1])
    words += ["--model", tiny_models.metric] * (words[0] in ("predict", "evaluate"))
    output.write_text('{"subject": "crispdepth, in my own words"}')
    cli(*words, fails="--overwrite")
    cli(*words, "--overwrite")
    cli(*words)
    if output.suffix in (".ply", ".glb"):
        assert trimesh.load_scene(output).geometry
    output.write_bytes(output.read_bytes() + b" ")
    cli(*words, fails="has been edited")


def test_not_even_overwrite_replaces_an_input(put, predict):
    put("in/a.jpg")
    put("in/a_depth.png")
    before = Path("in/a_depth.png").read_bytes()
    predict("in/a_depth.png", "-o", "in/a_depth.png", "--overwrite", fails="is an input")
    predict("in", "-o", "in", "--overwrite")
    assert Path("in/a_depth.png").read_bytes() == before


@contextmanager
def room_for(size):
    """Past this limit a write is short, as it is on a full disk."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.getsignal(signal.SIGXFSZ)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("share", [0.5, 0.999])
@pytest.mark.parametrize("suffix", "exr tiff npy pfm png jpg ply glb mp4 mkv".split())
def test_a_short_write_is_noticed_and_the_old_file_stays(tmp_path, photo, suffix, share):
    path, depth = tmp_path / f"a.{suffix}", Depth(1 + photo[..., 0] / 255, "metric")

    def write():
        if suffix in ("ply", "glb"):
            effects.point_cloud(photo, depth).save(path)
        elif suffix in ("mp4", "mkv"):
            with movie(path, {}, Fraction(1, 25), Fraction(25)) as add:
                add(photo if suffix == "mp4" else np.uint16(photo[..., 0]), Timing(0, 0, 1))
        else:
            depth.save(path)

    write()
    before = path.read_bytes()
    with pytest.raises((OSError, CrispdepthError)), room_for(int(share * len(before))):
        write()
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [before]


def write_clip(path, photo, count):
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", 25, width=120, height=80)
        for _ in range(count):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(photo, "rgb24")))
        file.mux(stream.encode(None))


@pytest.mark.parametrize(("output", "folder"), [("out", "out/a_frames"), ("z/z.####.exr", "z")])
def test_a_shorter_clip_leaves_none_of_the_last_runs_frames(put, predict, photo, output, folder):
    for count in (3, 2):
        write_clip("a.mp4", photo, count)
        predict("a.mp4", "-o", output, "--format", "exr")
        assert len(listing(folder)) == count


def test_a_hash_in_a_name_is_no_sequence(put, predict, photo):
    put("a.jpg")
    put("take1.png")
    predict("a.jpg", "-o", "take#.png")
    write_clip("shot#2.mp4", photo, 1)
    for output in ("out", "out", "out/cut#3.mp4"):
        predict("shot#2.mp4", "-o", output, "--format", "mp4")
    assert read_depth("take#.png").values.shape == (80, 120)
    assert listing("out") == ["cut#3.mp4", "shot#2_depth.mp4"]


def test_one_name_that_is_too_long_does_not_end_a_batch(put, predict):
    for name in ("a", "b" * 250, "c", "d"):
        put(f"in/{name}.jpg")
    predict("in", "-o", "out", "--format", "png", fails="too long")
    assert listing("out") == ["a_depth.png", "c_depth.png", "d_depth.png"]


def test_predict_says_what_its_files_hold(put, predict):
    put("a.jpg")
    assert "png: inverse depth in 16 bits, white near" in predict("a.jpg", "-o", "out").err


def test_evaluate_scores_neither_the_truth_nor_a_stale_file(put, cli):
    put("set/a.jpg")
    truth = np.linspace(1, 2, 80 * 120, dtype=np.float32).reshape(80, 120)
    np.save("set/a.npy", truth)
    Path("m.csv").write_text("image,depth,kind\nset/a.jpg,set/a.npy,metric\n")
    cli("evaluate", "m.csv", "--predictions", "set", "--kind", "metric", fails="the truth itself")
    for name in ("set/a_depth.png", "set/a_mm.png", "set/a_controlnet.png"):
        Depth(1.1 * truth, "metric").save(name)
    cli("evaluate", "m.csv", "--predictions", "set", "--json", "s.json")
    scored = json.loads(Path("s.json").read_text())["metrics"]["abs_rel"]
    assert scored == pytest.approx(0.1, abs=1e-3)
    for stale in (truth[::-1], 1.2 * truth):
        Depth(stale, "metric").save("stale.exr")
        shutil.move("stale.exr", "set/a.exr")
        cli("evaluate", "m.csv", "--predictions", "set", fails="hold different depth")
