"""Tell the two sides of a depth step apart by their colours."""

import torch
from torch import Tensor
from torch.nn import functional as F

from crispdepth.nn.layers import enlarge, join


@torch.no_grad()
def colour_vote(photo: Tensor, nearness: Tensor, stride: int, radius: int) -> Tensor:
    """Place each pixel's colour between the local mean colours of the far and the near side.

    `nearness` is from 0 to 1, at full size. The vote is −1 at the far colour and 1 at the near one,
    and fades to 0 where the two are alike.
    """
    near, far = nearness**2, (1 - nearness) ** 2
    sums = F.avg_pool2d(join(photo * near, photo * far, near, far), stride)
    sums = F.avg_pool2d(sums, 2 * radius + 1, 1, radius)
    mean = (sums[:, :3] + sums[:, 3:6]) / (sums[:, 6:7] + sums[:, 7:])
    near = (sums[:, :3] + 0.003 * mean) / (sums[:, 6:7] + 0.003)
    far = (sums[:, 3:6] + 0.003 * mean) / (sums[:, 7:] + 0.003)
    slope = 2 * (near - far) / ((near - far).square().sum(1, keepdim=True) + 0.01)
    plane = enlarge(join(slope, (slope * (near + far) / 2).sum(1, keepdim=True)), stride)
    return ((plane[:, :3] * photo).sum(1, keepdim=True) - plane[:, 3:]).clamp(-1.5, 1.5)
