"""Everything that a SharpEdge run trains, and its loss."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from crispdepth.errors import CrispdepthError
from crispdepth.models.config import ModelConfig, read_model_config
from crispdepth.models.folder import build_network, read_model, read_trunk
from crispdepth.models.presets import find_model
from crispdepth.nn.hub import trunk_config
from crispdepth.nn.layers import stored_as
from crispdepth.nn.trunk import Cells, Swin, Trunk, normalise_photo, swin_shape
from crispdepth.sharpedge.design import Design
from crispdepth.sharpedge.losses import (
    WEIGHTS,
    depth_terms,
    gradient_terms,
    normal_loss,
    saliency_terms,
)
from crispdepth.sharpedge.masking import Reconstructor, reconstruction_loss
from crispdepth.training.batches import Batch
from crispdepth.training.recipe import SCRATCH, Recipe


class TrainingModule(nn.Module):
    """`trunk` is None where it is frozen, and batches bring the features of `trunk_name`.

    A `resumed` run's folder says what it trains, since the model that it started from may have
    changed since. Its checkpoint has the weights.
    """

    def __init__(self, recipe: Recipe, resumed: Path | None = None) -> None:
        super().__init__()
        stored_as(self, reconstructors="rebuilders")
        torch.manual_seed(recipe.seed)
        self.trunk: Trunk | Cells | None = None
        if resumed is not None:
            self._resume(recipe, resumed)
        elif recipe.start == SCRATCH:
            self._start_afresh(recipe)
        else:
            self._start_from_model(recipe)
        self.network.max_depth = recipe.max_depth
        if not recipe.class_token:
            self.network.ignore_class_token()
        self.pretrained = [weight for swin in self._swins() for weight in swin.parameters()]
        if recipe.tuned_blocks:
            if not isinstance(self.trunk, Trunk):
                raise CrispdepthError("tuned_blocks is for a DINOv2; a Swin always trains whole")
            self.pretrained = list(
                self.trunk.blocks(recipe.tuned_blocks).requires_grad_().parameters()
            )
        self.config: ModelConfig = replace(
            self.config,
            tokens=recipe.tokens,
            max_depth=recipe.max_depth,
            mirror=recipe.mirror,
            tuned_blocks=max(self.config.tuned_blocks, recipe.tuned_blocks),
        )
        if resumed is None:
            self.config = replace(self.config, holds_trunk=not self.config.swin)
        self.weights = _weights(recipe, self.config.design)
        branches = self.network.branches if "masking" in self.weights else []
        self.reconstructors = nn.ModuleList(Reconstructor(self.config.design) for _ in branches)

    def _start_afresh(self, recipe: Recipe) -> None:
        self.trunk_name, settings = recipe.trunk, trunk_config(recipe.trunk)
        swin, design = swin_shape(settings), recipe.design or Design()
        self.trunk = Cells() if swin else Trunk(recipe.trunk) if recipe.tuned_blocks else None
        width = Cells.width if swin else settings["hidden_size"]
        self.config = ModelConfig("relative", recipe.trunk, width, 0, design=design, swin=swin)
        torch.manual_seed(recipe.seed)
        self.network = build_network(self.config)
        for encoder in self._swins():
            encoder.load_pretrained(recipe.trunk)

    def _start_from_model(self, recipe: Recipe) -> None:
        """Under another design, each weight of the same name and shape carries over."""
        folder = find_model(recipe.start)
        self.config, self.network = read_model(folder)
        self.config = replace(self.config, stage=self.config.stage + 1)
        self.trunk_name = self.config.trunk_in(folder)
        if self.config.holds_trunk:
            self.config = replace(self.config, tuned_blocks=0)
        if self.config.swin or self.config.tuned_blocks or recipe.tuned_blocks:
            self.trunk = read_trunk(folder, self.config)
        if recipe.design not in (None, self.config.design):
            self.config = replace(self.config, design=recipe.design)
            old, self.network = self.network.state_dict(), build_network(self.config)
            for name, weight in self.network.state_dict().items():
                if name in old and old[name].shape == weight.shape:
                    weight.copy_(old[name])

    def _resume(self, recipe: Recipe, folder: Path) -> None:
        self.config = read_model_config(folder)
        self.network, self.trunk_name = build_network(self.config), self.config.trunk_in(folder)
        if self.config.swin:
            self.trunk = Cells()
        elif self.config.tuned_blocks:
            self.trunk = Trunk(self.trunk_name)

    def _swins(self) -> list[Swin]:
        return [module for module in self.network.modules() if isinstance(module, Swin)]

    def tokens(self, inputs: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        """A batch's N×h×w×4C tokens and N×4C class tokens."""
        return (
            (inputs[0], inputs[1]) if self.trunk is None else self.trunk.extract_features(inputs[0])
        )

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Each term of `weights`, unweighted."""
        photo, truth, network = normalise_photo(batch.photo), batch.targets, self.network
        output = network(*self.tokens(batch.inputs), photo, batch.corners)
        surfaces = network.surfaces(photo, output)
        terms = depth_terms(output, surfaces, truth)
        if "normals" in self.weights:
            terms["normals"] = normal_loss(network.normals(output, surfaces), truth)
        if "saliency" in self.weights:
            terms |= saliency_terms(network.prior(output, 0), truth)
        if self.weights.keys() & {"gradient", "gradient_anchor"}:
            terms |= gradient_terms(network.prior(output, 1), truth)
        if self.reconstructors:
            losses = [
                reconstruction_loss(
                    reconstructor, levels, truth.log_depth, truth.known, truth.hidden
                )
                for reconstructor, levels in zip(self.reconstructors, output.levels, strict=True)
            ]
            terms["masking"] = torch.stack(losses).mean()
        return {name: terms[name] for name in self.weights}


def _weights(recipe: Recipe, design: Design) -> dict[str, float]:
    """Those that are not zero. A lone branch has one prior decoder, which is the saliency's."""
    absent = ["masking"] * (recipe.masking == "none") + ["side", "height"] * (not design.step_stage)
    absent += ["gradient", "gradient_anchor"] * (design.branches == 1)
    absent += ["normals"] * (not design.normals)
    if design.surfaces != "planar" or not design.step_stage:
        absent += ["wide_side", "edge", "slope", "curvature"]
    weights = WEIGHTS | recipe.loss
    if not weights["depth"]:
        raise CrispdepthError("the weight of depth cannot be 0")
    return {name: weight for name, weight in weights.items() if weight and name not in absent}
