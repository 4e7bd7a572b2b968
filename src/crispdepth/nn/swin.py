"""A trainable Swin Transformer, and what stands in for the trunk when a model has its own."""

from typing import Any

import torch
from torch import Tensor, nn

from crispdepth.errors import CrispdepthError, first_line
from crispdepth.nn.grid import CELL
from crispdepth.nn.hub import find_trunk
from crispdepth.nn.layers import unshuffle
from crispdepth.nn.trunk import normalise_photo

SwinShape = dict[str, Any]
_SHAPE = ("embed_dim", "depths", "num_heads", "window_size")
_OPTIONS = {"out_indices": [1, 2, 3, 4], "drop_path_rate": 0.0}


def swin_shape(config: dict[str, Any]) -> SwinShape | None:
    """What builds a checkpoint's network without it. None if it is no Swin."""
    return {each: config[each] for each in _SHAPE} if config["model_type"] == "swin" else None


class Swin(nn.Module):
    """Gives maps at strides 4, 8, 16 and 32."""

    def __init__(self, shape: SwinShape) -> None:
        super().__init__()
        from transformers import SwinBackbone, SwinConfig

        self.net = SwinBackbone(SwinConfig(**shape, **_OPTIONS))
        self.widths: list[int] = self.net.channels

    def load_pretrained(self, name: str) -> None:
        from transformers import SwinModel
        from transformers.utils import logging

        logging.disable_progress_bar()
        logging.set_verbosity_error()  # else it lists the classifier, which is not wanted
        try:
            found = SwinModel.from_pretrained(find_trunk(name), use_safetensors=True)
        except Exception as error:  # safetensors and JSON errors share no base class
            raise CrispdepthError(
                f"the trunk {name} cannot be read: {first_line(error)}"
            ) from error
        self.net.swin.load_state_dict(found.state_dict())

    def forward(self, photo: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.net(photo).feature_maps)


class Cells(nn.Module):
    """A token is its cell's pixels, so that tokens are cut and batched as a real trunk's are."""

    patch, width = CELL, 3 * CELL**2 // 4

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("nothing", torch.zeros(1, 0), persistent=False)

    def forward(self, photo: Tensor) -> tuple[Tensor, Tensor]:
        """As `Trunk`'s. Nothing reads the summary."""
        tokens = unshuffle(photo, CELL).permute(0, 2, 3, 1)
        return tokens, tokens[:, 0, 0]

    def extract_features(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        return self(normalise_photo(pixels))
