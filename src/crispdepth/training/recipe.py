"""The settings of a training run, and their TOML file."""

import difflib
import json
import math
import tomllib
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, get_type_hints

from crispdepth.errors import CrispdepthError, check_choice, first_line
from crispdepth.io.atomic import write_text
from crispdepth.models.presets import DEFAULT_MODEL, PRESETS
from crispdepth.nn.grid import LEAST_SIDE
from crispdepth.nn.hub import SHIPPED_TRUNK
from crispdepth.sharpedge.design import Design
from crispdepth.sharpedge.losses import WEIGHTS
from crispdepth.sharpedge.masking import MASKINGS

SCRATCH = "scratch"
_CHOICES = {"masking": MASKINGS, "optimiser": ("muon", "adam"), "schedule": ("linear", "halves")}


def _check(owner: object, **limits: tuple[float, float]) -> None:
    for name, (low, high) in limits.items():
        value = getattr(owner, name)
        if value is not None and not low <= value <= high:
            bounds = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            raise CrispdepthError(f"{name} is {bounds}, not {value}")


@dataclass(frozen=True)
class Source:
    """One manifest in the mix."""

    manifest: Path
    share: float = 1.0
    """Its weight when a batch is drawn, whatever its length."""
    exact: bool = False
    """Whether its depth edges are right to the pixel."""
    sharpen: bool = True
    """Whether dense depth that is not exact is sharpened. Only then does it teach edges."""
    metres: bool = True
    """False trains metric rows as relative depth."""
    views: int = 2
    """Cached views of each photo: the plain one, then flipped, cropped and jittered ones.
    With 0, each draw is a new view, and nothing is cached."""
    crop: float = 0.6
    tokens: int = 768
    turned: float = 0.0
    """The share of new views that are turned on their side or upside down."""
    subjects: bool = True
    """Whether a row with no saliency mask gets a predicted one. Else it teaches no saliency."""
    normals: float = 1.0
    """How much its normals count."""
    inverse: bool = False
    """Whether its depth is compared as inverse depth after a scale, where far things count less."""
    restyled: float = 0.0
    """The share of new views that get another camera's colours and contrast, or the dark."""

    def __post_init__(self) -> None:
        _check(self, share=(1e-6, 1e6), views=(0, 100), crop=(0.1, 1), tokens=(LEAST_SIDE**2, 8192))
        if self.inverse and self.metres:
            raise CrispdepthError("inverse depth teaches no metres; set metres = false with it")
        _check(self, turned=(0, 1), restyled=(0, 1), normals=(0, 1e6))


