"""Record a run's losses and checkpoint it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from lightning.pytorch import Callback, LightningModule, Trainer

from crispdepth.io.atomic import write_text

CHECKPOINT, LOSSES = "checkpoint.ckpt", "losses.csv"
Report = Callable[[str, int, int], None]
"""Called with what is being done, how much of it is done, and how much there is."""


class Recorder(Callback):
    def __init__(self, folder: Path, terms: tuple[str, ...], every: int, report: Report) -> None:
        self.folder, self.every, self.report = folder, every, report
        self.columns = ("loss", *terms)
        self.recent: list[list[float]] = []
        self.lines = [",".join(("step", *self.columns))]

    def state_dict(self) -> dict[str, Any]:
        return {"lines": self.lines}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.lines = state_dict["lines"]

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any, **__: Any
    ) -> None:
        step = trainer.global_step
        self.recent.append([float(outputs[name]) for name in self.columns])
        self.report("Training", step, trainer.max_steps)
        if step % self.every == 0 or step == trainer.max_steps:
            self.lines.append(
                ",".join([str(step), *(f"{mean:.4f}" for mean in np.mean(self.recent, 0))])
            )
            self.recent = []
            trainer.save_checkpoint(self.folder / CHECKPOINT, weights_only=False)
            if trainer.is_global_zero:
                write_text(self.folder / LOSSES, "\n".join(self.lines) + "\n")
