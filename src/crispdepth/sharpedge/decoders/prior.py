"""A branch's saliency or gradient decoder (section 3.5.1): BBSNet's cascade of two."""

from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.nn.layers import conv, join, resize_like, shuffle, upsample
from crispdepth.sharpedge.design import Widths

_WIDTH = 16


class Context(nn.Module):
    """Views of one level at several dilations, added to it."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.narrow = conv(inputs, _WIDTH, 1)
        self.views = nn.ModuleList(conv(_WIDTH, _WIDTH, dilation=gap) for gap in (1, 3, 5))

    def forward(self, level: Tensor) -> Tensor:
        narrow = self.narrow(level)
        return F.relu(narrow + sum(view(narrow) for view in self.views))


class Cascade(nn.Module):
    """Three levels, deep to shallow, each multiplied by the deeper ones and then joined."""

    def __init__(self, widths: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        self.contexts = nn.ModuleList(map(Context, widths))
        self.head = nn.Sequential(conv(3 * _WIDTH, _WIDTH, 1), nn.ReLU(), conv(_WIDTH, outputs))

    def forward(self, levels: list[Tensor]) -> Tensor:
        deep, middle, shallow = (
            context(level) for context, level in zip(self.contexts, levels, strict=True)
        )
        deep = upsample(deep, 2)
        deeper = upsample(join(deep, middle * deep), 2)
        return self.head(join(deeper, shallow * deeper[:, _WIDTH:]))


class PriorDecoder(nn.Module):
    """Two cascades. The first one's map gates the second one's input."""

    def __init__(self, widths: Widths) -> None:
        super().__init__()
        self.first, self.second = Cascade(widths[:3], 1), Cascade(widths[1:], 16)

    def forward(self, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Levels at strides 32 to 4, to logits at stride 8 and at full size."""
        first = self.first(levels[:3])
        gated = [level * (1 + resize_like(first.sigmoid(), level)) for level in levels[1:]]
        return first, shuffle(self.second(gated), 4)