@dataclass(frozen=True)
class Recipe:
    """A run's settings. Their names are the keys of its TOML file."""

    data: tuple[Source, ...] = ()
    start: str = DEFAULT_MODEL
    """A preset, a model folder, or "scratch"."""
    trunk: str = SHIPPED_TRUNK
    """Used from scratch only; a started model keeps its own."""
    kind: str | None = None
    """By default "metric" if any row trains in metres, else "relative"."""
    max_depth: float | None = None
    tokens: int = 768
    """The trunk's tokens when the trained model predicts."""
    mirror: bool = False
    """Whether the trained model also looks at the mirrored photo when it predicts."""
    class_token: bool = False
    design: Design | None = None
    """In place of the started model's, whose weights carry over where they fit."""
    tuned_blocks: int = 0
    """How many of a DINOv2's last blocks train."""
    masking: str = "none"
    loss: dict[str, float] = field(default_factory=dict)
    """Weights in place of the usual ones."""
    rendered: float | None = None
    """The share of each batch that is rendered. By default a quarter, unless some data is exact."""
    validation: float = 0.1
    steps: int = 1000
    minutes: float | None = None
    """In place of `steps`: the run ends after so long, and its schedule is fitted to that."""
    batch: int = 8
    optimiser: str = "muon"
    schedule: str = "linear"
    learning_rate: float = 0.001
    trunk_rate: float = 0.02
    """The share of that rate at which pretrained weights train."""
    weight_decay: float = 0.05
    window: int = 32
    """The longest side, in tokens, of the part of a view that trains layout."""
    detail: int = 10
    """The side, in tokens, of the square that trains the costly fine stages."""
    seed: int = 0
    checkpoint_every: int = 100
    cache: Path | None = None
    """Where features and labels are kept; by default inside the output folder."""
    cache_gb: float = 10.0

    @property
    def rendered_share(self) -> float:
        """`rendered`, or its default."""
        is_taught = any(source.exact for source in self.data)
        return self.rendered if self.rendered is not None else 0 if is_taught else 0.25

    def __post_init__(self) -> None:
        if self.kind not in (None, "metric", "relative"):
            raise CrispdepthError(f"a model's kind is metric or relative, not {self.kind!r}")
        for name, choices in _CHOICES.items():
            check_choice(name, getattr(self, name), choices)
        for name, weight in self.loss.items():
            if name not in WEIGHTS:
                raise CrispdepthError(f"the loss has no term {name}; it has {', '.join(WEIGHTS)}")
            if type(weight) not in (int, float) or not 0 <= weight < math.inf:
                raise CrispdepthError(f"the weight of {name} cannot be {weight!r}")
        _check(
            self,
            max_depth=(0.01, 1e6),
            tokens=(4, 8192),
            steps=(1, math.inf),
            minutes=(0.01, 1e7),
            batch=(1, 4096),
            learning_rate=(1e-9, 1),
            weight_decay=(0, 1),
            tuned_blocks=(0, 64),
            rendered=(0, 0.99),
            validation=(0, 0.5),
            trunk_rate=(0, 1),
            detail=(4, math.inf),
            cache_gb=(0, 1e9),
            window=(LEAST_SIDE, math.inf),
            seed=(0, 2**32 - 1),
            checkpoint_every=(1, math.inf),
        )


def read_recipe(path: Path) -> Recipe:
    """Paths in the file are relative to it."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        sources = table.pop("data", [])
        if not isinstance(sources, list) or not all(
            isinstance(entry, dict) and "manifest" in entry for entry in sources
        ):
            raise CrispdepthError("each data set is a [[data]] table with a manifest")
        data = tuple(Source(**_settings(Source, entry, path.parent)) for entry in sources)
        settings = _settings(Recipe, table, path.parent)
        if settings.get("start", SCRATCH) not in (*PRESETS, SCRATCH):
            settings["start"] = str(path.parent / settings["start"])
        if "trunk" in settings and (path.parent / settings["trunk"]).is_dir():
            settings["trunk"] = str(path.parent / settings["trunk"])
        return Recipe(data, **settings)
    except (OSError, ValueError) as error:
        raise CrispdepthError(f"{path}: {first_line(error)}") from error


def write_recipe(path: Path, recipe: Recipe) -> None:
    """As TOML that `read_recipe` reads."""

    def lines(table: dict[str, Any]) -> list[str]:
        return [
            f"{name} = {json.dumps(value, ensure_ascii=False, default=Path.as_posix)}\n"
            for name, value in table.items()
            if value is not None
        ]

    settings = asdict(recipe)
    tables = [(f"[{name}]", settings.pop(name)) for name in ("design", "loss")]
    tables += [("[[data]]", source) for source in settings.pop("data")]
    text = lines(settings)
    for title, table in tables:
        text += [f"\n{title}\n", *lines(table)] if table else []
    write_text(path, "".join(text))


def _settings(owner: type, table: dict[str, Any], folder: Path) -> dict[str, Any]:
    types, names = get_type_hints(owner), [setting.name for setting in fields(owner)]
    settings = {}
    for name, value in table.items():
        if name not in names:
            close = difflib.get_close_matches(name, names, 1)
            raise CrispdepthError(
                f"has no setting {name}" + "".join(f"; try {guess}" for guess in close)
            )
        wanted = dict if name == "loss" else types[name]
        if isinstance(value, str) and issubclass(Path, wanted):
            value = folder / value
        elif type(value) is int and issubclass(float, wanted):
            value = float(value)
        elif isinstance(value, dict) and issubclass(Design, wanted):
            value = Design(**_settings(Design, value, folder))
        if not isinstance(value, wanted):
            raise CrispdepthError(f"{name} cannot be {value!r}")
        settings[name] = value
    return settings
