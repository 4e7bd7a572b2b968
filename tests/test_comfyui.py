"""The nodes, loaded and called as ComfyUI does."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import crispdepth
from crispdepth.comfyui import NODE_CLASS_MAPPINGS as NODES

ROOT = Path(__file__).parents[1]


def call(name, **inputs):
    with torch.inference_mode():
        return getattr(NODES[name](), NODES[name].FUNCTION)(**inputs)


@pytest.fixture
def image(photo):
    return torch.tensor(np.stack([photo, photo[:, ::-1]])) / 255


def test_the_example_workflow_runs_on_a_batch(image, photo, tiny_models, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    assert runpy.run_path(ROOT / "__init__.py")["NODE_CLASS_MAPPINGS"] is NODES
    workflow = json.loads((ROOT / "example_workflows/crispdepth.json").read_text())
    sources = {link[0]: link[1:3] for link in workflow["links"]}
    results = {"LoadImage": (image,)}
    names = {node["id"]: node["type"] for node in workflow["nodes"]}
    for node in (node for node in workflow["nodes"] if node["type"] in NODES):
        wanted, inputs = NODES[node["type"]].INPUT_TYPES()["required"], {}
        for port in node["inputs"]:
            assert wanted[port["name"]][0] == port["type"]
            source, slot = sources[port["link"]]
            inputs[port["name"]] = results[names[source]][slot]
        inputs |= zip(
            [name for name in wanted if name not in inputs], node["widgets_values"], strict=True
        )
        inputs |= {"model": str(tiny_models.relative)} if "model" in inputs else {}
        results[node["type"]] = call(node["type"], **inputs)
        for kind, value in zip(
            NODES[node["type"]].RETURN_TYPES, results[node["type"]], strict=True
        ):
            if kind != "CRISP_DEPTH":
                assert (value.shape[:3], value.dtype) == (image.shape[:3], torch.float32)
                assert value.ndim == {"IMAGE": 4, "MASK": 3}[kind]
                assert 0 <= value.min() < value.max() <= 1
    assert results.keys() > NODES.keys()

    depth = crispdepth.load(tiny_models.relative)(photo)
    for name, expected in (
        ("Depth", np.dstack([depth.to_pil()] * 3) / 255),
        ("Normals", (depth.normals * [-1, 1, 1] + 1) / 2),
        ("Matte", crispdepth.effects.matte(photo, depth)),
        ("Bokeh", crispdepth.effects.bokeh(photo, depth) / 255),
    ):
        np.testing.assert_allclose(results[f"Crispdepth{name}"][0][0], expected, atol=0.005)


def test_refine_keeps_the_greys_and_shares_one_map(image):
    small = torch.linspace(0.2, 0.6, 30).expand(1, 3, 20, 30).permute(0, 2, 3, 1)
    picture, depths = call("CrispdepthRefine", image=image, depth_image=small, white_is_near=False)
    assert picture.shape == image.shape
    assert picture[:, :, [0, -1]].mean((0, 1, 3)).tolist() == pytest.approx([0.2, 0.6], abs=0.01)
    assert [depth.kind for depth in depths] == ["affine"] * 2
    with pytest.raises(crispdepth.CrispdepthError, match="coloured"):
        call("CrispdepthRefine", image=image, depth_image=image, white_is_near=True)
    with pytest.raises(crispdepth.CrispdepthError, match="2 images and 3"):
        call(
            "CrispdepthRefine",
            image=image,
            depth_image=small.repeat(3, 1, 1, 1),
            white_is_near=True,
        )


def test_python_beside_a_clone_still_imports_the_package(tmp_path):
    (tmp_path / "crispdepth").symlink_to(ROOT)
    code = "import crispdepth; print(crispdepth.load.__name__)"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "load\n", done.stderr
