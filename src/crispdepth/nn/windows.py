"""Index tables for attention in shifted windows."""

import torch
from torch import Tensor

WINDOW = 7


def relative_positions() -> Tensor:
    """49×49: for each pair of cells in a window, the index of their offset, of 13×13."""
    y, x = torch.arange(WINDOW**2) // WINDOW, torch.arange(WINDOW**2) % WINDOW
    return (y[:, None] - y + WINDOW - 1) * (2 * WINDOW - 1) + x[:, None] - x + WINDOW - 1


def window_tables(
    rows: int, columns: int, shift: int, device: torch.device | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Padding, a cyclic shift and the cut into windows, as one gather over a flattened map.

    Returns the cell in each slot, the slot of each cell, and a windows×49×49 additive mask that
    hides padding and cells that only the wrap-around brought together.
    """

    def axis(length: int) -> tuple[Tensor, Tensor, Tensor]:
        padded = (length + WINDOW - 1) // WINDOW * WINDOW
        source = ((torch.arange(padded, device=device) + shift) % padded).view(-1, WINDOW)
        zone = 2 * (source >= length).long() + (source < shift).long()
        slots = (torch.arange(length, device=device) + (padded - shift)) % padded
        return source * (source < length).long(), slots, zone

    def cut(down: Tensor, across: Tensor) -> Tensor:
        return (down[:, None, :, None] + across[:, None]).view(-1, WINDOW**2)

    (y, y_slot, y_zone), (x, x_slot, x_zone) = axis(rows), axis(columns)
    y_slot = y_slot // WINDOW * x.shape[0] * WINDOW**2 + y_slot % WINDOW * WINDOW
    slots = y_slot[:, None] + x_slot // WINDOW * WINDOW**2 + x_slot % WINDOW
    zone = cut(4 * y_zone, x_zone).float()
    mask = -60 * (zone[:, :, None] - zone[:, None]).abs().clamp_max(1)
    return cut(y * columns, x).view(-1), slots.view(-1), mask
