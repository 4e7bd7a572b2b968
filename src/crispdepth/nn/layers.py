"""Small layers over N×C×H×W maps."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Conv2d:
    """A convolution whose output is centred on its input. With a stride, use an even size."""
    return nn.Conv2d(inputs, outputs, size, stride, dilation * (size - stride) // 2, dilation)


class Head(nn.Conv2d):
    """A last layer. It starts at zero, and stays in float32 under mixed precision, whose eight bits
    would cut depth into terraces."""

    def __init__(self, inputs: int, outputs: int, size: int = 3) -> None:
        super().__init__(inputs, outputs, size, padding=size // 2)
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, maps: Tensor) -> Tensor:
        with torch.autocast(maps.device.type, enabled=False):
            # Without a copy, a trace would give the cast maps to their other readers too.
            return super().forward(maps.to(torch.float32, copy=torch.jit.is_tracing()))


def upsample(maps: Tensor, factor: int) -> Tensor:
    """N×C×H×W, bilinearly."""
    return F.interpolate(maps, scale_factor=factor, mode="bilinear")


def upsample_flat(maps: Tensor, factor: int) -> Tensor:
    """`upsample`, with each channel as one row: N×C×HW.

    Arithmetic on a few channels is several times faster in this form, since a runtime then works
    along the pixels and not along the channels.
    """
    if not torch.jit.is_tracing():
        return upsample(maps, factor).flatten(2)
    places = (np.arange(factor) + 0.5) / factor + 0.5
    taps = (1 - np.abs(places[:, None] - np.arange(3))).clip(0)
    kernel = maps.new_tensor(np.einsum("ay,bx->abyx", taps, taps).reshape(-1, 1, 3, 3))
    planes = F.pad(maps.reshape(-1, 1, *maps.shape[2:]), (1, 1, 1, 1), "replicate")
    return shuffle(F.conv2d(planes, kernel), factor).reshape(*maps.shape[:2], -1)


def box_means(maps: Tensor, channels: int, size: int, stride: int) -> Tensor:
    """Centred, with zeros beyond the border. A runtime's convolution is faster than its pooling."""
    padding = (size - stride) // 2
    if not torch.jit.is_tracing():
        return F.avg_pool2d(maps, size, stride, padding)
    kernel = torch.full((channels, 1, size, size), 1 / size**2)
    return F.conv2d(maps, kernel, None, stride, padding, groups=channels)


def unflatten_like(rows: Tensor, like: Tensor) -> Tensor:
    """N×C×HW to N×C×H×W."""
    return rows.reshape(rows.shape[0], rows.shape[1], like.shape[2], like.shape[3])


def resize_like(maps: Tensor, other: Tensor) -> Tensor:
    """Bilinearly, to the other's height and width."""
    return F.interpolate(maps, other.shape[2:], mode="bilinear")


class _OneOperator(torch.autograd.Function):
    """Exports a shuffle as the ONNX operator of that name, which runtimes have a kernel for."""

    @staticmethod
    def forward(_: Any, maps: Tensor, factor: int, name: str) -> Tensor:
        return (_shuffle if name == "DepthToSpace" else _unshuffle)(maps, factor)

    @staticmethod
    def symbolic(graph: Any, maps: Any, factor: int, name: str) -> Any:
        return graph.op(name, maps, blocksize_i=factor)


def shuffle(maps: Tensor, factor: int) -> Tensor:
    """A pixel shuffle in the channels-last layout, where convolutions are fastest on a CPU."""
    if torch.jit.is_tracing():
        return _OneOperator.apply(maps, factor, "DepthToSpace")
    return _shuffle(maps, factor)


def unshuffle(maps: Tensor, factor: int) -> Tensor:
    """The inverse of `shuffle`."""
    if torch.jit.is_tracing():
        return _OneOperator.apply(maps, factor, "SpaceToDepth")
    return _unshuffle(maps, factor)


def _shuffle(maps: Tensor, factor: int) -> Tensor:
    count, _, rows, columns = maps.shape
    blocks = maps.permute(0, 2, 3, 1).reshape(count, rows, columns, factor, -1).transpose(2, 3)
    return blocks.reshape(count, rows * factor, columns * factor, -1).permute(0, 3, 1, 2)


def _unshuffle(maps: Tensor, factor: int) -> Tensor:
    count, _, rows, columns = maps.shape
    rows, columns = rows // factor, columns // factor
    blocks = maps.permute(0, 2, 3, 1).reshape(count, rows, factor, columns, -1).transpose(2, 3)
    return blocks.reshape(count, rows, columns, -1).permute(0, 3, 1, 2)


