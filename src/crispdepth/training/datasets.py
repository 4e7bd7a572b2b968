"""The pairs that a run draws from: the user's, less those held out, and rendered ones."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crispdepth.data.checking import FACTS, check_pairs
from crispdepth.data.manifest import Manifest
from crispdepth.data.pair import Pair
from crispdepth.data.scenes.render import Frame, render_scene
from crispdepth.depth import Depth
from crispdepth.errors import Report
from crispdepth.io.cache import DiskCache, digest
from crispdepth.io.photo import Photo
from crispdepth.nn.grid import CELL, token_grid
from crispdepth.training.recipe import Recipe, Source

_MOST_HELD, _RUNS = 48, 8
_HELD_SCENES, _FIRST_SCENES, _SLOTS_A_SCENE, _MOST_SCENES, _TEXTURES = 4, 16, 40, 5000, 64
log = logging.getLogger("crispdepth")


class Entry(NamedTuple):
    """A pair, and the source that it is drawn from."""

    pair: Pair
    source: Source
    zoom: float = np.nan
    """`Camera.zoom` of the photo."""

    @property
    def in_metres(self) -> bool:
        """Whether it teaches scale."""
        return self.source.metres and self.pair.kind == "metric"


def checked(manifest: Manifest, store: DiskCache, report: Report) -> tuple[str, np.ndarray]:
    """Each pair's `FACTS`, and a name to store them by, so that a rerun need not read all again."""
    name = ""
    for pair in manifest:
        name = digest(name, pair.stamp)
    stored = None if manifest.faults else store.get(f"{name}.facts")
    facts = check_pairs(manifest, report) if stored is None else stored["facts"].view(FACTS)
    if skipped := np.count_nonzero(~facts["has_depth"]):
        log.warning(
            "%s: skipped %d of %d pairs: no valid depth", manifest.path, skipped, len(facts)
        )
    return f"{name}.facts", facts


def held_out(count: int, share: float) -> np.ndarray:
    """Which of so many pairs to hold out: evenly spaced runs, since neighbours tend to be alike."""
    runs = np.array_split(np.arange(min(int(share * count), _MOST_HELD)), _RUNS)
    runs = [run - run[0] for run in runs if len(run)]
    starts = [(index + 0.5) * count / len(runs) - len(run) / 2 for index, run in enumerate(runs)]
    return np.array(
        [int(start) + step for start, run in zip(starts, runs, strict=True) for step in run], int
    )


class ManifestDataset:
    """The pairs of a manifest that have depth, less a `held` share."""

    def __init__(self, source: Source, pairs: Manifest, facts: np.ndarray, held: float) -> None:
        self.source, self.pairs, self.facts = source, pairs, facts
        usable = np.flatnonzero(facts["has_depth"])
        chosen = held_out(len(usable), held)
        self.rows, self.held = (
            np.delete(usable, chosen),
            [self._entry(index) for index in usable[chosen]],
        )
        self.metric = facts[self.rows][facts["is_metric"][self.rows] & source.metres]
        shapes = np.unique(facts["shape"][usable], axis=0).tolist()
        self.grid = np.min(
            [token_grid(rows, columns, source.tokens) for rows, columns in shapes], 0
        )

    def pick(self, slot: int, rng: np.random.Generator) -> Entry:
        """A pair at random."""
        return self._entry(rng.choice(self.rows))

    def describe(self) -> str:
        """A line for the model card."""
        name = self.pairs.path.resolve().name
        return f"{name}: {len(self.rows)} pairs, and {len(self.held)} held out"

    def _entry(self, index: int) -> Entry:
        return Entry(self.pairs[index], self.source, float(self.facts["zoom"][index]))


@dataclass(frozen=True)
class Scene(Pair):
    """A pair with no files, which is rendered when it is read."""

    number: int = 0
    size: tuple[int, int] = (0, 0)
    textures: tuple[Path, ...] = field(default=(), repr=False)

    @property
    def stamp(self) -> object:
        return self.number, self.size, [str(path.resolve()) for path in self.textures]

    def read(self, as_truth: bool = False) -> tuple[Photo, Depth]:
        frame = _render(self.number, self.size, self.textures)
        return Photo(frame.photo), frame.depth

    def read_saliency(self, shape: tuple[int, ...]) -> np.ndarray:
        return _render(self.number, self.size, self.textures).saliency.astype(np.float32)


@lru_cache(maxsize=8)
def _render(number: int, size: tuple[int, int], textures: tuple[Path, ...]) -> Frame:
    return render_scene([0, number], size, textures, [])


class SceneDataset:
    """It grows as a run goes on, so a short run renders few. `like` lends textures and a shape."""

    def __init__(self, share: float, like: ManifestDataset) -> None:
        self.source = Source(Path(), share, True, False, views=1, tokens=like.source.tokens)
        sides = (3, 4) if like.grid[0] <= like.grid[1] else (4, 3)
        self.grid = np.array(token_grid(*sides, self.source.tokens))
        photos = (
            like.pairs[index].image for index in like.rows[:: -(-len(like.rows) // _TEXTURES)]
        )
        self.textures = tuple(path for path in photos if path.is_file())
        self.held = [self._entry(number) for number in range(_HELD_SCENES)]

    def pick(self, slot: int, rng: np.random.Generator) -> Entry:
        """A scene at random."""
        count = min(_FIRST_SCENES + slot // _SLOTS_A_SCENE, _MOST_SCENES)
        return self._entry(_HELD_SCENES + int(rng.integers(count)))

    def describe(self) -> str:
        """A line for the model card."""
        return "rendered scenes, with those photos as textures"

    def _entry(self, number: int) -> Entry:
        rows, columns = (self.grid * CELL).tolist()
        scene = Scene(
            Path(), Path(), "metric", number=number, size=(rows, columns), textures=self.textures
        )
        return Entry(scene, self.source)


Dataset = ManifestDataset | SceneDataset


def make_datasets(
    recipe: Recipe, manifests: Sequence[Manifest], facts: Sequence[np.ndarray]
) -> tuple[list[ManifestDataset], SceneDataset | None]:
    """Validation holds pairs out of the first manifest, wherever that is used."""
    first = manifests[0].path.resolve()
    datasets = [
        ManifestDataset(source, pairs, known, recipe.validation * (pairs.path.resolve() == first))
        for source, pairs, known in zip(recipe.data, manifests, facts, strict=True)
    ]
    share, total = recipe.rendered_share, sum(source.share for source in recipe.data)
    return datasets, SceneDataset(total * share / (1 - share), datasets[0]) if share else None
