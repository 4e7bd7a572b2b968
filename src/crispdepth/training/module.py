"""One training step, for Lightning."""

from collections.abc import Iterator

import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from crispdepth.errors import CrispdepthError
from crispdepth.nn.muon import Muon
from crispdepth.nn.trunk import normalise_photo
from crispdepth.sharpedge.loss import WEIGHTS, loss_terms
from crispdepth.sharpedge.network import SharpEdge
from crispdepth.training.batches import Batch, Batches
from crispdepth.training.recipe import Recipe


def rate_share(step: int, steps: int) -> float:
    """A short warm-up, a plateau, and a straight fall over the last 60% of the run."""
    return min((step + 1) / min(40, 0.1 * steps), 1, (steps - step) / (0.6 * steps))


class Learner(LightningModule):
    def __init__(self, network: SharpEdge, batches: Batches, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.batches, self.recipe = network, batches, recipe

    def train_dataloader(self) -> Iterator[Batch]:
        yield from self.batches.stream(self.global_step, self.global_rank, self.trainer.world_size)

    def configure_optimizers(self) -> Muon:
        return Muon(self.network, self.recipe.learning_rate, self.recipe.weight_decay)

    def training_step(self, batch: Batch) -> dict[str, Tensor]:
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.recipe.learning_rate * rate_share(
                self.global_step, self.recipe.steps
            )
        photo = normalise_photo(batch.photo)
        coarse = self.network(batch.tokens, batch.summary, photo, batch.corners)
        surfaces = self.network.steps(photo, coarse.depth, coarse.features, coarse.sky)
        terms = loss_terms(coarse, self.network.priors(coarse), surfaces, batch.targets)
        loss = torch.stack([WEIGHTS[name] * term for name, term in terms.items()]).sum()
        if not loss.isfinite():
            raise CrispdepthError(
                f"the loss is not finite at step {self.global_step}; lower learning_rate"
            )
        return {"loss": loss, **{name: term.detach() for name, term in terms.items()}}