def asinh(values: Tensor) -> Tensor:
    """Neither torch nor the runtimes have a fast kernel for it."""
    return values.sign() * (values.abs() + (values * values + 1).sqrt()).log()


def join(*maps: Tensor) -> Tensor:
    """Concatenate channels, in the channels-last layout."""
    if torch.jit.is_tracing():  # a runtime chooses its own layout
        return torch.cat(maps, 1)
    return torch.cat([tensor.permute(0, 2, 3, 1) for tensor in maps], 3).permute(0, 3, 1, 2)


class Residual(nn.Module):
    """x + conv(relu(x))."""

    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.layer = conv(width, width, dilation=dilation)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.layer(F.relu(maps))


class ChannelNorm(nn.LayerNorm):
    """Layer normalisation over the channels of N×C×H×W."""

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Standardise(nn.Module):
    """Fixed statistics for each of the last axis's channels. A few of DINOv2's are far larger
    than the rest, which would slow training."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))

    def fit(self, samples: Tensor) -> None:
        """Take the statistics from samples of shape …×C."""
        deviation, mean = torch.std_mean(samples.flatten(0, -2), dim=0, correction=0)
        self.mean.copy_(mean)
        self.deviation.copy_(deviation + 0.02)

    def forward(self, values: Tensor) -> Tensor:
        return torch.addcmul(-self.mean / self.deviation, values, 1 / self.deviation)


@torch.no_grad()
def colour_vote(photo: Tensor, nearness: Tensor, stride: int, radius: int) -> Tensor:
    """Place each pixel's colour between the local mean colours of the far and the near side.

    `nearness` is from 0 to 1, at full size. The vote is −1 at the far colour and 1 at the near one,
    and fades to 0 where the two are alike.
    """
    colours, nearness = photo.flatten(2), nearness.flatten(2)
    near, far = nearness**2, (1 - nearness) ** 2
    sums = join(unflatten_like(torch.cat([colours * near, colours * far, near, far], 1), photo))
    coarse = box_means(box_means(sums, 8, stride, stride), 8, 2 * radius + 1, 1)
    sums = coarse.flatten(2)
    mean = (sums[:, :3] + sums[:, 3:6]) / (sums[:, 6:7] + sums[:, 7:])
    near = (sums[:, :3] + 0.003 * mean) / (sums[:, 6:7] + 0.003)
    far = (sums[:, 3:6] + 0.003 * mean) / (sums[:, 7:] + 0.003)
    slope = 2 * (near - far) / ((near - far).square().sum(1, keepdim=True) + 0.01)
    plane = torch.cat([slope, (slope * (near + far) / 2).sum(1, keepdim=True)], 1)
    plane = upsample_flat(unflatten_like(plane, coarse), stride)
    vote = (plane[:, :3] * colours).sum(1, keepdim=True) - plane[:, 3:]
    return unflatten_like(vote.clamp(-1.5, 1.5), photo)


def stored_as(module: nn.Module, **stored_names: str) -> None:
    """Save and load each of these children of `module` under another name, which files hold."""

    def rename(state: dict[str, Tensor], prefix: str, names: Mapping[str, str]) -> None:
        for key in [key for key in state if key.startswith(prefix)]:
            child, dot, rest = key.removeprefix(prefix).partition(".")
            state[prefix + names.get(child, child) + dot + rest] = state.pop(key)

    own_names = {stored: name for name, stored in stored_names.items()}
    module.register_state_dict_post_hook(
        lambda _, state, prefix, __: rename(state, prefix, stored_names)
    )
    module.register_load_state_dict_pre_hook(
        lambda _, state, prefix, *__: rename(state, prefix, own_names)
    )


def local_extremes(maps: Tensor, growth: Sequence[int]) -> tuple[Tensor, Tensor]:
    """How far N×1×H×W maps fall and rise around each pixel, with a channel for each window."""
    return -_running_maxima(-maps, growth) - maps, _running_maxima(maps, growth) - maps


def _running_maxima(maps: Tensor, growth: Sequence[int]) -> Tensor:
    """N×1×H×W to a channel of maxima for each window, whose radius grows by these steps."""
    maxima = []
    for step in growth:
        maps = F.pad(maps, (step,) * 4, "replicate")
        for axis in (2, 3):
            size = maps.shape[axis] - 2 * step
            before, here, after = (maps.narrow(axis, index * step, size) for index in range(3))
            maps = before.maximum(here).maximum(after)
        maxima.append(maps)
    return torch.cat(maxima, 1)
