"""Follow a run: its length and learning rate, its losses, its validation and its checkpoint."""

import math
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from torch.utils.tensorboard import SummaryWriter

from crispdepth.errors import CrispdepthError, Report
from crispdepth.io.atomic import write_text
from crispdepth.nn import ranks

_WARM_UP, _FALL = 40, 0.6
_SAVING = 20
"""Seconds kept for the last validation and checkpoint."""


def rate_share(step: int, steps: float, schedule: str = "linear") -> float:
    """A short warm-up, a plateau, and a straight fall over the last 60% of the run. Or the paper's
    "halves": a tenth of the rate in the second half."""
    if schedule == "halves":
        return 1 if 2 * step < steps else 0.1
    return min((step + 1) / min(_WARM_UP, 0.1 * steps), 1, (steps - step) / (_FALL * steps))


class Length(Callback):
    """A run's number of steps. With `minutes` it is as many as fit, at the pace so far.

    The time counts from when this is made, and adds up over a run's restarts.
    """

    def __init__(self, steps: int, minutes: float | None = None) -> None:
        self.steps, self.minutes, self.has_ended = steps, minutes, False
        self.began, self.paced_from = monotonic(), (0.0, 0)

    @property
    def seconds(self) -> float:
        """Of training so far."""
        return monotonic() - self.began

    def state_dict(self) -> dict[str, Any]:
        if self.minutes is None:
            return {}
        return {"seconds": self.seconds, "done": self.minutes * self.has_ended}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.began -= state_dict["seconds"]
        self.has_ended = self.minutes is not None and self.minutes <= state_dict["done"]

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        self.paced_from = self.seconds, trainer.global_step
        if self.minutes is not None:
            self.steps = trainer.global_step + 10 * _WARM_UP * (not self.has_ended)
            trainer.should_stop = self.has_ended

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        """All processes go by their mean clock, so that they stop together."""
        if self.minutes is not None:
            step, (since, first) = trainer.global_step, self.paced_from
            clock = torch.tensor([self.seconds, since], device=trainer.strategy.root_device)
            now, since = ranks.mean(clock).tolist()
            left = 60 * self.minutes - min(_SAVING, 6 * self.minutes) - now
            self.steps = step + max(0, int(left * (step - first) / (now - since)))
            trainer.should_stop = self.has_ended = self.steps == step


CHECKPOINT, LOSSES, LOGS = "checkpoint.ckpt", "losses.csv", "logs"
_CURVE_EVERY = 10


class ValidationResult(NamedTuple):
    """The figures and pictures of one validation."""

    error: float
    """The run keeps the model with the least."""
    figures: dict[str, float]
    pictures: list[np.ndarray]


class Validator(Protocol):
    """Scores a network during its run, and saves the best."""

    def validate(self, step: int) -> ValidationResult:
        """Score the network as it is now."""

    def save_best(self, step: int, result: ValidationResult) -> None:
        """Save the network as it is now, which is the best so far."""


def diverged(step: int) -> CrispdepthError:
    """The error for a loss that is not finite."""
    return CrispdepthError(
        f"the loss is not finite at step {step}; lower learning_rate, and run this again to go on "
        "from the last checkpoint"
    )


class Recorder(Callback):
    """Writes losses, curves and a checkpoint `every` so many steps."""

    def __init__(
        self,
        folder: Path,
        terms: tuple[str, ...],
        length: Length,
        every: int,
        validator: Validator | None,
        report: Report,
    ) -> None:
        self.folder, self.every, self.validator, self.report = folder, every, validator, report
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
        """Flush the curves."""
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
            if not all(weight.isfinite().all() for weight in pl_module.parameters()):
                raise diverged(step)
            if self.curves is not None:
                self.rows.append(
                    {"step": step, **self._means(0), **self._validate(step, self.curves)}
                )
                self._write_losses()
            self.recent = []
            partial = self.folder / f".{CHECKPOINT}.partial"  # Lightning may copy it into place
            trainer.save_checkpoint(partial, weights_only=False)
            if trainer.is_global_zero:
                partial.replace(self.folder / CHECKPOINT)

    def _means(self, last: int) -> dict[str, float]:
        return dict(zip(self.columns, np.mean(self.recent[-last:], 0).tolist(), strict=True))

    def _validate(self, step: int, curves: SummaryWriter) -> dict[str, float]:
        """The model is saved before the checkpoint, so a run killed between saves it again."""
        if self.validator is None:
            return {}
        result = self.validator.validate(step)
        if math.isnan(result.error):
            raise diverged(step)
        for name, value in result.figures.items():
            curves.add_scalar(f"validation/{name}", value, step)
        for number, picture in enumerate(result.pictures):
            curves.add_image(f"validation/{number}", picture, step, dataformats="HWC")
        curves.flush()
        if result.error <= self.best:
            self.best = result.error
            self.validator.save_best(step, result)
        return result.figures

    def _write_losses(self) -> None:
        header = list(self.rows[-1])
        lines = [header, *([f"{round(row[name], 4):.10g}" for name in header] for row in self.rows)]
        write_text(self.folder / LOSSES, "".join(",".join(cells) + "\n" for cells in lines))
