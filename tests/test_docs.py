"""Run the manual's examples, a page at a time, on small stand-ins for the reader's files."""

import re
import shlex
import shutil
from pathlib import Path

import av
import numpy as np
import OpenEXR
import pytest
import typer
from PIL import Image

from crispdepth.cli.main import app
from crispdepth.data.manifest import read_manifest
from crispdepth.data.scenes.render import render_scene
from crispdepth.models import presets
from crispdepth.training.recipe import read_recipe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / each for each in ("README.md", "CONTRIBUTING.md", "recipes/README.md")]
PAGES += sorted(ROOT.glob("docs/*.md"))
ON_PUBLIC_DATA = ("docs/figures.md", "recipes/README.md")
"""Their commands take hours, so only their scripts and options are checked."""
OTHER_PROGRAMS = ("pip", "pytest", "hf", "tensorboard", "ruff", "mypy", "lint-imports", ".ci/run")
OTHER_LIBRARIES = re.compile(r"^(import|from) (bpy|diffusers|open3d)", re.M)
SHORTER = {"train": ("--steps", 1), "render": ("--count", 1)}


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(text):
    lines = re.split(r"\n|&&", text.replace("\\\n", " "))
    return [words for line in lines if (words := shlex.split(line, comments=True))]


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory, tiny_models):
    folder, frame = tmp_path_factory.mktemp("reader"), render_scene(4, (96, 128), scene_type="room")
    millimetres = np.uint16(frame.depth.values * 1000)
    for name in ("photos", "lidar", "theirs", "rooms"):
        (folder / name).mkdir()
    for name in ("photo.jpg", "room.jpg", "photos/0001.jpg", "rooms/0001.jpg"):
        Image.fromarray(frame.photo).save(folder / name)
    for name in ("lidar.png", "lidar/0001.png", "rooms/0001.png"):
        Image.fromarray(millimetres).save(folder / name)
    disparity = np.uint8(255 * frame.depth.inverse / frame.depth.inverse.max())
    for name in ("depth.png", "theirs/0001.png"):
        Image.fromarray(disparity).save(folder / name)
    for name in ("scans.csv", "test.csv"):
        (folder / name).write_text(
            "image,depth,kind,scale\nrooms/0001.jpg,rooms/0001.png,metric,1000\n"
        )
    (folder / "nyu").mkdir()
    Image.fromarray(frame.photo).resize((640, 480)).save(folder / "nyu/rgb_00001.jpg")
    Image.fromarray(millimetres).resize((640, 480), 0).save(folder / "nyu/sync_depth_00001.png")
    (folder / "points.csv").write_text("40,50,2.5\n")
    OpenEXR.File({}, {"RGB": np.float32(frame.photo / 255)}).write(str(folder / "plate.0001.exr"))
    for name, picture in (
        ("clip.mov", frame.photo),
        ("their_depth.mp4", np.dstack([disparity] * 3)),
    ):
        with av.open(folder / name, "w") as file:
            stream = file.add_stream("libx264", 25, width=128, height=96)
            for each in (av.VideoFrame.from_ndarray(picture, "rgb24"), None):
                file.mux(stream.encode(each))
    shutil.copytree(ROOT / "examples", folder / "examples")
    shutil.copytree(presets.WEIGHTS, folder / "weights", ignore=shutil.ignore_patterns("trunk"))
    for name, tiny in (("general", tiny_models.relative), ("indoor", tiny_models.metric)):
        shutil.copytree(tiny, folder / "weights" / name, dirs_exist_ok=True)
    return folder


def check_options(words):
    """A command that is not run here must still exist, with each option that it is given."""
    options = {each for each in words if each.startswith("--")}
    if words[0] == "crispdepth":
        command = typer.main.get_command(app).commands[words[1]]
        assert options <= {name for each in command.params for name in each.opts}, words
    elif script := next((each for each in words if each.endswith(".py")), None):
        source = (ROOT / script).read_text(encoding="utf-8")
        assert all(each.removeprefix("--") in source for each in options), words


def run_command(words, cli):
    if words[0] == "torchrun":  # tests/test_runs.py starts real processes
        check_options(words[words.index("crispdepth") :])
    elif words[0] == "python" or words[1:2] == ["app"] or any("-hf" in each for each in words):
        check_options(words)
    elif words[0] not in OTHER_PROGRAMS:
        assert words[0] == "crispdepth", words
        if "--minutes" in words:
            del words[words.index("--minutes") : words.index("--minutes") + 2]
        cli(*words[1:], *SHORTER.get(words[1], ()))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_examples_work(page, readers_files, tmp_path, monkeypatch, cli):
    shutil.copytree(readers_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    if not any(
        re.search(r"crispdepth curate|model metric|\"metric\"\)", text) for _, text in blocks(page)
    ):
        monkeypatch.setattr(presets, "WEIGHTS", tmp_path / "weights")
    names = {}
    for language, text in blocks(page):
        if language == "sh":
            for words in commands(text):
                if name_of(page) in ON_PUBLIC_DATA:
                    check_options(words)
                else:
                    run_command(words, cli)
        elif language == "python":
            code = compile(text, name_of(page), "exec")
            if not OTHER_LIBRARIES.search(text):
                exec(code, names)
        elif language == "toml":
            Path("example.toml").write_text(text)
            assert read_recipe(Path("example.toml")).data
        else:
            assert language == "csv"
            Path("example.csv").write_text(text)
            assert read_manifest(Path("example.csv"))[0].read()[1].valid.all()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{path}#{anchor}"
