"""The choices that shape a network. The defaults are those of the presets."""

from dataclasses import dataclass

from crispdepth.errors import check_choice

Widths = tuple[int, ...]
"""Channels at strides 32, 16, 8 and 4."""
_CHOICES = {
    "decoder": ("hybrid", "crf", "trap", "bins"),
    "surfaces": ("planar", "extremes"),
    "fusion": ("adaptive", "sum", "product"),
    "branches": (1, 2),
    "width": range(1, 9),
}


@dataclass(frozen=True)
class Design:
    """The `design` table of a model's settings."""

    decoder: str = "hybrid"
    branches: int = 2
    fusion: str = "adaptive"
    step_stage: bool = True
    """False ends as the paper does, by enlarging a quarter-size map."""
    width: int = 1
    surfaces: str = "planar"
    """The full-size stage: `PlanarBoundaryHead`, or for "extremes" `BoundaryHead`."""
    normals: bool = True

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            check_choice(name, getattr(self, name), choices)

    @property
    def widths(self) -> Widths:
        """Channels at strides 32, 16, 8 and 4."""
        return tuple(self.width * channels for channels in (160, 128, 64, 32))


VERSION_1: dict[str, object] = {"decoder": "crf", "surfaces": "extremes", "normals": False}
"""What a design of format version 1 means by the settings that it leaves out."""
