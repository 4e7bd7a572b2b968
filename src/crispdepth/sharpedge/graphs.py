"""The parts of prediction that a runtime is given. Photos are N×H×W×3 uint8."""

import torch
from torch import Tensor

from crispdepth.nn.graph import Graph, blank_photos
from crispdepth.nn.grid import CELL
from crispdepth.nn.swin import Cells
from crispdepth.nn.trunk import Trunk, normalise_photo
from crispdepth.sharpedge.network import SharpEdge
from crispdepth.sharpedge.outline import Outline
from crispdepth.sharpedge.saliency import SaliencyPredictor

REACH = (0.0, 2.0, 3.0, 3.0)
"""A `StepStage` predicts with a lean to its wider windows, which leaves fewer flying pixels."""
EXAMPLE_GRID = 18, 22
"""No stride of it fills whole windows, so that a trace of a Swin has its padding."""


class Encode(Graph):
    """A photo at the trunk's own pixels a token, to tokens and their summary."""

    AXES = ("nHW.",)
    HOLDS_DEPTH = False

    def __init__(self, trunk: Trunk | Cells) -> None:
        super().__init__()
        self.trunk = trunk

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        return self.trunk(normalise_photo(pixels))

    def example(self) -> tuple[Tensor, ...]:
        return (blank_photos(4 * self.trunk.patch, 6 * self.trunk.patch),)


class _OnTokens(Graph):
    def __init__(self, network: SharpEdge, width: int) -> None:
        super().__init__()
        self.network, self.width = network, width

    def example(self) -> tuple[Tensor, ...]:
        tokens = torch.zeros(2, *EXAMPLE_GRID, 4 * self.width)
        inputs = tokens, tokens[:, 0, 0], blank_photos(*(side * CELL for side in EXAMPLE_GRID))
        return inputs[: len(self.AXES)]


class Lay(_OnTokens):
    """Tokens to the layout: log depth, N×h×w."""

    AXES = ("nhw.", "n.")

    def forward(self, tokens: Tensor, summary: Tensor) -> tuple[Tensor]:
        return (self.network.layout(tokens, summary).mean(1),)


class Decode(_OnTokens):
    """Tokens and the working photo to the layout, the two surfaces at stride 4, the logits of the
    near side and of the sky, the doubt at stride 4, and any normals at stride 2."""

    AXES = ("nhw.", "n.", "nHW.")

    def forward(self, tokens: Tensor, summary: Tensor, pixels: Tensor) -> tuple[Tensor, ...]:
        photo = normalise_photo(pixels)
        coarse = self.network(tokens, summary, photo)
        found = self.network.surfaces(photo, coarse, REACH)
        maps = found.near, found.far, found.side, found.sky, coarse.doubt
        normals = [self.network.normals(coarse, found)] if self.network.design.normals else []
        return coarse.layout.mean(1), *(each.flatten(0, 1) for each in maps), *normals


class Subject(Graph):
    """Tokens to the logit of saliency."""

    AXES = ("nhw.",)

    def __init__(self, predictor: SaliencyPredictor) -> None:
        super().__init__()
        self.predictor = predictor

    def forward(self, tokens: Tensor) -> tuple[Tensor]:
        return (self.predictor(tokens),)

    def example(self) -> tuple[Tensor, ...]:
        return (torch.zeros(2, *EXAMPLE_GRID, len(self.predictor.norm.mean)),)


class Climb(Graph):
    """A photo and an enlarged logit of the near side, N×H×W, to a better one."""

    AXES = ("nHW.", "nHW")
    HOLDS_DEPTH = False

    def __init__(self, outline: Outline) -> None:
        super().__init__()
        self.outline = outline

    def forward(self, pixels: Tensor, side: Tensor) -> tuple[Tensor]:
        return (self.outline(normalise_photo(pixels), side[:, None]).flatten(0, 1),)

    def example(self) -> tuple[Tensor, ...]:
        return blank_photos(16, 24), torch.zeros(2, 16, 24)
