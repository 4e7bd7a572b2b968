"""How far a run has got, in steps or in time, and its learning rate there."""

from time import monotonic
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer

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
