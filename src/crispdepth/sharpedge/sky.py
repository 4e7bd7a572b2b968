"""Settle where the sky ends, and how far the things along its outline are.

The maps of one call have one size. Surfaces are log depth, and the others are logits.
"""

from crispdepth.nn.ops import ARRAYS, Map, Ops, Size

_BAND, _GAP, _SURE = 2, 0.1, 1.5
_REACHES, _SLACK, _NONE = (2, 3, 3), 0.06, -1e3
"""In cells, how far each further look for solid ground goes."""


def clean_sky(sky: Map, depth: Map, gap: Map, ops: Ops = ARRAYS) -> tuple[Map, Map]:
    """The sky's logit for a pixel on the near surface, and for one on the far surface.

    A patch nearer than most of the scene is a bright wall or a reflection. And at a depth edge the
    sky ends where the near surface does, or the pixels between the two outlines would form a rim.
    That needs sure sky nearby, or each faint speck would grow into a block.
    """
    where, mask = ops.xp.where, sky > 0
    is_wall = ops.patch_means(depth, mask) < ops.median(depth, ~mask, -1e30)
    sky = where(mask & is_wall, -sky, sky)
    rim = (ops.local_range(ops.floats(sky > 0), _BAND) > 0) & (gap > _GAP)
    rim = rim & (ops.dilate(sky, 2 * _BAND) > _SURE)
    return where(rim, -1.0, sky), where(rim, 1.0, sky)


def against_sky(
    sky: Map, foreground: Map, near: Map, far: Map, cells: Size, ops: Ops = ARRAYS
) -> tuple[Map, Map, Map]:
    """The near surface, and the logits of `clean_sky`. `cells` is a quarter of the maps' size.

    Beside the sky both surfaces drift towards its depth, so a spire or a leaf would trail off in a
    cloud. There, nothing is farther than all the solid ground around it: the near surface is held
    to that, and a far surface beyond it is sky.
    """
    where, size, is_near = ops.xp.where, ops.size(near), foreground > 0
    depth = where(is_near, near, far)
    if_near, if_far = clean_sky(sky, depth, far - near, ops)
    is_sky = ops.floats(where(is_near, if_near, if_far) > 0)
    is_fringe = ops.dilate(ops.resize(is_sky, cells, "area"), 1) > 0.02
    depth = ops.resize(depth, cells, "nearest")
    limit = ops.dilate(where(is_fringe, _NONE, depth), _REACHES[0])
    for reach in _REACHES[1:]:
        limit = where(limit > _NONE, limit, ops.dilate(limit, reach))
    limit = where(is_fringe & (limit > _NONE), limit + _SLACK, ops.resize(far, cells) + 1)
    near = ops.xp.minimum(near, limit := ops.resize(limit, size))
    return near, if_near, where(far > limit + _GAP, 1.0, if_far)
