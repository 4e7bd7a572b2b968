"""Window CRFs at strides 32 and 16, and convolutions at 8 and 4, where attention is slow."""

from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.nn.layers import Head, box_means, conv, enlarge
from crispdepth.sharpedge.decoders.base import Layout
from crispdepth.sharpedge.decoders.crf import CrfLayout
from crispdepth.sharpedge.design import Widths


class Block(nn.Module):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.first, self.second = conv(width, width, dilation=dilation), conv(width, width)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.second(self.first(maps).relu())


class HybridDecoder(CrfLayout):
    """It upsamples by interpolation alone: a pixel shuffle leaves a plaid on flat surfaces."""

    def __init__(self, widths: Widths) -> None:
        super().__init__(widths, 2)
        self.narrow = nn.ModuleList(map(conv, widths[1:], widths[2:], (1, 1)))
        self.blocks = nn.ModuleList(
            nn.Sequential(Block(width, 2), Block(width, 1)) for width in widths[2:]
        )
        self.fine_head = Head(widths[3], 1, 1)

    def detail(self, levels: list[Tensor], layout: Layout) -> tuple[Tensor, Tensor]:
        running = layout.features
        for narrow, blocks, level in zip(self.narrow, self.blocks, levels, strict=True):
            running = blocks(level / 2 + enlarge(narrow(running), 2))
        faceted = F.pad(enlarge(layout.depth, 4), (1, 1, 1, 1), "replicate")
        smooth = box_means(faceted, 1, 3, 1)[..., 1:-1, 1:-1]
        return running, smooth + 0.1 * self.fine_head(running)
