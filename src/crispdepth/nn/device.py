"""Choose where a network runs."""

import torch

from crispdepth.errors import CrispdepthError


def find_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.ones(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise CrispdepthError(
            f"device {name!r} is not available; use auto, cpu, cuda, cuda:N or mps"
        ) from error
    return torch.device(name)
