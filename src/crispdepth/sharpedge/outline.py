"""Carry the boundary between the near and the far surface to a photo of up to twice the size.

It sees no depth, so one set of weights serves every model. It runs on most of a large photo, so it
does nothing at full size: pixels are handled as 2×2 blocks throughout.
"""

from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.nn.layers import Head, Residual, conv, enlarge, shuffle, unshuffle

_SURE = 6.0


class Outline(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.colour, self.belief = conv(3, 32, 2, 2), conv(4, 32)
        self.mix = conv(32, 32)
        self.down, self.agreement = conv(32, 64, 2, 2), conv(32, 64, 1)
        self.quarter = nn.Sequential(Residual(64), Residual(64, 2), nn.ReLU())
        self.up, self.lean = conv(64, 4 * 32, 1), conv(64, 32, 1)
        self.half_size = nn.Sequential(Residual(32), Residual(32), nn.ReLU())
        self.head = Head(32, 4, 1)

    def forward(self, photo: Tensor, side: Tensor) -> Tensor:
        """A better logit of the near side, from an enlarged one. Four divides both sizes.

        Two products do the work: how each colour goes with the side nearby, and that times the
        pixel's own colour.
        """
        side = unshuffle(side.clamp(-_SURE, _SURE), 2)
        colour = self.colour(photo)
        detail = colour - enlarge(F.avg_pool2d(colour, 6, 2, 2, count_include_pad=False), 2)
        detail = 2 * detail / (detail.abs() + 0.15)
        belief = self.belief(side / 3).tanh()
        half = belief + self.mix(detail)
        agreement = 3 * F.avg_pool2d(detail * belief, 4, 2, 1)
        quarter = self.quarter(self.down(half.relu()) + self.agreement(agreement))
        half = half + shuffle(self.up(quarter), 2) + detail * enlarge(self.lean(quarter), 2)
        return shuffle(side + 4 * self.head(self.half_size(half)), 2)
