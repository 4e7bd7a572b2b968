"""Work across the processes that `torchrun` starts. With one process, none of it does anything."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import Tensor, distributed


def count() -> int:
    """How many processes train together."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def is_leader() -> bool:
    """Whether this one writes the files."""
    return not distributed.is_initialized() or distributed.get_rank() == 0


def per_machine() -> int:
    """How many of the processes are on this machine."""
    return int(os.environ["LOCAL_WORLD_SIZE"]) if distributed.is_initialized() else 1


@contextmanager
def joined(device: torch.device) -> Iterator[torch.device]:
    """Yield this process's own device."""
    if "LOCAL_WORLD_SIZE" not in os.environ or os.environ["WORLD_SIZE"] == "1":
        yield device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    # The others wait while the leader reads every file of a large set.
    distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo", timeout=timedelta(days=1)
    )
    yield device
    distributed.barrier()
    distributed.destroy_process_group()


@contextmanager
def leader_first() -> Iterator[None]:
    """The others enter once the leader has left."""
    if not is_leader():
        distributed.barrier()
    yield
    if count() > 1 and is_leader():
        distributed.barrier()


def mean(value: Tensor) -> Tensor:
    """Over the processes, with no gradient."""
    total = value.detach().clone()
    if count() > 1:
        distributed.all_reduce(total)
    return total / count()
