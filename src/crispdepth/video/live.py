"""Steadied depth for frames that arrive one by one."""

from collections.abc import Iterable, Iterator

from crispdepth.depth import Depth
from crispdepth.io.photo import PhotoLike, read_photo
from crispdepth.io.threads import one_ahead
from crispdepth.models.base import Model
from crispdepth.video.steady import Steadier


def live_depth(model: Model, frames: Iterable[PhotoLike]) -> Iterator[Depth]:
    """Each frame's depth, from that frame and those before it. The network works on the next
    frame while this one is steadied and used, so `frames` is read in a thread."""
    steady, model = Steadier(), model.for_clip()
    pairs = one_ahead((photo, model.predict(photo)) for photo in map(read_photo, frames))
    return (steady(photo, depth) for photo, depth in pairs)
