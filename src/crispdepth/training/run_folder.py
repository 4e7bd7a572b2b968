"""The files of a training run: its settings, checkpoint, losses and model card."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from crispdepth.data.manifest import Pair
from crispdepth.errors import CrispdepthError
from crispdepth.io.atomic import write_text
from crispdepth.models.config import CONFIG_FILE
from crispdepth.training.features import digest
from crispdepth.training.progress import CHECKPOINT, LOSSES
from crispdepth.training.recipe import Recipe

FORMAT = 1
_SETTINGS = "run.json"
_FREE_TO_CHANGE = ("steps", "tokens", "mirror", "checkpoint_every", "cache", "learning_rate")


def describe(recipe: Recipe, pairs: Sequence[Sequence[Pair]]) -> dict[str, object]:
    """What makes a run the same run, in a form that survives moving its folders."""
    settings = {
        name: value for name, value in asdict(recipe).items() if name not in _FREE_TO_CHANGE
    }
    settings["start"] = Path(recipe.start).name
    settings["data"] = [
        {
            **asdict(source),
            "manifest": source.manifest.name,
            "rows": digest([each.columns for each in rows]),
        }
        for source, rows in zip(recipe.data, pairs, strict=True)
    ]
    return settings


def claim(folder: Path, settings: dict[str, object]) -> None:
    """Take a new or empty folder, or one that holds this same run."""
    settings = {"crispdepth": FORMAT, **settings}
    if not (folder / _SETTINGS).exists():
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise CrispdepthError(f"{folder}: holds other files; train into a new folder")
        write_text(folder / _SETTINGS, json.dumps(settings, indent=2) + "\n")
        return
    try:
        stored = dict(json.loads((folder / _SETTINGS).read_text(encoding="utf-8")))
    except (ValueError, TypeError):
        stored = {}
    changed = [name for name, value in settings.items() if stored.get(name) != value]
    if changed and (
        not stored or (folder / CHECKPOINT).exists() or (folder / CONFIG_FILE).exists()
    ):
        raise CrispdepthError(
            f"{folder}: holds a run with another {changed[0]} setting; train into a new folder"
        )
    write_text(folder / _SETTINGS, json.dumps(settings, indent=2) + "\n")


def write_card(folder: Path, summary: str, data: Sequence[str]) -> None:
    """A card that its owner has edited is kept."""
    path = folder / "README.md"
    if path.exists():
        return
    lines = "".join(f"    {each}\n" for each in data)
    write_text(
        path,
        f"# A crispdepth model\n\n{summary}\n`{_SETTINGS}` has the settings that trained it, and "
        f"`{LOSSES}` its losses.\n\nData:\n\n{lines}\nThe terms of that data, and of the model "
        "that it started from, may apply to these weights.\n",
    )
