import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from crispdepth.metrics.accuracy import ordinal_error, standard_errors
from crispdepth.metrics.boundary import boundary_f1, edge_abs_rel, flying_pixels
from crispdepth.metrics.edges import depth_boundary_errors, edge_sq_rel, photo_edges
from crispdepth.metrics.saliency import s_measure

SQUARE = np.pad(np.ones((2, 2)), 2, constant_values=2)
HALVES = np.tile([1.0, 1, 2, 2], (4, 1))
CENTRE = np.pad(np.ones((2, 2)), 1)
WALL = np.where(np.arange(60) < 30, 1.0, 2.0) * np.ones((40, 1))
depths = arrays(np.float64, (6, 7), elements=st.sampled_from([1.0, 1.07, 1.5, 4.0]))


@pytest.mark.parametrize(
    ("predicted", "truth", "reference"),
    [
        (3 * SQUARE, SQUARE, 1),
        (SQUARE + 5, SQUARE, 0.576812),
        (np.where(SQUARE == 2, 1.15, 1), SQUARE, 0.475845),
        (np.roll(SQUARE, 1, 1), SQUARE, 0.25),
        (HALVES, HALVES, 0.25),
    ],
)
def test_boundary_f1_equals_the_reference(predicted, truth, reference):
    assert boundary_f1(predicted, truth) == pytest.approx(reference, abs=1e-6)


@pytest.mark.parametrize(
    ("predicted", "reference"),
    [(CENTRE, 1), (np.full((4, 4), 0.5), 0.61875), (0.2 + 0.6 * CENTRE, 0.766922)],
)
def test_s_measure_equals_the_reference(predicted, reference):
    assert s_measure(predicted, CENTRE) == pytest.approx(reference, abs=1e-6)


@given(arrays(np.float64, (4, 5), elements=st.integers(0, 255)), arrays(bool, (4, 5)))
def test_s_measure_is_bounded_and_best_for_the_truth(codes, truth):
    assert 0 <= s_measure(codes / 255, truth) <= 1 + 1e-9
    assert s_measure(truth, truth) == pytest.approx(1)


def test_slack_forgives_one_pixel_and_not_two():
    truth = np.pad(SQUARE, 3, constant_values=2)
    assert boundary_f1(np.roll(truth, (1, 1), (0, 1)), truth, slack=1) == pytest.approx(1)
    assert boundary_f1(np.roll(truth, (2, 2), (0, 1)), truth, slack=1) == 0


@given(depths, depths)
def test_boundary_f1_ignores_scale_flips_and_unscored_pixels(predicted, truth):
    truth[2] = np.nan
    score = boundary_f1(predicted, truth)
    predicted[2] = 99
    assert boundary_f1(8 * predicted.T, truth.T) == pytest.approx(score)
    assert score <= boundary_f1(predicted, truth, slack=1) <= 1


def test_standard_errors_by_hand():
    errors = standard_errors(np.array([2.5, 2, 7]), np.array([2, 4, np.nan]))
    up, down = np.log(1.25), np.log(2)
    assert errors == pytest.approx(
        {
            "abs_rel": 0.375,
            "sq_rel": 0.5625,
            "rmse": 2.125**0.5,
            "rmse_log": ((up**2 + down**2) / 2) ** 0.5,
            "log10": np.log10(2.5) / 2,
            "silog": 50 * (up + down),
            "delta1": 0,
            "delta2": 0.5,
            "delta3": 0.5,
        }
    )


def test_ordinal_error_counts_reversals_and_ties():
    assert ordinal_error(WALL**2, WALL) == 0
    assert ordinal_error(1 / WALL, WALL) == pytest.approx(0.5, abs=0.01)
    assert ordinal_error(WALL**0.02, WALL) == pytest.approx(0.5, abs=0.01)


def test_edge_abs_rel_covers_four_pixels_beside_a_step():
    for column, expected in ((24, 0), (25, 0.05), (34, 0.05), (35, 0)):
        predicted = WALL.copy()
        predicted[:, column] *= 1.5
        assert edge_abs_rel(predicted, WALL) == pytest.approx(expected)
        assert edge_abs_rel(predicted.T, WALL.T) == pytest.approx(expected)
    assert np.isnan(edge_abs_rel(WALL, WALL**0.1))


def test_only_a_pixel_between_two_surfaces_flies():
    row = np.array([[1, 1, 1.5, 2, 2, 9, 2, 2.02, 3]])
    assert np.flatnonzero(flying_pixels(row)).tolist() == [2]
    assert np.flatnonzero(flying_pixels(row.T)).tolist() == [2]


def test_dbe_measures_a_shift_in_pixels():
    def wall(column):
        return np.interp(np.arange(60), [column - 1, column + 1], [1, 2]) * np.ones((40, 1))

    assert depth_boundary_errors(wall(33), wall(30)) == pytest.approx((3, 3))
    assert depth_boundary_errors(wall(45), wall(30)) == (10, 10)
    assert depth_boundary_errors(wall(33) + wall(50), wall(30)) == pytest.approx((3, 16 / 3))
    drawn = np.pad(np.ones((38, 1), bool), ((1, 1), (32, 27)))
    assert depth_boundary_errors(wall(33), wall(30), drawn) == pytest.approx((1, 1))
    assert depth_boundary_errors(np.ones((40, 60)), wall(30)) == (10, 10)


def test_ecsr_looks_only_at_the_photos_edges():
    edges = photo_edges(np.repeat(100 * WALL[..., None], 3, 2).astype(np.uint8))
    assert edges.sum() == 40
    assert edge_sq_rel(np.where(edges, 3.0, 50), np.full((40, 60), 2.0), edges) == 0.5
