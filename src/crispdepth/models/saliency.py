"""The shipped RGB saliency predictor."""

from crispdepth.models.folder import loaded
from crispdepth.models.presets import WEIGHTS
from crispdepth.sharpedge.saliency import SaliencyPredictor


def saliency_predictor() -> SaliencyPredictor:
    return loaded(SaliencyPredictor(), WEIGHTS / "saliency")
