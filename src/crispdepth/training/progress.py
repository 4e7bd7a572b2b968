"""Record a run: its losses, its validation, its best model and its checkpoint."""

import math
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch.utils.tensorboard import SummaryWriter

from crispdepth.errors import CrispdepthError, Report
from crispdepth.io.atomic import write_text
from crispdepth.nn import ranks
from crispdepth.training.schedule import Length

CHECKPOINT, LOSSES, LOGS = "checkpoint.ckpt", "losses.csv", "logs"
_CURVE_EVERY = 10


class Review(NamedTuple):
    error: float
    """The run keeps the model with the least."""
    figures: dict[str, float]
    pictures: list[np.ndarray]


class Judge(Protocol):
    def review(self, step: int) -> Review: ...

    def keep(self, step: int, review: Review) -> None:
        """Save the network as it is now, which is the best so far."""


def diverged(step: int) -> CrispdepthError:
    return CrispdepthError(
        f"the loss is not finite at step {step}; lower learning_rate, and run this again to go on "
        "from the last checkpoint"
    )


class Recorder(Callback):
    def __init__(
        self,
        folder: Path,
        terms: tuple[str, ...],
        length: Length,
        every: int,
        judge: Judge | None,
        report: Report,
    ) -> None:
        self.folder, self.every, self.judge, self.report = folder, every, judge, report
        self.columns, self.length = ("loss", *terms), length
        self.recent: list[list[float]] = []
        self.rows: list[dict[str, float]] = []
        self.best = math.inf
        self.curves: SummaryWriter | None = None

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows, "best": self.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows, self.best = state_dict["rows"], state_dict["best"]

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:  # what a killed run logged past its checkpoint is hidden
            self.curves = SummaryWriter(self.folder / LOGS, purge_step=trainer.global_step + 1)

    def close(self) -> None:
        if self.curves is not None:
            self.curves.close()

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any, **__: Any
    ) -> None:
        step = trainer.global_step
        self.recent.append(
            ranks.mean(torch.stack([outputs[name] for name in self.columns])).tolist()
        )
        if self.curves is not None:
            self.report("Training", step, self.length.steps)
            if step % _CURVE_EVERY == 0 or step == self.length.steps:
                for name, mean in self._means(_CURVE_EVERY).items():
                    self.curves.add_scalar(f"loss/{name}", mean, step)
        if step % self.every == 0 or step == self.length.steps:
            if not all(each.isfinite().all() for each in pl_module.parameters()):
                raise diverged(step)
            if self.curves is not None:
                self.rows.append(
                    {"step": step, **self._means(0), **self._review(step, self.curves)}
                )
                self._write_losses()
            self.recent = []
            partial = self.folder / f".{CHECKPOINT}.partial"  # Lightning may copy it into place
            trainer.save_checkpoint(partial, weights_only=False)
            if trainer.is_global_zero:
                partial.replace(self.folder / CHECKPOINT)

    def _means(self, last: int) -> dict[str, float]:
        return dict(zip(self.columns, np.mean(self.recent[-last:], 0).tolist(), strict=True))

    def _review(self, step: int, curves: SummaryWriter) -> dict[str, float]:
        """The model is saved before the checkpoint, so a run killed between saves it again."""
        if self.judge is None:
            return {}
        review = self.judge.review(step)
        if math.isnan(review.error):
            raise diverged(step)
        for name, value in review.figures.items():
            curves.add_scalar(f"validation/{name}", value, step)
        for number, picture in enumerate(review.pictures):
            curves.add_image(f"validation/{number}", picture, step, dataformats="HWC")
        curves.flush()
        if review.error <= self.best:
            self.best = review.error
            self.judge.keep(step, review)
        return review.figures

    def _write_losses(self) -> None:
        header = list(self.rows[-1])
        lines = [header, *([f"{round(row[name], 4):.10g}" for name in header] for row in self.rows)]
        write_text(self.folder / LOSSES, "".join(",".join(each) + "\n" for each in lines))
