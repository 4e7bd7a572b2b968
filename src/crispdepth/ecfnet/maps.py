"""The form in which the two modules see depth: normalised inverse depth."""

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from crispdepth.nn.layers import enlarge, join


def trimmed_moments(values: np.ndarray) -> tuple[float, float]:
    """The mean and deviation of the middle 80%, as in the ILNR loss. A small object on a flat
    ground would leave no deviation, so it is at least a twentieth of the range."""
    low, high = np.quantile(values, [0.1, 0.9], method="nearest")
    middle = values[(values >= low) & (values <= high)]
    return float(middle.mean()), float(max(middle.std(), np.ptp(values) / 20) or 1)


def normalised(values: np.ndarray) -> np.ndarray:
    mean, deviation = trimmed_moments(values)
    return (values - mean) / deviation


def with_relief(maps: Tensor) -> Tensor:
    """N×C×H×W, and beside them their detail, which bfloat16 would lose in the maps."""
    return join(maps / 2, 8 * (maps - enlarge(F.avg_pool2d(maps, 8), 8)))
