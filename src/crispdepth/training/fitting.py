"""Fit any network with Lightning. A run that is started again resumes from its checkpoint."""

import logging
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from torch import Tensor, nn

from crispdepth.errors import CrispdepthError
from crispdepth.nn.device import has_bfloat16
from crispdepth.nn.muon import Muon
from crispdepth.training.progress import CHECKPOINT, Recorder, Report


@dataclass(frozen=True)
class Task:
    network: nn.Module
    draw: Callable[[int], Any]
    """The batch of a given number. It depends on nothing else, so that a run can resume."""
    terms: Callable[[Any, Any], dict[str, Tensor]]
    """The loss terms of the network on a batch."""
    weights: Mapping[str, float]
    steps: int
    learning_rate: float
    weight_decay: float = 0.05
    checkpoint_every: int = 100


def rate_share(step: int, steps: int) -> float:
    """A short warm-up, a plateau, and a straight fall over the last 60% of the run."""
    return min((step + 1) / min(40, 0.1 * steps), 1, (steps - step) / (0.6 * steps))


class _Learner(LightningModule):
    def __init__(self, task: Task) -> None:
        super().__init__()
        self.network, self.task = task.network, task

    def train_dataloader(self) -> Iterator[Any]:
        for step in range(self.global_step, self.task.steps):
            yield self.task.draw(step * self.trainer.world_size + self.global_rank)

    def configure_optimizers(self) -> Muon:
        return Muon(self.network, self.task.learning_rate, self.task.weight_decay)

    def training_step(self, batch: Any) -> dict[str, Tensor]:
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.task.learning_rate * rate_share(self.global_step, self.task.steps)
        terms = self.task.terms(self.network, batch)
        loss = torch.stack([self.task.weights[name] * term for name, term in terms.items()]).sum()
        if not loss.isfinite():
            raise CrispdepthError(
                f"the loss is not finite at step {self.global_step}; lower learning_rate"
            )
        return {"loss": loss, **{name: term.detach() for name, term in terms.items()}}


def fit(task: Task, folder: Path, device: torch.device, report: Report) -> None:
    """`folder` gets the checkpoint and the losses."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    checkpoint = folder / CHECKPOINT
    if checkpoint.exists() and not zipfile.is_zipfile(checkpoint):
        raise CrispdepthError(f"{checkpoint}: is damaged; move it away to start the run afresh")
    task.network.train()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        trainer = Trainer(
            accelerator=device.type,
            devices=1 if device.index is None else [device.index],
            max_steps=task.steps,
            precision="bf16-mixed" if has_bfloat16(device) else "32-true",
            gradient_clip_val=2.0,
            callbacks=[Recorder(folder, tuple(task.weights), task.checkpoint_every, report)],
            default_root_dir=folder,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(
            _Learner(task), ckpt_path=checkpoint if checkpoint.exists() else None, weights_only=True
        )
    task.network.eval()
