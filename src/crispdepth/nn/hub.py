"""Files from the Hugging Face hub. The network is used only for what is not cached."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from crispdepth.errors import CrispdepthError, needs_extra
from crispdepth.io.atomic import atomic

SHIPPED_TRUNK, HUB_TRUNK = "shipped", "facebook/dinov2-small"
"""The tuned trunk in the package, and the one that it was tuned from."""
SHIPPED_WIDTH = 384
_REVISIONS = {HUB_TRUNK: "ed25f3a31f01632728cabb09d1542f84ab7b0056"}
"""Folders of version 1 name that trunk and hold no copy, so it must not change under them."""
TRUNK_FILES = ("config.json", "model.safetensors")


def find_file(model: str, choices: Sequence[str], hint: str) -> Path | None:
    """The first of `choices` that a folder or a hub model has. `hint` says how to fetch it."""
    if Path(model).is_dir():
        return next((Path(model, name) for name in choices if Path(model, name).is_file()), None)
    with needs_extra("torch", f"fetching {model}"):
        import huggingface_hub as hub
        from huggingface_hub.utils import logging

    verbosity, revision = logging.get_verbosity(), _REVISIONS.get(model)
    try:
        logging.set_verbosity_error()  # else each retry prints a line
        cached = [hub.try_to_load_from_cache(model, name, revision=revision) for name in choices]
        for path in cached:
            if isinstance(path, str):
                return Path(path)
        for name in (name for name, known in zip(choices, cached, strict=True) if known is None):
            try:
                return Path(hub.hf_hub_download(model, name, revision=revision))
            except hub.errors.RemoteEntryNotFoundError:
                continue
        return None
    except Exception as error:  # the hub's errors share no base class with its HTTP client's
        raise CrispdepthError(
            f"{model} is not cached and could not be fetched ({type(error).__name__}); {hint}"
        ) from error
    finally:
        logging.set_verbosity(verbosity)


def find_trunk(name: str) -> Path:
    """The folder of "shipped", of a hub name, or of a folder."""
    if name == SHIPPED_TRUNK:
        return Path(__file__).parents[1] / "models" / "weights" / "trunk"
    if not Path(name).is_dir() and (cached := _cached_trunk(name)):
        return cached
    hint = f"with a network, fetch this trunk by: hf download {name} {' '.join(TRUNK_FILES)}"
    hint += f" --revision {_REVISIONS[name]}" if name in _REVISIONS else ""
    config, weights = (find_file(name, [file], hint) for file in TRUNK_FILES)
    if config is None or weights is None:
        raise CrispdepthError(f"the trunk {name} lacks {' or '.join(TRUNK_FILES)}")
    return weights.parent


def _cached_trunk(name: str) -> Path | None:
    """The hub's own lookup imports its HTTP client, which takes a tenth of a whole prediction."""
    with needs_extra("torch", f"the trunk {name}"):
        from huggingface_hub.constants import HF_HUB_CACHE

    model = Path(HF_HUB_CACHE, "--".join(["models", *name.split("/")]))
    with suppress(OSError, ValueError):
        revision = _REVISIONS.get(name) or (model / "refs" / "main").read_text(encoding="ascii")
        folder = model / "snapshots" / revision
        return folder if all((folder / file).is_file() for file in TRUNK_FILES) else None
    return None


def trunk_config(name: str) -> dict[str, Any]:
    """Its `transformers` settings."""
    try:
        config = dict(json.loads((find_trunk(name) / TRUNK_FILES[0]).read_bytes()))
    except (json.JSONDecodeError, UnicodeError, TypeError) as error:
        raise CrispdepthError(f"the trunk {name} has a damaged {TRUNK_FILES[0]}") from error
    if config.get("model_type") not in ("swin", "dinov2"):
        raise CrispdepthError(f"the trunk {name} is neither a DINOv2 nor a Swin")
    return config


def trunk_digest(name: str) -> str:
    """The same for every copy of a trunk."""
    with (find_trunk(name) / TRUNK_FILES[1]).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def copy_trunk(name: str, folder: Path) -> None:
    """Copy its two files into `folder`."""
    source = find_trunk(name)
    if source.resolve() != folder.resolve():
        for file in TRUNK_FILES:
            with atomic(folder / file) as partial:
                shutil.copyfile(source / file, partial)
