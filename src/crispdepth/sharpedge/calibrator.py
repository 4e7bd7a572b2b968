"""What a photo's content says about its scale, its lens and its setting.

Scale is predicted apart from shape, as in MoGe-2. Each cell estimates its own size in metres, which
depends on what it shows and not on the lens, and how far to trust that. The weighted mean of those
estimates scales the decoder's relative depth.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.nn.hub import SHIPPED_WIDTH
from crispdepth.nn.layers import Head, Residual, Standardise, conv

_MEMBERS, _WIDTH, _USUAL_LOG_SIZE = 5, 48, -2.0


class _Member(nn.Module):
    """Gives each cell's log size and log zoom, and a logit for the weight of each."""

    def __init__(self) -> None:
        super().__init__()
        self.context = nn.Linear(_WIDTH, _WIDTH)
        self.layers = nn.Sequential(
            Residual(_WIDTH), Residual(_WIDTH, 2), nn.ReLU(), Head(_WIDTH, 4, 1)
        )

    def forward(self, maps: Tensor) -> Tensor:
        return self.layers(maps + self.context(maps.relu().mean((2, 3)))[..., None, None])


class Calibrator(nn.Module):
    """A head on the frozen trunk. It is an ensemble, as one network's bias depends on its seed."""

    def __init__(self, trunk_width: int = SHIPPED_WIDTH) -> None:
        super().__init__()
        self.norm, self.cls_norm = Standardise(4 * trunk_width), Standardise(4 * trunk_width)
        self.narrow = nn.Sequential(nn.Dropout2d(0.15), conv(4 * trunk_width, _MEMBERS * _WIDTH, 1))
        self.members = nn.ModuleList(_Member() for _ in range(_MEMBERS))
        self.room = nn.Sequential(nn.Dropout(0.5), nn.Linear(4 * trunk_width, 1))

    def forward(self, tokens: Tensor, cls_token: Tensor, coarse: Tensor) -> dict[str, Tensor]:
        """From N×h×w×4C tokens at stride 32, N×4C class tokens and N×2h×2w relative log depth.

        Each output starts with the members' axis. `log_scale` added to that depth gives log metres
        at a zoom of 1, and `canonical` is the cells' own M×N×h×w estimate of the same. `log_zoom`
        is of `Camera.zoom`, and `room` is a logit.
        """
        tokens = self.norm(tokens)
        parts = self.narrow(tokens.permute(0, 3, 1, 2)).split(_WIDTH, 1)
        maps = torch.stack([member(part) for member, part in zip(self.members, parts, strict=True)])
        log_size, trust, log_zoom, interest = maps.unbind(2)
        coarse = F.avg_pool2d(coarse[:, None], 2)[:, 0]
        cells = torch.ones_like(coarse).sum((1, 2), keepdim=True)
        canonical = log_size + _USUAL_LOG_SIZE + cells.log() / 2
        setting = self.cls_norm(cls_token) / 2 + tokens.mean((1, 2))
        return {
            "canonical": canonical,
            "log_scale": _attended(canonical - coarse, trust),
            "log_zoom": _attended(log_zoom, interest) / 2,
            "room": self.room(setting / 4).T,
        }


def _attended(values: Tensor, logits: Tensor) -> Tensor:
    return (values.flatten(2) * logits.flatten(2).softmax(2)).sum(2)
