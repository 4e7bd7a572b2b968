"""A network with its pre-processing, in the form that is exported and run."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn


class Graph(nn.Module, ABC):
    """`forward` takes tensors and returns a tuple of them, whatever their sizes."""

    AXES: ClassVar[tuple[str, ...]]
    """For each input, a letter for each free axis and a dot for each fixed one."""
    HOLDS_DEPTH: ClassVar[bool] = True
    """If so, parts of it need float32."""

    @abstractmethod
    def example(self) -> tuple[Tensor, ...]:
        """Small inputs to trace with."""

    @torch.inference_mode()
    def run(self, *arrays: np.ndarray) -> list[np.ndarray]:
        device = next(iter((*self.parameters(), *self.buffers()))).device
        found = self(*(torch.tensor(np.ascontiguousarray(each), device=device) for each in arrays))
        return [each.float().cpu().numpy() for each in found]


def blank_photos(rows: int, columns: int) -> Tensor:
    """Two, since a tracer takes an axis of one for a constant."""
    return torch.zeros(2, rows, columns, 3, dtype=torch.uint8)
