"""Tell the two sides of a depth step apart by their colours."""

import torch
from torch import Tensor

from crispdepth.nn.layers import box_means, enlarge_rows, from_rows, join


@torch.no_grad()
def colour_vote(photo: Tensor, nearness: Tensor, stride: int, radius: int) -> Tensor:
    """Place each pixel's colour between the local mean colours of the far and the near side.

    `nearness` is from 0 to 1, at full size. The vote is −1 at the far colour and 1 at the near one,
    and fades to 0 where the two are alike.
    """
    colours, nearness = photo.flatten(2), nearness.flatten(2)
    near, far = nearness**2, (1 - nearness) ** 2
    sums = join(from_rows(torch.cat([colours * near, colours * far, near, far], 1), photo))
    coarse = box_means(box_means(sums, 8, stride, stride), 8, 2 * radius + 1, 1)
    sums = coarse.flatten(2)
    mean = (sums[:, :3] + sums[:, 3:6]) / (sums[:, 6:7] + sums[:, 7:])
    near = (sums[:, :3] + 0.003 * mean) / (sums[:, 6:7] + 0.003)
    far = (sums[:, 3:6] + 0.003 * mean) / (sums[:, 7:] + 0.003)
    slope = 2 * (near - far) / ((near - far).square().sum(1, keepdim=True) + 0.01)
    plane = torch.cat([slope, (slope * (near + far) / 2).sum(1, keepdim=True)], 1)
    plane = enlarge_rows(from_rows(plane, coarse), stride)
    vote = (plane[:, :3] * colours).sum(1, keepdim=True) - plane[:, 3:]
    return from_rows(vote.clamp(-1.5, 1.5), photo)
