"""Python as users write it: what goes in, what comes out, a notebook, and a live source."""

import io
from pathlib import Path

import nbformat
import numpy as np
import pytest
import torch
from nbclient import NotebookClient
from PIL import ExifTags, Image

import crispdepth
from crispdepth import CrispdepthError, Depth
from crispdepth.io.photo import read_photo
from crispdepth.io.writing import encoded
from crispdepth.video import Steadier, live_depth

RED = crispdepth.wrap(lambda pixels: 1 + pixels[..., 0] / 50, "metric")
RED.best_refiner = "none"


@pytest.mark.parametrize(
    "form",
    [
        lambda pixels: encoded(pixels, "PNG"),
        lambda pixels: bytearray(encoded(pixels, "PNG")),
        lambda pixels: io.BytesIO(encoded(pixels, "TIFF")),
        torch.tensor,
        lambda pixels: torch.tensor(pixels).permute(2, 0, 1),
        lambda pixels: (torch.tensor(pixels).permute(2, 0, 1) / 255).requires_grad_(),
        lambda pixels: (torch.tensor(pixels)[None] / 255).half(),
    ],
)
def test_every_form_of_a_photo_gives_the_same_depth(photo, form):
    np.testing.assert_array_equal(RED(form(photo)), RED.predict(photo).values)


def test_an_open_file_is_turned_upright_and_read_once(photo, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(photo)).save(tmp_path / "a.png", exif=exif)
    depth = RED(photo)
    for work in (crispdepth.refine, crispdepth.effects.bokeh, crispdepth.effects.cut_out):
        with (tmp_path / "a.png").open("rb") as file:
            np.testing.assert_array_equal(work(file, depth), work(photo, depth))
    with (tmp_path / "a.png").open("rb") as file:
        assert len(crispdepth.effects.point_cloud(file, depth).points) == depth.values.size
    with (tmp_path / "a.png").open("rb") as file:
        assert crispdepth.effects.coverage(file, depth).shape == depth.values.shape


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (b"no picture", "known format"),
        (io.StringIO("text"), "open as text"),
        (torch.zeros(3, 9, 3), "could be"),
        (torch.zeros(2, 3, 9, 9), "has shape"),
        (torch.full((3, 9, 9), -2.0), "from 0 to 1"),
        (encoded(np.zeros((9, 9, 3), np.uint8), "TIFF", tiffinfo={254: 1}), "raw"),
        (7, "not int"),
    ],
    ids=range(7),
)
def test_a_wrong_photo_is_named(source, cause):
    with pytest.raises(CrispdepthError, match=cause):
        read_photo(source)


def test_a_batch_is_a_tensor_of_four_axes(photo):
    batch = torch.tensor(np.stack([photo, photo[::-1]])).permute(0, 3, 1, 2)
    first, second = RED.predict_batch(batch)
    np.testing.assert_array_equal(first, np.asarray(second)[::-1])
    with pytest.raises(CrispdepthError, match="use predict"):
        RED.predict_batch(batch[0])


@pytest.mark.parametrize(
    ("kind", "greys"), [("metric", [255, 85, 0, 0]), ("disparity", [0, 85, 255, 0])]
)
def test_depth_is_an_array_and_a_white_near_picture(kind, greys):
    depth = Depth([[1, 2, 4, np.nan]], kind)
    assert np.asarray(depth) is depth.values
    assert np.array(depth, float).dtype == float
    assert np.array(depth.to_pil()).tolist() == [greys]


def test_a_live_source_is_steadied_and_read_one_frame_ahead(photo):
    taken, steady = [], Steadier()

    def camera():
        while True:
            taken.append(np.roll(photo, len(taken), 1))
            yield taken[-1]

    for index, depth in zip(range(4), live_depth(RED, camera()), strict=False):
        assert len(taken) <= index + 2
        np.testing.assert_array_equal(depth, steady(taken[index], RED(taken[index])))


def test_the_notebook_runs_and_shows_pictures(monkeypatch):
    monkeypatch.setenv("CRISPDEPTH_RUNTIME", "tuned")
    examples = Path(__file__).parents[1] / "examples"
    notebook = nbformat.read(examples / "tour.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": examples}}).execute()
    results = [cell.outputs[-1] for cell in notebook.cells if cell.cell_type == "code"]
    assert ["image/png" in result.data for result in results] == [True] * 5
