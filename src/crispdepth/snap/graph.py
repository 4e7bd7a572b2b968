"""The network as a runtime is given it."""

import torch
from torch import Tensor

from crispdepth.nn.graph import Graph, blank_photos
from crispdepth.nn.trunk import normalise_photo
from crispdepth.snap.network import Given, Snap


class Choose(Graph):
    """The fields of `Given`, with the photo as N×H×W×3 uint8, to the chosen level and the logit
    that the input was averaged."""

    AXES = ("nHW.", *["n.HW"] * 5, "n...", "n...")

    def __init__(self, network: Snap) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor, *rest: Tensor) -> tuple[Tensor, Tensor]:
        choice = self.network(Given(normalise_photo(pixels).contiguous(), *rest))
        return torch.where(choice.side > 0, choice.near, choice.far), choice.averaged

    def example(self) -> tuple[Tensor, ...]:
        maps = [torch.ones(2, channels, 48, 64) for channels in (1, 1, 1, 1, 2)]
        return blank_photos(48, 64), *maps, torch.ones(2, 2, 1, 1), torch.ones(2, 1, 1, 1)
