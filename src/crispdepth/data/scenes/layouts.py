"""Each kind of scene, and its share of a random draw."""

from collections.abc import Callable

from crispdepth.data.scenes import indoors, outdoors
from crispdepth.data.scenes.materials import Palette
from crispdepth.data.scenes.scene import Scene

LAYOUTS: dict[str, tuple[Callable[[Palette], Scene], float]] = {
    "room": (indoors.room, 0.2),
    "hall": (indoors.hall, 0.12),
    "workshop": (indoors.workshop, 0.18),
    "still_life": (indoors.still_life, 0.18),
    "display": (indoors.display, 0.06),
    "street": (outdoors.street, 0.13),
    "nature": (outdoors.nature, 0.13),
}
