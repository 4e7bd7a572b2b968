"""Choose where a network runs."""

import torch

from crispdepth.errors import CrispdepthError


def find_device(name: str) -> torch.device:
    """For "auto", CUDA if it is there and else the CPU."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        torch.ones(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise CrispdepthError(
            f"device {name!r} is not available; use auto, cpu, cuda, cuda:N or mps"
        ) from error
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
