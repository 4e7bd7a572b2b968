"""The program as a separate process."""

import json
import os
import socket
import subprocess
import sys

import pytest
from PIL import Image

from crispdepth.models.presets import SHIPPED, TERMS, WEIGHTS
from crispdepth.nn.hub import HUB_TRUNK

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
