"""Errors over all scored pixels."""

import numpy as np

_PAIRS, _TIE = 50_000, 1.03


def standard_errors(predicted: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """The measures of Eigen et al. 2014. SILog is in percent, as on the KITTI benchmark.

    >>> standard_errors(np.array([1.0, 3.0]), np.array([1.0, 2.0]))["abs_rel"]
    0.25
    """
    valid = ~np.isnan(truth)
    guess, true = predicted[valid].astype(np.float64), truth[valid].astype(np.float64)
    gap, log_gap, ratio = guess - true, np.log(guess / true), np.maximum(guess / true, true / guess)
    errors = {
        "abs_rel": np.mean(np.abs(gap) / true),
        "sq_rel": np.mean(gap**2 / true),
        "rmse": np.sqrt(np.mean(gap**2)),
        "rmse_log": np.sqrt(np.mean(log_gap**2)),
        "log10": np.mean(np.abs(log_gap)) / np.log(10),
        "silog": 100 * np.std(log_gap),
        **{f"delta{power}": np.mean(ratio < 1.25**power) for power in (1, 2, 3)},
    }
    return {name: float(value) for name, value in errors.items()}


def confident_abs_rel(predicted: np.ndarray, truth: np.ndarray, confidence: np.ndarray) -> float:
    """AbsRel without the least confident fifth of the scored pixels.

    >>> confident_abs_rel(np.array([9.0, 3, 3, 3, 3]), np.full(5, 2.0), np.arange(5))
    0.5
    """
    valid = ~np.isnan(truth)
    errors = np.abs(predicted[valid] / truth[valid] - 1)
    return float(errors[np.argsort(confidence[valid], kind="stable")[len(errors) // 5 :]].mean())


def ordinal_error(predicted: np.ndarray, truth: np.ndarray) -> float:
    """The share of 50,000 seeded pairs of pixels whose order differs. Within 3% is a tie."""
    valid = ~np.isnan(truth)
    first, second = np.random.default_rng(0).integers(valid.sum(), size=(2, _PAIRS))

    def order(values: np.ndarray) -> np.ndarray:
        ratio = values[first] / values[second]
        return (ratio > _TIE).astype(int) - (ratio < 1 / _TIE)

    return float(np.mean(order(predicted[valid]) != order(truth[valid])))
