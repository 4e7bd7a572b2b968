"""The files of a training run: its settings, checkpoint, losses and model card."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from crispdepth.data.manifest import Manifest
from crispdepth.errors import CrispdepthError
from crispdepth.io.atomic import LOCK, write_text
from crispdepth.io.cache import digest
from crispdepth.models.config import CONFIG_FILE
from crispdepth.nn.hub import HUB_TRUNK, SHIPPED_TRUNK
from crispdepth.training.progress import CHECKPOINT, LOSSES
from crispdepth.training.recipe import Recipe, Source

FORMAT = 2
_SETTINGS = "run.json"
_FREE_TO_CHANGE = (
    "steps",
    "minutes",
    "tokens",
    "mirror",
    "checkpoint_every",
    "cache",
    "cache_gb",
    "learning_rate",
)


def describe(recipe: Recipe, pairs: Sequence[Manifest]) -> dict[str, object]:
    """What makes a run the same run, in a form that survives moving its folders."""
    settings = {
        name: value for name, value in asdict(recipe).items() if name not in _FREE_TO_CHANGE
    }
    settings["start"] = Path(recipe.start).name
    settings["trunk"] = Path(recipe.trunk).name
    settings["data"] = [
        {
            **asdict(source),
            "manifest": source.manifest.resolve().name,
            "rows": rows.digest(),
        }
        for source, rows in zip(recipe.data, pairs, strict=True)
    ]
    return settings


def refuse_other(folder: Path, settings: dict[str, object]) -> None:
    """A run may have a new or empty folder, its own, or one in which a run saved nothing."""
    if not (folder / _SETTINGS).exists():
        if folder.exists() and (
            not folder.is_dir() or any(entry.name != LOCK for entry in folder.iterdir())
        ):
            raise CrispdepthError(f"{folder}: holds other files; train into a new folder")
        return
    stored = _stored_settings(folder, settings)
    wanted = {"crispdepth": FORMAT, **settings}
    changed = [name for name, value in wanted.items() if stored.get(name) != value]
    is_saved = (folder / CHECKPOINT).exists() or (folder / CONFIG_FILE).exists()
    if changed and (is_saved or "crispdepth" in changed):
        raise CrispdepthError(
            f"{folder}: holds a run with another {changed[0]} setting; train into a new folder"
        )


def _stored_settings(folder: Path, wanted: dict[str, Any]) -> dict[str, Any]:
    """A run of version 1 is read as the same command would describe it today."""
    try:
        stored = dict(json.loads((folder / _SETTINGS).read_text(encoding="utf-8")))
        stored["data"] = [asdict(Source(Path())) | source for source in stored.get("data", ())]
        if stored.get("crispdepth") == 1 and stored["data"]:
            was_default = (stored["trunk"], wanted.get("trunk")) == (HUB_TRUNK, SHIPPED_TRUNK)
            stored["trunk"] = SHIPPED_TRUNK if was_default else Path(stored["trunk"]).name
            if stored["design"] and wanted.get("design"):
                stored["design"] = wanted["design"] | stored["design"]
                if (stored["design"]["decoder"], wanted["design"]["decoder"]) == ("crf", "hybrid"):
                    stored["design"]["decoder"] = "hybrid"
    except (ValueError, TypeError, KeyError):
        return {}
    return stored | {"crispdepth": FORMAT} if stored.get("crispdepth") == 1 else stored


def can_resume(folder: Path) -> bool:
    """Whether it holds a run with a checkpoint."""
    return all((folder / name).exists() for name in (_SETTINGS, CHECKPOINT, CONFIG_FILE))


def claim(folder: Path, settings: dict[str, object]) -> None:
    """Take the folder for a run with these settings."""
    refuse_other(folder, settings)
    if can_resume(folder):
        return
    write_text(folder / _SETTINGS, json.dumps({"crispdepth": FORMAT, **settings}, indent=2) + "\n")


def write_card(folder: Path, summary: str, data: Sequence[str]) -> None:
    """A card ends in the digest of its text, so that one which its owner has edited is kept."""

    def signed(text: str) -> str:
        return f"{text}<!-- {digest(text)} -->\n"

    path = folder / "README.md"
    if path.exists():
        existing = path.read_text(encoding="utf-8", errors="replace")
        if existing != signed(existing.rpartition("<!--")[0]):
            return
    lines = "".join(f"    {repr(line)[1:-1]}\n" for line in data)
    write_text(
        path,
        signed(
            f"# A crispdepth model\n\n{summary}\n\n`{_SETTINGS}` has the settings that trained it, "
            f"and `{LOSSES}` its losses.\n\nData:\n\n{lines}\nThe terms of that data, and of the "
            "model that it started from, may apply to these weights.\n\n"
        ),
    )
