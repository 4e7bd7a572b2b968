"""The measures of cleanliness, and the parts of the network that keep surfaces clean."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from crispdepth import Camera
from crispdepth.metrics.surfaces import stray_edges, surface_errors
from crispdepth.sharpedge.boundary import PlanarBoundaryHead, flatten_bumps, planar_extremes
from crispdepth.sharpedge.labels import edge_heights, foreground_label, wide_foreground_label

CAMERA, (ROWS, COLUMNS) = Camera(400), np.indices((80, 100))
SLOPES = st.floats(-0.04, 0.04)


def plane(degrees):
    """It leans back by so much, as a floor does by 90."""
    normal = np.array([0, np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])
    return -2 / (CAMERA.rays(ROWS, COLUMNS, ROWS.shape) @ normal), normal


def ramp(down, across):
    return (down * torch.arange(40.0)[:, None] + across * torch.arange(40.0))[None, None]


def test_the_normal_error_is_the_angle_between_two_planes():
    (truth, normal), (other, _) = plane(10), plane(35)
    errors = surface_errors(other, truth, CAMERA, np.broadcast_to(normal, (80, 100, 3)))
    assert errors["normal_error"] == pytest.approx(25, abs=0.01)
    assert errors["ripple"] == pytest.approx(0, abs=0.01)
    assert errors["predicted_normal_error"] == pytest.approx(0, abs=0.01)


def test_a_plaid_that_absrel_cannot_see_is_ripple():
    """Points 2 px to each side of a wave of 8 px see a slope of amplitude × focal ÷ 2 at most."""
    truth = plane(0)[0]
    wavy = truth * (1 + 0.001 * np.sin(COLUMNS * np.pi / 4))
    wanted = np.degrees(np.arctan(0.2 * np.abs(np.cos(np.arange(8) * np.pi / 4)))).mean()
    assert surface_errors(wavy, truth, CAMERA, None)["ripple"] == pytest.approx(wanted, rel=0.05)


def test_normals_need_a_lens_and_stray_edges_do_not():
    errors = surface_errors(*[plane(0)[0]] * 2, None, None)
    assert errors.pop("stray_edges") == 0
    assert np.isnan(list(errors.values())).all()


@pytest.mark.parametrize(("off", "share"), [(3, 0), (4, 0.5), (5, 1)])
def test_an_edge_is_stray_beyond_three_pixels_unless_a_hole_is_near(off, share):
    truth, drawn = (1.0 + (at <= COLUMNS) for at in (50, 50 + off))
    assert stray_edges(drawn, truth) == share
    truth[:, 57] = np.nan
    assert stray_edges(drawn, truth) == 0


def test_evaluate_reports_them_with_shaded_normals(cli, scenes, tiny_models, tmp_path):
    options = "--json", tmp_path / "a.json", "--report", tmp_path / "report"
    assert "Ripple" in cli("evaluate", scenes, "--model", tiny_models.relative, *options).out
    metrics = json.loads((tmp_path / "a.json").read_text())["metrics"]
    assert 0 < metrics["normal_error"] < 180
    assert 0 < metrics["predicted_normal_error"] < 180
    assert "Prediction, shaded" in (tmp_path / "report" / "index.html").read_text("utf-8")


@given(SLOPES, SLOPES)
def test_a_slope_opens_no_gap(down, across):
    lower, higher = planar_extremes(ramp(down, across))
    assert (higher - lower)[..., 8:-8, 8:-8].max() < 1e-4


def test_a_step_on_a_slope_opens_a_gap_of_its_own_height():
    lower, higher = planar_extremes(ramp(0.01, 0) + 0.5 * (torch.arange(40) >= 20))
    torch.testing.assert_close(
        (higher - lower)[0, :, 20, 19:21], torch.full((3, 2), 0.5), atol=1e-3, rtol=0
    )


@given(SLOPES, SLOPES, st.integers(0, 99))
def test_smoothing_takes_out_noise_and_leaves_planes_and_steps(down, across, seed):
    clean = ramp(down, across) + 0.5 * (torch.arange(40) >= 20)
    noise = 0.002 * torch.randn(clean.shape, generator=torch.Generator().manual_seed(seed))
    bumps = torch.full((1, 3, 40, 40), 0.01)
    assert (flatten_bumps(clean, bumps) - clean).abs().max() < 3e-4
    assert (flatten_bumps(clean + noise, bumps) - clean).std() < 0.4 * noise.std()


@pytest.mark.parametrize(
    ("height", "belief", "is_drawn"), [(0.05, -9, False), (0.05, 9, True), (0.6, -9, True)]
)
def test_a_low_step_is_drawn_only_where_it_is_believed(height, belief, is_drawn):
    torch.manual_seed(0)
    head, depth = PlanarBoundaryHead(4), height * (torch.arange(12.0) >= 6).expand(1, 1, 12, 12)
    head.edge_head[-1].bias.data[:] = belief
    given = torch.randn(1, 3, 48, 48), depth, torch.randn(1, 4, 12, 12), depth
    found = head(*given)
    gap = (found.far - found.near)[0, 0, 6, 5].item()
    assert gap > height / 2 if is_drawn else gap == 0
    torch.testing.assert_close(head(*given, (0, 2, 3, 3)).near, found.near)


def test_the_side_is_taught_far_from_a_step_but_not_between_two():
    log_depth = np.repeat(np.float32([0, 0.5, 1]), [40, 20, 40]) * np.ones((9, 1), np.float32)
    steps = edge_heights(log_depth)
    label = wide_foreground_label(log_depth, steps, foreground_label(log_depth, steps)[0])[4]
    assert label[[10, 25, 44, 50, 55, 75, 90]].tolist() == [-1, 1, 0, -1, 1, 0, -1]
