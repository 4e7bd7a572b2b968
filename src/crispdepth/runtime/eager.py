"""Run a graph in torch."""

import numpy as np
import torch

from crispdepth.errors import CrispdepthError, is_out_of_memory
from crispdepth.nn.graph import Graph


class Eager:
    """In half precision if `is_half`, until that overflows; from then on in float32."""

    def __init__(self, graph: Graph, device: str, is_half: bool) -> None:
        self.graph, self.device, self.is_half = graph.to(device).eval(), device, is_half

    def __call__(self, *arrays: np.ndarray) -> list[np.ndarray]:
        if self.is_half:
            with torch.autocast(torch.device(self.device).type, torch.float16):
                found = self._fitting(*arrays)
            if all(np.isfinite(each).all() for each in found):
                return found
            self.is_half = False
        return self._fitting(*arrays)

    def _fitting(self, *arrays: np.ndarray) -> list[np.ndarray]:
        """A batch that the device cannot hold is run in halves."""
        try:
            return self.graph.run(*arrays)
        except RuntimeError as error:
            if not (isinstance(error, torch.OutOfMemoryError) or is_out_of_memory(error)):
                raise
            if len(arrays[0]) == 1:
                raise CrispdepthError(f"{self.device} is out of memory; use --device cpu") from None
        halves = zip(*(np.array_split(each, 2) for each in arrays), strict=True)
        found = [self._fitting(*half) for half in halves]
        return [np.concatenate(parts) for parts in zip(*found, strict=True)]
