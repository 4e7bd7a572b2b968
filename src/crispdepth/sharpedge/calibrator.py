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

_WIDTH, _USUAL_LOG_SIZE = 96, -2.0


class Calibrator(nn.Module):
    """A head on the frozen trunk."""

    def __init__(self, trunk_width: int = SHIPPED_WIDTH) -> None:
        super().__init__()
        self.norm, self.cls_norm = Standardise(4 * trunk_width), Standardise(4 * trunk_width)
        self.narrow = nn.Sequential(nn.Dropout2d(0.3), conv(4 * trunk_width, 2 * _WIDTH, 1))
        self.size, self.lens = (
            nn.Sequential(
                Residual(_WIDTH),
                nn.Dropout(0.1),
                Residual(_WIDTH, 2),
                nn.ReLU(),
                Head(_WIDTH, 2, 1),
            )
            for _ in range(2)
        )
        self.context = nn.Linear(_WIDTH, _WIDTH)
        self.room = nn.Sequential(nn.Dropout(0.5), nn.Linear(4 * trunk_width, 1))

    def forward(self, tokens: Tensor, cls_token: Tensor, coarse: Tensor) -> dict[str, Tensor]:
        """From N×h×w×4C tokens at stride 32, N×4C class tokens and N×2h×2w relative log depth.

        `log_scale` added to that depth gives log metres at a zoom of 1, and `canonical` is the
        cells' own N×h×w estimate of the same. `log_zoom` is of `Camera.zoom`, and `room` a logit.
        """
        tokens = self.norm(tokens)
        for_size, for_lens = self.narrow(tokens.permute(0, 3, 1, 2)).chunk(2, 1)
        for_size = for_size + self.context(for_size.relu().mean((2, 3)))[..., None, None]
        (log_size, trust), (log_zoom, interest) = (
            self.size(for_size).unbind(1),
            self.lens(for_lens).unbind(1),
        )
        coarse = F.avg_pool2d(coarse[:, None], 2)[:, 0]
        cells = torch.ones_like(coarse).sum((1, 2), keepdim=True)
        canonical = log_size + _USUAL_LOG_SIZE + cells.log() / 2
        setting = self.cls_norm(cls_token) / 2 + tokens.mean((1, 2))
        return {
            "canonical": canonical,
            "log_scale": _attended(canonical - coarse, trust),
            "log_zoom": _attended(log_zoom, interest) / 2,
            "room": self.room(setting / 4)[:, 0],
        }


def _attended(values: Tensor, logits: Tensor) -> Tensor:
    return (values.flatten(1) * logits.flatten(1).softmax(1)).sum(1)
