"""The large teachers, at the speed that labelling on a CPU needs."""

import numpy as np
import torch
from torch import Tensor, nn
from transformers import Dinov2Model, DPTForDepthEstimation, ZoeDepthForDepthEstimation

from crispdepth.nn.grid import PATCH, resize_photo, token_grid
from crispdepth.nn.trunk import normalise_photo

DPT_TOKENS, DINO_TOKENS, ZOE_TOKENS = 300, 320, 768
DINO_LAYERS = (12, 18, 24)


class Int8Linear(nn.Module):
    """A scale for each token and each output. It is twice as fast as bfloat16."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.scale = layer.weight.detach().abs().amax(1).clamp_min(1e-8) / 127
        self.codes = (layer.weight.detach() / self.scale[:, None]).round().to(torch.int8)
        self.bias = 0 if layer.bias is None else layer.bias.detach().clone()

    def forward(self, tokens: Tensor) -> Tensor:
        rows = tokens.flatten(0, -2).float()
        scale = rows.abs().amax(1, keepdim=True).clamp_min(1e-8) / 127
        products = torch._int_mm((rows / scale).round_().to(torch.int8), self.codes.T)
        outputs = products.float().mul_(scale).mul_(self.scale).add_(self.bias)
        return outputs.bfloat16().unflatten(0, tokens.shape[:-1])


def quantise(blocks: nn.Module) -> None:
    for module in list(blocks.modules()):
        for name, child in module.named_children():
            if isinstance(child, nn.Linear):
                setattr(module, name, Int8Linear(child))


class DptLarge:
    """H×W×3 uint8 to disparity, in the photo's own aspect."""

    def __init__(self) -> None:
        self.model = DPTForDepthEstimation.from_pretrained(
            "Intel/dpt-large", attn_implementation="eager"
        ).eval()
        quantise(self.model.dpt.encoder.layer)
        for part in (self.model.neck, self.model.head):
            part.to(memory_format=torch.channels_last)
        self.model.neck.bfloat16()
        self.model.head.head[:3].bfloat16()

    @torch.no_grad()
    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        rows, columns = token_grid(*pixels.shape[:2], DPT_TOKENS, least=2)
        photo = torch.from_numpy(resize_photo(pixels, 16 * rows, 16 * columns))
        embedded = self.model.dpt.embeddings(photo.permute(2, 0, 1)[None] / 127.5 - 1)
        tokens, taps = embedded.last_hidden_states, []
        for number, block in enumerate(self.model.dpt.encoder.layer):
            tokens = block(tokens)
            if number in self.model.config.backbone_out_indices:
                taps.append(tokens.bfloat16())
        head = self.model.head.head
        features = head[:3](self.model.neck(taps, rows, columns)[-1])
        return head[3:](features.float())[0, 0].numpy()


class DinoLarge:
    """H×W×3 uint8 to h×w×3072 int8 features: three layers, each normalised, times 24."""

    def __init__(self) -> None:
        self.model = Dinov2Model.from_pretrained(
            "facebook/dinov2-large", attn_implementation="eager"
        ).eval()
        quantise(self.model.encoder.layer)

    @torch.no_grad()
    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        rows, columns = token_grid(*pixels.shape[:2], DINO_TOKENS, least=2)
        photo = torch.from_numpy(resize_photo(pixels, PATCH * rows, PATCH * columns))
        tokens, taps = self.model.embeddings(normalise_photo(photo[None])), []
        for number, block in enumerate(self.model.encoder.layer, 1):
            tokens = block(tokens)
            if number in DINO_LAYERS:
                patches = tokens[0, 1:]
                taps.append(patches / patches.abs().mean(1, keepdim=True))
        codes = (24 * torch.cat(taps, 1)).round().clamp(-127, 127).to(torch.int8)
        return codes.reshape(rows, columns, -1).numpy()


class ZoeRooms:
    """H×W×3 uint8 to metres as NYU's camera would see them, in the photo's own aspect."""

    def __init__(self) -> None:
        self.model = ZoeDepthForDepthEstimation.from_pretrained(
            "Intel/zoedepth-nyu-kitti", attn_implementation="eager"
        ).eval()
        quantise(self.model.backbone)
        self.model.to(memory_format=torch.channels_last)

    @torch.no_grad()
    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        rows, columns = token_grid(*pixels.shape[:2], ZOE_TOKENS, least=2)
        photo = torch.from_numpy(resize_photo(pixels, 16 * rows, 16 * columns))
        with torch.autocast("cpu"):
            metres = self.model(photo.permute(2, 0, 1)[None] / 127.5 - 1).predicted_depth
        return metres[0, ::4, ::4].half().numpy()
