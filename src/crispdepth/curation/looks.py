"""What a photo alone says: its subject, and its rough depth."""

import numpy as np
import torch

from crispdepth.models.folder import read_model
from crispdepth.models.presets import DEFAULT_MODEL, find_model
from crispdepth.models.saliency import saliency_predictor
from crispdepth.nn.trunk import Trunk


class Looker:
    def __init__(self, device: torch.device) -> None:
        config, network = read_model(find_model(DEFAULT_MODEL))
        self.trunk, self.network = (
            Trunk(config.trunk_in(find_model(DEFAULT_MODEL))).to(device).hasten(),
            network.to(device).eval(),
        )
        self.saliency = saliency_predictor().to(device)

    @torch.no_grad()
    def __call__(self, pixels: np.ndarray, grid: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """Saliency at four cells a token, and log depth at one."""
        tokens, summary = self.trunk.encode(pixels, grid)
        layout = self.network.layout(tokens, summary)[0].mean(0)
        saliency = self.saliency.subject(tokens)
        return saliency.cpu().numpy(), (layout - layout.mean()).cpu().numpy()
