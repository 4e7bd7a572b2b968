"""Fit any network with Lightning. A run that is started again resumes from its checkpoint."""

import logging
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from lightning.pytorch.strategies import DDPStrategy
from torch import Tensor, nn

from crispdepth.errors import CrispdepthError, Report
from crispdepth.io.threads import in_threads
from crispdepth.nn import ranks
from crispdepth.nn.device import has_bfloat16
from crispdepth.training.muon import Muon
from crispdepth.training.progress import (
    CHECKPOINT,
    Length,
    Recorder,
    Validator,
    diverged,
    rate_share,
)

_ENDLESS = 10**9


@dataclass(frozen=True)
class Task:
    """A network, its data, its loss and its schedule."""

    network: nn.Module
    draw: Callable[[int], Any]
    """The batch of a given number. It depends on nothing else, so that a run can resume."""
    terms: Callable[[Any, Any], dict[str, Tensor]]
    """The loss terms of the network on a batch."""
    weights: Mapping[str, float]
    steps: int | Length
    learning_rate: float
    weight_decay: float = 0.05
    checkpoint_every: int = 100
    optimiser: str = "muon"
    schedule: str = "linear"
    pretrained: Sequence[Tensor] = ()
    """The network's weights that train at `pretrained_rate` times the rate."""
    pretrained_rate: float = 1.0
    validator: Validator | None = None
    pretrained_by_adam: bool = False
    """Whether they train by Adam under Muon too, which would take as long as the step itself."""


class _LightningTask(LightningModule):
    def __init__(self, task: Task, length: Length) -> None:
        super().__init__()
        self.network, self.task, self.length = task.network, task, length

    def train_dataloader(self) -> Iterator[Any]:
        """Beside a GPU, the processor has time to draw ahead."""
        count = self.trainer.world_size
        numbers = range(
            self.global_step * count + self.global_rank, self.trainer.max_steps * count, count
        )
        yield from (map if self.device.type == "cpu" else in_threads)(self.task.draw, numbers)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        task, slow = self.task, set(self.task.pretrained)
        fresh = [weight for weight in self.network.parameters() if weight not in slow]
        groups: list[dict[str, Any]] = [{"params": fresh}, {"params": list(task.pretrained)}]
        groups[1]["adam"] = task.pretrained_by_adam
        kind = Muon if task.optimiser == "muon" else torch.optim.AdamW
        return kind(groups, lr=task.learning_rate, weight_decay=task.weight_decay)

    def training_step(self, batch: Any) -> dict[str, Tensor]:
        rate = self.task.learning_rate * rate_share(
            self.global_step, self.length.steps, self.task.schedule
        )
        fresh, pretrained = self.trainer.optimizers[0].param_groups
        fresh["lr"], pretrained["lr"] = rate, rate * self.task.pretrained_rate
        terms = self.task.terms(self.network, batch)
        loss = torch.stack([self.task.weights[name] * term for name, term in terms.items()]).sum()
        if not ranks.mean(loss).isfinite():
            raise diverged(self.global_step + 1)
        return {"loss": loss, **{name: term.detach() for name, term in terms.items()}}


def _placement(device: torch.device) -> dict[str, Any]:
    """Only `torchrun` makes a run distributed, whatever cluster Lightning would detect."""
    if ranks.count() == 1:
        devices = 1 if device.index is None else [device.index]
        return {"devices": devices, "plugins": [LightningEnvironment()]}
    return {
        "devices": ranks.per_machine(),
        "num_nodes": ranks.count() // ranks.per_machine(),
        "strategy": DDPStrategy(
            static_graph=True, gradient_as_bucket_view=True
        ),  # some designs leave weights unused
        "plugins": [TorchElasticEnvironment()],
        "use_distributed_sampler": False,
    }


def fit(task: Task, folder: Path, device: torch.device, report: Report = lambda *_: None) -> None:
    """`folder` gets the checkpoint and the losses."""
    for name in ("lightning.pytorch", "lightning.fabric", "lightning_utilities"):
        logging.getLogger(name).setLevel(logging.ERROR)
    checkpoint = folder / CHECKPOINT
    if checkpoint.exists() and not zipfile.is_zipfile(checkpoint):
        raise CrispdepthError(f"{checkpoint}: is damaged; move it away to start the run afresh")
    task.network.train()
    length = task.steps if isinstance(task.steps, Length) else Length(task.steps)
    recorder = Recorder(
        folder, tuple(task.weights), length, task.checkpoint_every, task.validator, report
    )
    with warnings.catch_warnings(), closing(recorder):
        warnings.filterwarnings("ignore", module="lightning")
        trainer = Trainer(
            accelerator=device.type,
            **_placement(device),
            max_steps=length.steps if length.minutes is None else _ENDLESS,
            precision="bf16-mixed" if has_bfloat16(device) else "32-true",
            gradient_clip_val=2.0,
            callbacks=[length, recorder],
            default_root_dir=folder,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(
            _LightningTask(task, length),
            ckpt_path=checkpoint if checkpoint.exists() else None,
            weights_only=True,
        )
    task.network.eval()
