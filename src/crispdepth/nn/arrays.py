"""What a network is to the code around it, which needs no torch."""

from collections.abc import Callable, Sequence

import numpy as np

Run = Callable[..., Sequence[np.ndarray]]
"""Arrays in and arrays out, each with the batch as its first axis."""
