"""What a runtime is given, and what it gives back. Neither needs torch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np

from crispdepth.errors import needs_extra

if TYPE_CHECKING:
    from crispdepth.runtime.torch_session import Graph

Precision = Literal["float32", "mixed", "bfloat16"]
Shapes = tuple[tuple[str, tuple[int, ...]], ...]
"""Each input's name and shape."""


class Session(Protocol):
    """A network that is ready to run."""

    def __call__(self, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        """Arrays in and out by name, each with the batch as its first axis."""


@dataclass(frozen=True)
class GraphSpec:
    """Where to find a network's graph and weights."""

    name: str
    files: tuple[Path, ...]
    """All that `build` reads. The first holds the weights."""
    build: "Callable[[], Graph]"
    """Makes the torch module."""
    precision: Precision = "mixed"
    """The lowest that it bears. "mixed" keeps depth itself in float32."""
    onnx: Path | None = None
    """A graph of this architecture without weights. If the file exists, torch is not needed."""
    shapes: Shapes = ()
    """If any are given, it is compiled for those alone."""

    def built(self) -> "Graph":
        """The torch module, or an error that says how to install torch."""
        with needs_extra("torch", "this model, device or runtime"):
            return self.build()


def unbatched(arrays: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    """A session's outputs, for each item of the batch."""
    return [dict(zip(arrays, values, strict=True)) for values in zip(*arrays.values(), strict=True)]
