"""Open a `transformers` checkpoint. No code from it ever runs."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import transformers

from crispdepth.errors import CrispdepthError, first_line
from crispdepth.nn.hub import find_file

_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")
_UNUSED = re.compile(r"mask_token|pooler|fusion_stage\.layers\.0\.residual_layer1")
"""Weights that published checkpoints may lack, since prediction never reads them."""


class Checkpoint:
    def __init__(self, name: str) -> None:
        self.name = name
        self.model_type = self.settings("config.json").get("model_type")

    def settings(self, file: str) -> dict[str, Any]:
        """Empty if the checkpoint has no such file."""
        path = self._find(file)
        try:
            return {} if path is None else dict(json.loads(path.read_text(encoding="utf-8-sig")))
        except (ValueError, TypeError) as error:
            raise CrispdepthError(f"{path}: cannot be read: {first_line(error)}") from error

    def network(self, class_name: str) -> Any:
        weights = self._find(*_WEIGHTS)
        if weights is None:
            raise CrispdepthError(f"{self.name}: has no {_WEIGHTS[0]}")
        if weights.suffix == ".json":
            for shard in set(self.settings(weights.name).get("weight_map", {}).values()):
                self._find(shard)
        try:
            with _quiet():
                network, found = getattr(transformers, class_name).from_pretrained(
                    weights.parent,
                    local_files_only=True,
                    trust_remote_code=False,
                    weights_only=True,
                    dtype="float32",
                    output_loading_info=True,
                )
        except Exception as error:  # safetensors, pickle and JSON errors share no base class
            raise CrispdepthError(f"{self.name}: cannot be read: {first_line(error)}") from error
        if absent := sorted(key for key in found["missing_keys"] if not _UNUSED.search(key)):
            raise CrispdepthError(f"{self.name}: is no whole depth model: it lacks {absent[0]}")
        return network.eval()

    def _find(self, *choices: str) -> Path | None:
        return find_file(self.name, choices, f"check the name, or run: hf download {self.name}")


@contextmanager
def _quiet() -> Iterator[None]:
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)
