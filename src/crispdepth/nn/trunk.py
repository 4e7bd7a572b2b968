"""The encoders: the DINOv2 trunk that the branches share, and the Swin of the paper."""

from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from crispdepth.errors import CrispdepthError, first_line
from crispdepth.nn.device import has_bfloat16
from crispdepth.nn.grid import CELL, PATCH, resize_photo
from crispdepth.nn.hub import SHIPPED_TRUNK, copy_trunk, find_trunk
from crispdepth.nn.layers import unshuffle


def normalise_photo(pixels: Tensor) -> Tensor:
    """N×H×W×3 uint8 to N×3×H×W with ImageNet's statistics."""
    mean = torch.tensor([123.675, 116.28, 103.53], device=pixels.device)
    deviation = torch.tensor([58.395, 57.12, 57.375], device=pixels.device)
    return (pixels.permute(0, 3, 1, 2) - mean[:, None, None]) / deviation[:, None, None]


class Trunk(nn.Module):
    """Four evenly spaced layers of DINOv2, for a grid of tokens."""

    patch = PATCH

    def __init__(self, name: str = SHIPPED_TRUNK) -> None:
        super().__init__()
        folder = find_trunk(name)
        from transformers import Dinov2Model
        from transformers.utils import logging

        logging.disable_progress_bar()
        try:
            self.vit = Dinov2Model.from_pretrained(
                folder, dtype=torch.float32, local_files_only=True, use_safetensors=True
            )
        except Exception as error:  # safetensors and JSON errors share no base class
            raise CrispdepthError(
                f"the trunk in {folder} cannot be read: {first_line(error)}"
            ) from error
        self.width: int = self.vit.config.hidden_size
        self.layers = [self.vit.config.num_hidden_layers * part // 4 for part in (1, 2, 3, 4)]
        self.requires_grad_(False).eval()

    def blocks(self, count: int) -> nn.ModuleList:
        """The last so many."""
        blocks = self.vit.encoder.layer
        if count > len(blocks):
            raise CrispdepthError(f"the trunk has {len(blocks)} blocks, so {count} cannot be tuned")
        return blocks[len(blocks) - count :]

    def to_bfloat16(self) -> "Trunk":
        """Work in bfloat16 where the hardware has it, which adds about 3% of noise."""
        if has_bfloat16(self.vit.device):
            self.vit.bfloat16()
        return self.suited_to(self.vit.device)

    def suited_to(self, device: torch.device) -> "Trunk":
        """On a CPU the fused attention kernel gains nothing from bfloat16, so it is left out."""
        if device.type == "cpu" and has_bfloat16(device):
            self.vit.set_attn_implementation("eager")
        return self

    def save(self, folder: Path) -> None:
        """As a `transformers` folder in float16."""
        with TemporaryDirectory() as scratch:
            deepcopy(self.vit).half().save_pretrained(scratch)
            copy_trunk(scratch, folder)

    def forward(self, photo: Tensor) -> tuple[Tensor, Tensor]:
        """N×3×14h×14w to patch tokens N×h×w×4C and class tokens N×4C."""
        states = self.vit(photo, output_hidden_states=True).hidden_states
        normed = [F.layer_norm(states[index].float(), (self.width,)) for index in self.layers]
        joined = torch.cat(normed, dim=2)
        grid = photo.shape[2] // PATCH, photo.shape[3] // PATCH
        return joined[:, 1:].reshape(-1, *grid, 4 * self.width), joined[:, 0]

    def extract_features(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Run on N×H×W×3 uint8 photos that have `CELL` pixels a token."""
        size = [side // CELL * PATCH for side in pixels.shape[1:3]]
        return self(F.interpolate(normalise_photo(pixels), size, mode="bilinear"))

    @torch.no_grad()
    def encode(self, pixels: np.ndarray, grid: tuple[int, int]) -> tuple[Tensor, Tensor]:
        """Run on one H×W×3 uint8 photo, resized to `grid` tokens."""
        resized = torch.from_numpy(resize_photo(pixels, grid[0] * PATCH, grid[1] * PATCH))
        return self(normalise_photo(resized[None].to(self.vit.device)))


SwinShape = dict[str, Any]
_SHAPE = ("embed_dim", "depths", "num_heads", "window_size")
_OPTIONS = {"out_indices": [1, 2, 3, 4], "drop_path_rate": 0.0}


def swin_shape(config: dict[str, Any]) -> SwinShape | None:
    """What builds a checkpoint's network without it. None if it is no Swin."""
    return {key: config[key] for key in _SHAPE} if config["model_type"] == "swin" else None


class Swin(nn.Module):
    """Gives maps at strides 4, 8, 16 and 32."""

    def __init__(self, shape: SwinShape) -> None:
        super().__init__()
        from transformers import SwinBackbone, SwinConfig

        self.net = SwinBackbone(SwinConfig(**shape, **_OPTIONS))
        self.widths: list[int] = self.net.channels

    def load_pretrained(self, name: str) -> None:
        """From a hub name or a folder."""
        from transformers import SwinModel
        from transformers.utils import logging

        logging.disable_progress_bar()
        logging.set_verbosity_error()  # else it lists the classifier, which is not wanted
        try:
            pretrained = SwinModel.from_pretrained(find_trunk(name), use_safetensors=True)
        except Exception as error:  # safetensors and JSON errors share no base class
            raise CrispdepthError(
                f"the trunk {name} cannot be read: {first_line(error)}"
            ) from error
        self.net.swin.load_state_dict(pretrained.state_dict())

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
        """As `Trunk`'s."""
        return self(normalise_photo(pixels))
