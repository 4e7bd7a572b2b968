"""Train the stock Depth Anything V2 Small architecture as `general`'s first stage is trained: on
the same frozen trunk and data. It is a baseline, and a model for the refiners to sharpen.

python recipes/stock.py runs/stock
"""

import argparse
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation, DPTImageProcessorPil

from crispdepth.nn.device import find_device
from crispdepth.nn.grid import CELL, PATCH
from crispdepth.nn.layers import Standardise
from crispdepth.nn.losses import gradient_matching, weighted_mean, weighted_moments
from crispdepth.nn.trunk import Trunk
from crispdepth.training.batches import Batch
from crispdepth.training.fitting import Task, fit
from crispdepth.training.recipe import read_recipe
from crispdepth.training.run import open_data

WEIGHTS = {"layout": 3.0, "detail": 2.0, "gradients": 3.0}
SIDE = 392
"""The short side at prediction: the 1,064 tokens of `general`."""


class Stock(nn.Module):
    """The neck and head, on cached tokens."""

    def __init__(self, trunk: Trunk, tokens: Tensor) -> None:
        super().__init__()
        backbone = trunk.vit.config
        backbone.out_indices, backbone.reshape_hidden_states = trunk.layers, False
        model = DepthAnythingForDepthEstimation(DepthAnythingConfig(backbone_config=backbone))
        self.config, self.neck, self.head = model.config, model.neck, model.head
        for layer in (*self.neck.modules(), *self.head.modules()):
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                layer.reset_parameters()
        nn.init.constant_(self.head.conv3.bias, 1)
        self.norm = Standardise(tokens.shape[-1])
        self.norm.fit(tokens)
        self.to(memory_format=torch.channels_last)

    def forward(self, tokens: Tensor) -> Tensor:
        """N×h×w×4C to disparity at 14 px a token, without the last ReLU."""
        layers = F.pad(self.norm(tokens).flatten(1, 2), (0, 0, 1, 0)).chunk(4, 2)
        fused = self.head.conv1(self.neck(list(layers), *tokens.shape[1:3])[-1])
        size = [side * PATCH for side in tokens.shape[1:3]]
        hidden = self.head.conv2(F.interpolate(fused, size, mode="bilinear", align_corners=True))
        last = self.head.conv3  # by hand, so that it stays in float32
        return (hidden.relu() * last.weight).sum(1, keepdim=True) + last.bias

    @torch.no_grad()
    def save(self, trunk: Trunk, folder: Path) -> None:
        """The tokens' statistics are folded into the layers that read them."""
        model = DepthAnythingForDepthEstimation(self.config)
        model.backbone.load_state_dict(trunk.vit.state_dict())
        model.backbone.layernorm.reset_parameters()
        model.neck.load_state_dict(self.neck.state_dict())
        model.head.load_state_dict(self.head.state_dict())
        statistics = self.norm.mean.cpu().chunk(4), self.norm.deviation.cpu().chunk(4)
        for layer, mean, deviation in zip(
            model.neck.reassemble_stage.layers, *statistics, strict=True
        ):
            layer.projection.weight /= deviation[:, None, None]
            layer.projection.bias -= layer.projection.weight.flatten(1) @ mean
        model.save_pretrained(folder)
        DPTImageProcessorPil(
            size={"height": SIDE, "width": SIDE},
            keep_aspect_ratio=True,
            ensure_multiple_of=PATCH,
            image_mean=[0.485, 0.456, 0.406],
            image_std=[0.229, 0.224, 0.225],
        ).save_pretrained(folder)


def batch_terms(network: Stock, batch: Batch) -> dict[str, Tensor]:
    """Depth Anything's loss: L1 and gradients of disparity, each side shifted and scaled."""
    truth, predicted = batch.targets, network(batch.inputs[0])
    centre = weighted_mean(truth.coarse, truth.coarse_weight)

    def disparity(log_depth: Tensor) -> Tensor:
        return torch.where(truth.has_shift, -log_depth, (centre - log_depth).clamp_max(4).exp())

    coarse = F.avg_pool2d(predicted, PATCH)
    mean, spread = weighted_moments(coarse, truth.coarse_weight)
    true_mean, true_spread = weighted_moments(disparity(truth.coarse), truth.coarse_weight)
    spread, true_spread = spread + 0.01, true_spread + 0.01
    side = truth.log_depth.shape[2] // CELL * PATCH
    window = torch.stack(
        [
            values[:, y:, x:][:, :side, :side]
            for values, (y, x) in zip(predicted, batch.corners * PATCH, strict=True)
        ]
    )
    window = F.interpolate(window, truth.log_depth.shape[2:], mode="bilinear")
    coarse, fine = (
        (values - mean) / spread - (disparity(log_depth) - true_mean) / true_spread
        for values, log_depth in ((coarse, truth.coarse), (window, truth.log_depth))
    )
    negative = (-predicted).relu().mean() + 0.01 * spread.log().square().mean()
    return {
        "layout": weighted_mean(coarse.abs(), truth.coarse_weight).mean() + negative,
        "detail": weighted_mean(fine.abs(), truth.weight).mean(),
        "gradients": gradient_matching(fine, truth.weight, (1, 2, 4, 8)),
    }


def main(output: Path, config: Path, steps: int) -> None:
    recipe, device = replace(read_recipe(config), steps=steps), find_device("auto")
    batches = open_data(recipe, output, lambda *_: None).batches(recipe, recipe.trunk, device)
    trunk = Trunk(recipe.trunk)
    torch.manual_seed(recipe.seed)
    network = Stock(
        trunk, torch.cat([batches.draw(index).inputs[0].flatten(0, 2) for index in range(8)])
    )
    task = Task(network, batches.draw, batch_terms, WEIGHTS, steps, recipe.learning_rate)
    fit(task, output, device)
    network.save(trunk, output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--config", type=Path, default=Path(__file__).with_name("rough.toml"))
    parser.add_argument("--steps", type=int, default=6500, help="as many as rough.toml has")
    main(**vars(parser.parse_args()))
