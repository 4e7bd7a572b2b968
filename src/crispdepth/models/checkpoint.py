"""Read a `transformers` folder or hub model."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import transformers

from crispdepth.errors import CrispdepthError, first_line
from crispdepth.nn.hub import find_file

_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")


_LOCAL: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
_UNUSED = re.compile(r"mask_token|pooler|fusion_stage\.layers\.0\.residual_layer1")
"""Weights that published checkpoints may lack, since prediction never reads them."""


class Checkpoint:
    """A `transformers` folder or hub model. No code from it ever runs."""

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

    @cached_property
    def files(self) -> tuple[Path, ...]:
        """The weights and then the config, which are fetched if they are on the hub."""
        weights = self._find(*_WEIGHTS)
        if weights is None:
            raise CrispdepthError(f"{self.name}: has no {_WEIGHTS[0]}")
        index = self.settings(weights.name) if weights.suffix == ".json" else {}
        others = map(
            self._find, [*sorted(set(index.get("weight_map", {}).values())), "config.json"]
        )
        return weights, *filter(None, others)

    def config(self) -> Any:
        """With the defaults that the file leaves out."""
        with self._reading() as folder:
            return transformers.AutoConfig.from_pretrained(folder, **_LOCAL)

    @contextmanager
    def _reading(self) -> Iterator[Path]:
        folder = self.files[0].parent
        try:
            with _quiet():
                yield folder
        except Exception as error:  # safetensors, pickle and JSON errors share no base class
            raise CrispdepthError(f"{self.name}: cannot be read: {first_line(error)}") from error

    def network(self, class_name: str) -> Any:
        """Load it as this class of `transformers`."""
        with self._reading() as folder:
            network, loading = getattr(transformers, class_name).from_pretrained(
                folder, **_LOCAL, weights_only=True, dtype="float32", output_loading_info=True
            )
        if absent := sorted(key for key in loading["missing_keys"] if not _UNUSED.search(key)):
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
