"""Index tables for attention in shifted windows."""

from functools import lru_cache

import numpy as np

WINDOW = 7


def relative_positions() -> np.ndarray:
    """49×49: for each pair of cells in a window, the index of their offset, of 13×13."""
    y, x = np.divmod(np.arange(WINDOW**2), WINDOW)
    return (y[:, None] - y + WINDOW - 1) * (2 * WINDOW - 1) + x[:, None] - x + WINDOW - 1


@lru_cache(maxsize=32)
def window_tables(rows: int, columns: int, shift: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Padding, a cyclic shift and the cut into windows, as one gather over a flattened map.

    Returns the cell in each slot, the slot of each cell, and a windows×49×49 additive mask that
    hides padding and cells that only the wrap-around brought together.
    """

    def axis(length: int) -> tuple[np.ndarray, np.ndarray]:
        padded = -(-length // WINDOW) * WINDOW
        source = (np.arange(padded) + shift) % padded
        return source, np.where(source >= length, 2, source < shift)

    def cut(grid: np.ndarray) -> np.ndarray:
        blocks = grid.reshape(-1, WINDOW, grid.shape[1] // WINDOW, WINDOW)
        return blocks.swapaxes(1, 2).reshape(-1, WINDOW**2)

    (y, y_zone), (x, x_zone) = axis(rows), axis(columns)
    real = cut((y[:, None] < rows) & (x < columns)).ravel()
    cells = cut(y[:, None] * columns + x).ravel() * real
    slots = np.empty(rows * columns, np.int64)
    slots[cells[real]] = np.flatnonzero(real)
    zone = cut(y_zone[:, None] * 3 + x_zone)
    return cells, slots, np.where(zone[:, :, None] == zone[:, None], 0, -60).astype(np.float32)
