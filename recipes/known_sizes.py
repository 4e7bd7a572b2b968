"""What a photo's detected things say about its scale, and about whether it shows a room.

A thing of a known size tells the size of a pixel on it in metres, whatever the lens.
"""

from typing import Any, NamedTuple

Thing = dict[str, Any]
"""As `detect.py` stores it."""

HEIGHTS = {
    "car": (1.5, 1),
    "bus": (3.1, 0.8),
    "truck": (2.5, 0.3),
    "train": (4, 0.4),
    "motorcycle": (1.15, 0.7),
    "bicycle": (1, 0.6),
    "traffic light": (0.9, 0.2),
    "stop sign": (0.75, 0.5),
    "fire hydrant": (0.75, 0.6),
    "bench": (0.85, 0.3),
    "horse": (1.9, 0.5),
    "cow": (1.4, 0.5),
    "sheep": (0.85, 0.4),
    "elephant": (2.6, 0.5),
    "zebra": (1.6, 0.6),
    "giraffe": (4.3, 0.5),
    "chair": (0.85, 0.3),
    "couch": (0.9, 0.3),
    "toilet": (0.75, 0.5),
    "refrigerator": (1.7, 0.5),
    "bottle": (0.24, 0.5),
    "wine glass": (0.19, 0.7),
    "cup": (0.11, 0.6),
}
"""By class: its usual height in metres, and how far to trust that."""
LENGTHS = {
    "dog": (0.72, 0.35),
    "cat": (0.5, 0.45),
    "bear": (1.4, 0.3),
    "bird": (0.27, 0.2),
    "tv": (0.6, 0.3),
    "laptop": (0.39, 0.8),
    "mouse": (0.1, 0.7),
    "keyboard": (0.4, 0.6),
    "remote": (0.17, 0.5),
    "cell phone": (0.11, 0.5),
    "microwave": (0.52, 0.7),
    "bowl": (0.18, 0.4),
    "banana": (0.2, 0.5),
    "apple": (0.08, 0.7),
    "orange": (0.078, 0.7),
    "sandwich": (0.15, 0.5),
    "pizza": (0.29, 0.5),
    "donut": (0.1, 0.6),
    "cake": (0.2, 0.2),
    "hot dog": (0.18, 0.6),
    "fork": (0.16, 0.5),
    "spoon": (0.15, 0.4),
    "teddy bear": (0.33, 0.3),
    "vase": (0.25, 0.2),
    "backpack": (0.46, 0.5),
    "umbrella": (1, 0.3),
    "scissors": (0.18, 0.5),
    "tennis racket": (0.56, 0.4),
    "frisbee": (0.26, 0.6),
    "suitcase": (0.6, 0.3),
}
"""The same for the longer side of its box."""
STANDING, SHOULDERS = (1.66, 1), (0.6, 0.3)
"""A whole person's height, and the width of one whom the frame cuts off below."""
FURNITURE = set("bed|couch|toilet|sink|refrigerator|oven|tv|microwave".split("|"))
SEATING = {"chair", "dining table"}
OUTDOORS = set(
    "car|bus|truck|train|boat|airplane|traffic light|stop sign|fire hydrant|horse|cow|sheep|"
    "elephant|zebra|giraffe|bear|bird|kite|skis|surfboard".split("|")
)
SURE, BORDER, LEAST_SHARE = 0.9, 0.012, 0.035


class Measure(NamedTuple):
    box: list[float]
    metres_a_pixel: float
    trust: float


def measures(things: list[Thing], height: int, width: int) -> list[Measure]:
    """For each thing that shows whole, in a photo of this size."""
    results = []
    for thing in (thing for thing in things if thing["score"] > SURE):
        name, (left, top, right, bottom) = thing["class"], thing["box"]
        tall, wide = (bottom - top) * height, (right - left) * width
        is_upright_whole = top > BORDER and bottom < 1 - BORDER
        is_across_whole = left > BORDER and right < 1 - BORDER
        if name == "person" and is_upright_whole and tall > 2.3 * wide:
            (metres, trust), pixels = STANDING, tall
        elif (
            name == "person" and bottom > 1 - BORDER and is_across_whole and wide < tall < 2 * wide
        ):
            (metres, trust), pixels = SHOULDERS, wide
        elif name in HEIGHTS and is_upright_whole and wide < 3.5 * tall:
            (metres, trust), pixels = HEIGHTS[name], tall
        elif name in LENGTHS and is_upright_whole and is_across_whole:
            (metres, trust), pixels = LENGTHS[name], max(tall, wide)
        else:
            continue
        if pixels > LEAST_SHARE * height:
            results.append(Measure(thing["box"], metres / pixels, trust))
    return results


def is_room(things: list[Thing], sky_share: float) -> bool | None:
    """None where the things do not say. A photo that one thing fills is a close-up."""
    sure = [thing for thing in things if thing["score"] > SURE]
    names = [thing["class"] for thing in sure]
    areas = [(t["box"][2] - t["box"][0]) * (t["box"][3] - t["box"][1]) for t in sure]
    is_furnished = bool(FURNITURE & set(names)) or sum(name in SEATING for name in names) > 2
    if sky_share > 0.05 or OUTDOORS & set(names):
        return None if is_furnished else False
    if any(area > 0.3 and name in LENGTHS for name, area in zip(names, areas, strict=True)):
        return False
    return True if is_furnished and len(things) > 3 and max(areas) < 0.4 else None
