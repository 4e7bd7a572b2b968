"""Each kind of scene, and its share of a random draw."""

from collections.abc import Callable

from crispdepth.data.scenes import close_ups, indoors, outdoors
from crispdepth.data.scenes.materials import Palette
from crispdepth.data.scenes.scene import Scene

LAYOUTS: dict[str, tuple[Callable[[Palette], Scene], float]] = {
    "room": (indoors.room, 0.13),
    "hall": (indoors.hall, 0.09),
    "workshop": (indoors.workshop, 0.16),
    "still_life": (indoors.still_life, 0.13),
    "display": (indoors.display, 0.04),
    "street": (outdoors.street, 0.13),
    "nature": (outdoors.nature, 0.07),
    "thicket": (outdoors.thicket, 0.09),
    "tabletop": (close_ups.tabletop, 0.11),
    "surface": (close_ups.surface, 0.05),
}
