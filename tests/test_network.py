import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from crispdepth import Depth
from crispdepth.nn.layers import shuffle, unshuffle
from crispdepth.nn.losses import gradient_difference, gradient_matching, silog
from crispdepth.sharpedge.boundary import BoundaryHead
from crispdepth.sharpedge.decoders.crf import window_tables
from crispdepth.sharpedge.labels import (
    away_from_edges,
    edge_heights,
    foreground_label,
    gradient_label,
    height_label,
    log_depth_map,
    sky_label,
)
from crispdepth.sharpedge.network import fuse
from crispdepth.sharpedge.sky import against_sky, clean_sky

STEP = np.where(np.arange(40) < 20, 0, 0.5).astype(np.float32) * np.ones((30, 1), np.float32)


def columns(mask):
    return np.flatnonzero(mask.any(0)).tolist()


@given(st.integers(1, 16), st.integers(1, 16), st.sampled_from([0, 3]))
def test_a_cell_attends_to_exactly_its_shifted_window(rows, width, shift):
    cells, slots, mask = window_tables(rows, width, shift)
    y, x = np.divmod(np.arange(rows * width), width)
    window = (y - shift) // 7 * 100 + (x - shift) // 7
    for cell, slot in enumerate(slots):
        seen = cells.reshape(-1, 49)[slot // 49][mask[slot // 49, slot % 49] == 0]
        assert sorted(seen) == np.flatnonzero(window == window[cell]).tolist()


def test_unshuffle_undoes_shuffle():
    maps = torch.arange(2 * 32 * 3 * 5.0).reshape(2, 32, 3, 5)
    assert shuffle(maps, 4).shape == (2, 2, 12, 20)
    assert torch.equal(unshuffle(shuffle(maps, 4), 4), maps)


def test_fusion_is_a_weighted_sum_of_depths():
    depths, weights = torch.tensor([2.0, 6]), torch.tensor([3.0, 1])
    assert fuse(depths.log()[None], weights.log()[None]).exp().item() == pytest.approx(3)


def test_the_papers_losses_by_hand():
    error = torch.tensor([[[[0.1, 0.3, 9]]]])
    assert silog(error, torch.tensor([[[[1.0, 1, 0]]]])).item() == pytest.approx(
        10 * (0.05 - 0.85 * 0.04) ** 0.5, rel=1e-4
    )
    maps = torch.tensor([[[[0.0, 1], [0, 1]]]])
    assert gradient_difference(maps + 5, maps) == 0
    assert gradient_difference(maps, 0 * maps) == 1


def test_losses_are_finite_with_no_valid_pixel():
    error = torch.ones(2, 1, 8, 8, requires_grad=True)
    loss = silog(error, 0 * error.detach()) + gradient_matching(error, 0 * error.detach(), (1, 2))
    loss.backward()
    assert loss.item() < 0.01
    assert not error.grad.any()


@given(st.integers(0, 1000))
def test_neither_surface_overshoots_the_coarse_depth(seed):
    torch.manual_seed(seed)
    stage, depth = BoundaryHead(4), torch.randn(1, 1, 12, 12)
    torch.nn.init.normal_(stage.mixtures.weight, std=5)
    found = stage(torch.randn(1, 3, 48, 48), depth, torch.randn(1, 4, 12, 12), depth)
    assert (found.near <= depth).all()
    assert (found.far >= depth).all()
    assert (found.near >= -F.max_pool2d(-depth, 9, 1, 4) - 1e-5).all()
    assert (found.far <= F.max_pool2d(depth, 9, 1, 4) + 1e-5).all()


def test_a_training_window_sees_what_prediction_sees(tiny_network):
    torch.manual_seed(0)
    tokens, cls_token = torch.randn(1, 14, 20, 64), torch.randn(1, 64)
    photo = torch.randn(1, 3, 14 * 16, 20 * 16)
    whole = tiny_network(tokens, cls_token, photo)
    part = tiny_network(tokens, cls_token, photo[..., :224, 96:], torch.tensor([[0, 6]]))
    torch.testing.assert_close(part.coarse, whole.coarse)
    aligned, shifted = (
        (part.depth - whole.depth[..., at : at + 56]).abs().mean() for at in (24, 20)
    )
    assert aligned < 0.3 * shifted


def test_a_soft_edge_moves_onto_the_photos_edge_or_is_dropped():
    def photo(column):
        return np.where(np.arange(40)[:, None] < column, 0, 200).astype(np.uint8) * np.ones(
            (30, 1, 3), np.uint8
        )

    assert columns(gradient_label(STEP, photo(23), exact=True)) == [19]
    assert columns(gradient_label(STEP, photo(23), exact=False)) == [22]
    assert columns(gradient_label(STEP, photo(33), exact=False)) == []


def test_holes_and_slopes_are_no_steps():
    holed = np.where(STEP > 0, np.nan, np.float32(1))
    assert not gradient_label(holed, np.zeros((30, 40, 3), np.uint8), exact=True).any()
    assert not foreground_label(holed)[1].any()
    assert not foreground_label(np.cumsum(np.full((30, 40), 0.05, np.float32), 1))[1][:, 6:-6].any()


def test_labels_around_a_step():
    is_near, weight = foreground_label(STEP)
    assert columns(weight == weight.max()) == [19, 20]
    assert columns(is_near & (weight > 0)) == [15, 16, 17, 18, 19]
    assert columns(~away_from_edges(STEP)) == list(range(16, 24))


@pytest.mark.parametrize("depth", [Depth(np.exp(STEP), "metric"), Depth(-7 * STEP, "disparity")])
def test_levels_rise_with_distance_for_every_kind(depth):
    log_depth = log_depth_map(depth)
    np.testing.assert_allclose(log_depth - log_depth.min(), STEP, atol=1e-5)


def test_sky_is_behind_everything_and_unknown_without_a_mask():
    values = np.where(STEP > 0, np.nan, 3)
    assert (log_depth_map(Depth(values, "metric", sky=STEP > 0))[STEP > 0] > np.log(3)).all()
    np.testing.assert_array_equal(
        sky_label(Depth(values, "metric"), exact=True), np.where(STEP > 0, -1, 0)
    )


def test_the_sky_ends_at_the_step_and_a_near_patch_is_no_sky():
    x = np.arange(40) * np.ones((30, 1))
    near, far = np.where(x < 33, 1.0, 2), np.where(x < 27, 1.0, 2)
    near[:, :5] = far[:, :5] = 0
    logit, depth = np.where((x > 30) | (x < 3), 3.0, -1), np.where(x < 29.5, near, far)
    sky = np.where(x < 29.5, *clean_sky(logit, depth, far - near))
    assert columns(sky > 0) == list(range(30, 40))


def test_a_faint_speck_of_sky_beside_a_step_does_not_grow():
    logit, depth = np.full((20, 20), -1.0), np.ones((20, 20))
    logit[10, 10] = 0.5
    assert np.count_nonzero(clean_sky(logit, depth, depth)[1] > 0) == 1


def test_a_spire_and_a_gap_in_leaves_do_not_trail_off_towards_the_sky():
    y, x = np.indices((96, 96), np.float32)
    is_near = (y >= 64) | ((y >= 44) & (abs(x - 30) < 2))
    is_near[66:69, 70:73] = False
    near = ((64 - y) / 20).clip(0, 1) * 2
    far = np.where(y < 72, np.float32(3), near)
    sky = np.where((y < 64) & ~is_near, np.float32(1), np.float32(-1))
    held, if_near, if_far = against_sky(sky, is_near - np.float32(0.5), near, far, (24, 24))
    assert near[is_near].max() == 2 and held[is_near].max() < 0.1
    np.testing.assert_array_equal(np.where(is_near, if_near, if_far) > 0, ~is_near)
    np.testing.assert_array_equal(held[64:], near[64:])


def test_a_steps_height_holds_a_pixel_off_and_is_unknown_beside_a_hole():
    log_depth = np.tile(np.float32([0] * 5 + [0.3] * 10 + [np.nan]), (4, 1))
    expected = [0] * 3 + [0.3] * 4 + [0] * 6 + [-1] * 3
    np.testing.assert_allclose(height_label(log_depth, edge_heights(log_depth))[1], expected)
