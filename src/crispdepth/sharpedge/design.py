"""The choices that shape a network. The defaults are those of the presets."""

from dataclasses import dataclass

from crispdepth.errors import check_choice

Widths = tuple[int, ...]
"""Channels at strides 32, 16, 8 and 4."""
_CHOICES = {
    "decoder": ("crf", "trap", "bins"),
    "fusion": ("adaptive", "sum", "product"),
    "branches": (1, 2),
    "width": range(1, 9),
}


@dataclass(frozen=True)
class Design:
    decoder: str = "crf"
    branches: int = 2
    fusion: str = "adaptive"
    step_stage: bool = True
    """False ends as the paper does, by enlarging a quarter-size map."""
    width: int = 1

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            check_choice(name, getattr(self, name), choices)

    @property
    def widths(self) -> Widths:
        return tuple(self.width * each for each in (160, 128, 64, 32))
