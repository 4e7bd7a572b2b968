"""What a depth decoder offers."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn

from crispdepth.nn.layers import Head, stored_as
from crispdepth.sharpedge.design import Widths


class CoarseOutput(NamedTuple):
    """Maps at stride 16."""

    features: Tensor
    depth: Tensor
    """A logit, as `sky` is."""
    sky: Tensor
    bins: Tensor | None = None


class Decoder(nn.Module, ABC):
    """It has two halves, so that training can run the costly one on a small window."""

    def __init__(self, widths: Widths) -> None:
        super().__init__()
        stored_as(self, coarse_head="layout_head")
        self.coarse_head = Head(widths[1], 2, 1)

    @abstractmethod
    def coarse(self, levels: list[Tensor]) -> CoarseOutput:
        """From the levels at strides 32 and 16."""

    @abstractmethod
    def detail(self, levels: list[Tensor], coarse: CoarseOutput) -> tuple[Tensor, Tensor]:
        """From the levels at strides 8 and 4, features and the depth logit at stride 4."""

    @property
    def offset(self) -> Tensor:
        """What is added to every depth logit."""
        assert self.coarse_head.bias is not None
        return self.coarse_head.bias[0]
