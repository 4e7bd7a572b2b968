"""Read every pair of a manifest once, so that no fault shows only hours into a run."""

import numpy as np

from crispdepth.camera import Camera
from crispdepth.data.manifest import Manifest
from crispdepth.data.pair import Pair, read_map
from crispdepth.errors import CrispdepthError, Report
from crispdepth.io.threads import in_threads

FACTS = np.dtype([("has_depth", "?"), ("is_metric", "?"), ("shape", "i4", 2), ("zoom", "f8")])
"""Of a pair. `zoom` is `Camera.zoom`, or NaN where the lens is unknown."""


def check_pairs(manifest: Manifest, report: Report) -> np.ndarray:
    """The `FACTS` of each pair. Faults are refused together, with those of the rows' own cells."""
    facts = np.zeros(len(manifest), FACTS)
    for index, outcome in enumerate(in_threads(_inspect, manifest)):
        if isinstance(outcome, str):
            manifest.faults[manifest.row_number(index)] = outcome
        else:
            facts[index] = outcome
        report(f"Checking {manifest.path.name}", index + 1, len(manifest))
    manifest.refuse_faults()
    if not facts["has_depth"].any():
        raise CrispdepthError(f"{manifest.path}: no pair has any valid depth")
    return facts


def _inspect(pair: Pair) -> tuple[object, ...] | str:
    try:
        photo, depth = pair.read()
        shape = depth.values.shape
        for path in filter(None, (pair.saliency, pair.depth_saliency)):
            read_map(path, shape)
    except CrispdepthError as error:
        return str(error).replace("--scale", "a scale column")
    camera = depth.camera or Camera.from_exif(photo.focal)
    return (
        depth.valid.any(),
        depth.kind == "metric",
        shape,
        camera.zoom(*shape) if camera else np.nan,
    )
