"""A frozen trunk's features, cached as int8 so that a training step does not run the trunk."""

import hashlib
import threading
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from crispdepth.io.cache import Arrays, DiskCache, digest
from crispdepth.nn.hub import trunk_digest
from crispdepth.nn.trunk import Trunk
from crispdepth.training.augmentation import Augmentation


class FeatureCache:
    """Files are named by content: an edited photo or another trunk never meets stale features."""

    def __init__(self, store: DiskCache, trunk: str, device: torch.device) -> None:
        self.store, self.name, self.device = store, trunk, device
        self._trunk: Trunk | None = None
        self._lock = threading.Lock()

    @cached_property
    def identity(self) -> str:
        return trunk_digest(self.name)

    def file_name(self, pixels: np.ndarray, augmentation: Augmentation) -> str:
        content = hashlib.sha256(pixels.data).hexdigest()
        return f"{digest(self.identity, content, augmentation)}.features"

    def fetch(self, pixels: np.ndarray, augmentation: Augmentation) -> Arrays:
        return self.store.fetch(
            self.file_name(pixels, augmentation), lambda: self.encode(pixels, augmentation)
        )

    def encode(self, pixels: np.ndarray, augmentation: Augmentation) -> Arrays:
        with self._lock:
            self._trunk = self._trunk or Trunk(self.name).to(self.device).to_bfloat16()
            tokens, cls_token = (
                each[0]
                for each in self._trunk.encode(augmentation.photo(pixels), augmentation.grid)
            )
        low, high = tokens.flatten(0, 1).aminmax(dim=0)
        centre, step = (high + low) / 2, ((high - low) / 254).clamp_min(1e-8)
        codes = ((tokens - centre) / step).round().to(torch.int8)
        packed = {"codes": codes, "centre": centre, "step": step, "summary": cls_token}
        return {name: each.cpu().numpy() for name, each in packed.items()}


def unpack(features: Arrays, window: tuple[slice, ...] = ()) -> tuple[Tensor, Tensor]:
    """Patch tokens h×w×4C, or a window of them, and the class tokens 4C."""
    codes, step, centre, cls_token = (
        torch.from_numpy(features[name]) for name in ("codes", "step", "centre", "summary")
    )
    return codes[window].float().mul_(step).add_(centre), cls_token
