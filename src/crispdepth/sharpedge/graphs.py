"""The parts of prediction that a runtime is given. Photos are N×H×W×3 uint8."""

from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from crispdepth.nn.grid import CELL
from crispdepth.nn.trunk import Cells, Trunk, normalise_photo
from crispdepth.runtime.torch_session import Graph, blank_photos
from crispdepth.sharpedge.heads import OutlineUpsampler
from crispdepth.sharpedge.predictor import Calibration

REACH = (0.0, 2.0, 3.0, 3.0)
"""A plain `BoundaryHead` predicts with a bias to its wider windows, for fewer flying pixels."""
EXAMPLE_GRID = 18, 22
"""No stride of it fills whole windows, so that a trace of a Swin has its padding."""


class TrunkGraph(Graph):
    """A photo at the trunk's own pixels a token, to N×h×w×4C tokens and N×4C class tokens."""

    INPUTS: ClassVar = {"pixels": "nHW."}

    def __init__(self, network: Trunk | Cells) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        tokens, cls_token = self.network(normalise_photo(pixels))
        return {"tokens": tokens, "cls_token": cls_token}

    def example(self) -> tuple[Tensor, ...]:
        return (blank_photos(4 * self.network.patch, 6 * self.network.patch),)


class TokenGraph(Graph):
    """A network that reads the tokens of a trunk of this `width`."""

    def __init__(self, network: Any, width: int) -> None:
        super().__init__()
        self.network, self.width = network, width

    def example(self) -> tuple[Tensor, ...]:
        tokens = torch.zeros(2, *EXAMPLE_GRID, 4 * self.width)
        examples = {
            "tokens": tokens,
            "cls_token": tokens[:, 0, 0],
            "coarse": tokens[..., 0],
            "pixels": blank_photos(*(length * CELL for length in EXAMPLE_GRID)),
        }
        return tuple(examples[name] for name in self.INPUTS)


class CoarseGraph(TokenGraph):
    """Tokens to coarse log depth, N×h×w."""

    INPUTS: ClassVar = {"tokens": "nhw.", "cls_token": "n."}

    def forward(self, tokens: Tensor, cls_token: Tensor) -> dict[str, Tensor]:
        return {"coarse": self.network.coarse(tokens, cls_token).mean(1)}


class DecoderGraph(TokenGraph):
    """Tokens and the working photo to the fields of `DecoderOutput`."""

    INPUTS: ClassVar = {"tokens": "nhw.", "cls_token": "n.", "pixels": "nHW."}

    def forward(self, tokens: Tensor, cls_token: Tensor, pixels: Tensor) -> dict[str, Tensor]:
        photo = normalise_photo(pixels)
        output = self.network(tokens, cls_token, photo)
        surfaces = self.network.surfaces(photo, output, REACH)
        maps = {
            "coarse": output.coarse.mean(1),
            "near": surfaces.near.flatten(0, 1),
            "far": surfaces.far.flatten(0, 1),
            "foreground": surfaces.foreground.flatten(0, 1),
            "sky": surfaces.sky.flatten(0, 1),
            "uncertainty": output.uncertainty.flatten(0, 1),
        }
        if self.network.design.normals:
            maps["normals"] = self.network.normals(output, surfaces)
        return maps


class SaliencyGraph(TokenGraph):
    """Tokens to the logit of saliency, N×1×4h×4w."""

    INPUTS: ClassVar = {"tokens": "nhw."}

    def forward(self, tokens: Tensor) -> dict[str, Tensor]:
        return {"saliency": self.network(tokens)}


class OutlineGraph(Graph):
    """A photo and an upsampled foreground logit, N×H×W, to a better one."""

    INPUTS: ClassVar = {"pixels": "nHW.", "upsampled": "nHW"}

    def __init__(self, network: OutlineUpsampler) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor, upsampled: Tensor) -> dict[str, Tensor]:
        foreground = self.network(normalise_photo(pixels), upsampled[:, None])
        return {"foreground": foreground.flatten(0, 1)}

    def example(self) -> tuple[Tensor, ...]:
        return blank_photos(16, 24), torch.zeros(2, 16, 24)


class CalibratorGraph(TokenGraph):
    """Tokens and coarse depth to the fields of `Calibration`, each with N values."""

    INPUTS: ClassVar = {"tokens": "nhw.", "cls_token": "n.", "coarse": "nhw"}

    def forward(self, tokens: Tensor, cls_token: Tensor, coarse: Tensor) -> dict[str, Tensor]:
        pooled = F.avg_pool2d(tokens.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
        outputs = self.network(pooled, cls_token, coarse)
        return {name: outputs[name].mean(0) for name in Calibration._fields}
