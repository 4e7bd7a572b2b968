"""The program as a separate process."""

import inspect
import json
import os
import socket
import subprocess
import sys

import pytest
from PIL import Image

from crispdepth.models.presets import SHIPPED, TERMS, WEIGHTS
from crispdepth.nn.hub import HUB_TRUNK
from crispdepth.sharpedge.network import SharpEdge

MAIN = "from crispdepth.cli.main import main; main()"


def run(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, **environment}
    )


def test_help_imports_no_torch():
    done = run(f"import sys; sys.modules['torch'] = None; {MAIN}", "--help")
    assert done.returncode == 0
    assert "predict" in done.stdout


@pytest.mark.parametrize(("command", "module"), [("train", "lightning"), ("render", "embreex")])
def test_a_missing_extra_names_its_install_command(tmp_path, command, module):
    done = run(f"import sys; sys.modules[{module!r}] = None; {MAIN}", command, "-o", tmp_path)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert 'pip install ".[train]"' in line


def test_with_no_network_a_folder_that_lacks_its_trunk_says_what_to_fetch(tmp_path, photo):
    settings = {"crispdepth": 1, "kind": "relative", "trunk": HUB_TRUNK, "trunk_width": 384}
    (tmp_path / "config.json").write_text(json.dumps(settings | {"tokens": 768}))
    Image.fromarray(photo).save(tmp_path / "a.jpg")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "NO_PROXY": "*",
            "no_proxy": "*",
        }
        done = run(
            MAIN, "predict", tmp_path / "a.jpg", "-o", tmp_path / "out", "--model", tmp_path, **hub
        )
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert f"hf download {HUB_TRUNK}" in line
    assert not (tmp_path / "out").exists()


def test_a_preset_needs_no_download_and_opens_no_connection(tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "a.jpg")
    guard = (
        "import os, sys; sys.addaudithook(lambda event, _: "
        "event in ('socket.connect', 'socket.getaddrinfo') and os._exit(9))"
    )
    done = run(
        f"{guard}; {MAIN}",
        "predict",
        tmp_path / "a.jpg",
        "-o",
        tmp_path / "out",
        "--runtime",
        "tuned",
        HF_HUB_CACHE=str(tmp_path / "hub"),
    )
    assert done.returncode == 0, done.stderr
    assert sorted(os.listdir(tmp_path / "out")) == ["a_depth.png", "a_preview.jpg"]


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_weights_are_small_and_have_a_card(name):
    assert (WEIGHTS / name / "model.safetensors").stat().st_size < (
        45e6 if name == "trunk" else 10e6
    )
    card = (WEIGHTS / name / "README.md").read_text(encoding="utf-8")
    assert "recipes/" in card
    assert {each for each in TERMS if each in card} <= set(SHIPPED[name].data)
    assert any(each in card for each in SHIPPED[name].data)


def test_the_list_of_weights_gives_their_terms(cli):
    listed = cli("models").out
    assert set(SHIPPED) == {each.name for each in WEIGHTS.iterdir()}
    assert all(each in listed for each in (*SHIPPED, *TERMS.values()))


WITHOUT_TORCH = (
    "import sys; sys.modules.update(dict.fromkeys("
    "['torch', 'transformers', 'onnx', 'onnxruntime', 'huggingface_hub']));"
)


@pytest.mark.parametrize(
    "command",
    [
        "predict {photo} -o {out} --runtime torch",
        "predict {photo} -o {out} --device cuda",
        "predict {photo} -o {out} --refiner ecfnet --runtime tuned",
        "predict {photo} -o {out} --model some/hub-name",
        "curate {scenes} -o {out}",
        "export -o {out}.onnx",
    ],
)
def test_without_torch_one_line_gives_the_install_command(tmp_path, scenes, command):
    places = {"photo": scenes.with_name("000000.png"), "scenes": scenes, "out": tmp_path / "out"}
    done = run(WITHOUT_TORCH + MAIN, *(word.format(**places) for word in command.split()))
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert 'pip install ".[torch]"' in line


def test_the_presets_need_no_torch(tmp_path, scenes):
    photo = scenes.with_name("000000.png")
    commands = [
        ["predict", photo, "-o", tmp_path / "a.exr", "--quality", "best"],
        ["refine", photo, tmp_path / "a.exr", "-o", tmp_path / "b.exr"],
        ["bokeh", photo, "-o", tmp_path / "a.jpg"],
        ["evaluate", scenes, "--model", "indoor", "--json", tmp_path / "a.json"],
    ]
    code = "from crispdepth.cli.main import app\n" + "".join(
        f"app({list(map(str, words))!r}, standalone_mode=False)\n" for words in commands
    )
    done = run(WITHOUT_TORCH + code, CRISPDEPTH_RUNTIME="tuned")
    assert done.returncode == 0, done.stderr
    assert sorted(os.listdir(tmp_path)) == ["a.exr", "a.jpg", "a.json", "b.exr"]


def test_the_network_is_few_calls_from_the_command(cli, scenes, tiny_models, tmp_path, monkeypatch):
    forward, stacks = SharpEdge.forward, []

    def noted(*arguments):
        frames = [
            frame for frame in inspect.stack(0) if f"{os.sep}crispdepth{os.sep}" in frame.filename
        ]
        stacks.append([frame.function for frame in frames])
        return forward(*arguments)

    monkeypatch.setattr(SharpEdge, "forward", noted)
    cli("predict", scenes.with_name("000000.png"), "-o", tmp_path, "--model", tiny_models.relative)
    assert stacks[0].index("predict") + 2 <= 9
