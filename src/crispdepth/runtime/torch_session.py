"""Run a graph in torch."""

import numpy as np
import torch
from torch import Tensor

from crispdepth.errors import CrispdepthError, is_out_of_memory
from crispdepth.runtime.graph import Graph


class TorchSession:
    """In half precision if `is_half`, until that overflows; from then on in float32."""

    def __init__(self, graph: Graph, device: str, is_half: bool = False) -> None:
        self.graph, self.device, self.is_half = graph.to(device).eval(), device, is_half

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        half = torch.autocast(torch.device(self.device).type, torch.float16, self.is_half)
        try:
            with torch.inference_mode(), half:
                tensors = self.graph(**{name: self._tensor(inputs[name]) for name in inputs})
        except RuntimeError as error:
            if not (isinstance(error, torch.OutOfMemoryError) or is_out_of_memory(error)):
                raise
            tensors = None
        if tensors is None:  # outside the handler, whose traceback holds the memory
            return self._in_halves(inputs)
        outputs = {name: tensor.float().cpu().numpy() for name, tensor in tensors.items()}
        if self.is_half and not all(np.isfinite(array).all() for array in outputs.values()):
            self.is_half = False
            return self(**inputs)
        return outputs

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array), device=self.device)

    def _in_halves(self, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        count = len(next(iter(inputs.values())))
        if count == 1:
            raise CrispdepthError(f"{self.device} is out of memory; use --device cpu")
        first, second = (
            self(**{name: array[part] for name, array in inputs.items()})
            for part in (slice(count // 2), slice(count // 2, None))
        )
        return {name: np.concatenate([first[name], second[name]]) for name in first}
