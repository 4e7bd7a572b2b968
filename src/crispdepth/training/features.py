"""Trunk features on disk as int8, so that a training step does not run the trunk."""

import hashlib
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from crispdepth.io.atomic import atomic
from crispdepth.nn.trunk import Trunk
from crispdepth.training.views import View


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


class FeatureCache:
    """Files are named by content: an edited photo or another trunk never meets stale features."""

    def __init__(self, folder: Path, trunk: str, device: torch.device | str = "cpu") -> None:
        self.folder, self.name, self.device = folder, trunk, device

    @cached_property
    def trunk(self) -> Trunk:
        return Trunk(self.name).to(self.device).hasten()

    def ensure(self, pixels: np.ndarray, view: View) -> Path:
        """The file with this view's features, computed if it is not there."""
        key = digest(self.name, hashlib.sha256(pixels.data).hexdigest(), view)
        path = self.folder / f"{key}.features"
        if not path.exists():
            tokens, summary = (
                each[0].cpu() for each in self.trunk.encode(view.photo(pixels), view.grid)
            )
            low, high = tokens.flatten(0, 1).aminmax(dim=0)
            centre, step = (high + low) / 2, ((high - low) / 254).clamp_min(1e-8)
            codes = ((tokens - centre) / step).round().to(torch.int8)
            with atomic(path) as partial:
                save_file(
                    {"codes": codes, "centre": centre, "step": step, "summary": summary}, partial
                )
        return path


def read_features(
    path: Path, rows: slice = slice(None), columns: slice = slice(None)
) -> tuple[Tensor, Tensor]:
    """Patch tokens h×w×4C, or a window of them, and the class tokens 4C."""
    with safe_open(path, "pt") as file:
        tokens = file.get_tensor("codes")[rows, columns].float()
        tokens.mul_(file.get_tensor("step")).add_(file.get_tensor("centre"))
        return tokens, file.get_tensor("summary").clone()
