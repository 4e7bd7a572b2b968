"""The rows of the ECFNet paper's table 1. A is the photo's depth, B that of its edges, C that of
the photo with darkened edges, and GF(guide, input) the guided filter."""

from functools import partial

import numpy as np
import torch
from scores import Scene, Table

from crispdepth import Depth, Model
from crispdepth.models.builders import ecfnet_modules
from crispdepth.models.presets import WEIGHTS
from crispdepth.models.specs import edge_detector
from crispdepth.refiners.ecfnet.edges import SOURCES, find_edges
from crispdepth.refiners.ecfnet.networks import Modules
from crispdepth.refiners.ecfnet.pipeline import (
    DETAIL,
    EdgePasses,
    apply,
    edge_passes,
    guided_filter,
    normalised,
)


def ablate(scenes: list[Scene], model: Model, table: Table) -> None:
    trained = ecfnet_modules(WEIGHTS / "ecfnet", "cpu")
    torch.manual_seed(0)
    untrained = Modules()
    for module in (untrained.fusion, untrained.consistency):
        module.head.reset_parameters()  # as they start training, they return A unchanged

    def predict(photo: np.ndarray, resolution: float = DETAIL) -> np.ndarray:
        return model.at_resolution(resolution).predict(photo, refiner="none").inverse

    def both(modules: Modules, a: np.ndarray, *details: np.ndarray) -> np.ndarray:
        return apply(modules.consistency, apply(modules.fusion, a, *details), a)

    def whole(a: np.ndarray, passes: EdgePasses) -> np.ndarray:
        return both(trained, a, passes.guided, passes.highlighted_depth)

    def blackened(pixels: np.ndarray, edges: np.ndarray) -> np.ndarray:
        return pixels * (1 - edges.max(2, keepdims=True))

    for scene in scenes:
        a, high = (normalised(predict(scene.photo, factor)) for factor in (1, DETAIL))
        edges = [find_edges(edge_detector("cpu"), scene.photo, source) for source in SOURCES]
        hybrid, learned, sobel = (edge_passes(predict, scene.photo, source) for source in edges)
        paper = edge_passes(partial(predict, resolution=1), scene.photo, edges[0], blackened)
        b, c, bc = hybrid.edges_depth, hybrid.highlighted_depth, hybrid.guided
        rows = {
            "A, the base": a,
            "ECFNet": whole(a, hybrid),
            "Random weights": both(untrained, a, bc, c),
            "B alone": b,
            "C alone": c,
            "GF(B, A)": guided_filter(b, a),
            "GF(C, A)": guided_filter(c, a),
            "GF(B, C)": bc,
            "GF(GF(B, C), A)": guided_filter(bc, a),
            "Without LFM: that, then DCM": apply(trained.consistency, guided_filter(bc, a), a),
            "Without DCM": apply(trained.fusion, a, bc, c),
            "Learned edges alone": whole(a, learned),
            "Sobel edges alone": whole(a, sobel),
            "LFM for the first layer too": both(trained, a, apply(trained.fusion, c, bc, b), c),
            "The paper's passes": whole(a, paper),
            "C from the undarkened photo": both(trained, a, guided_filter(b, high), high),
            "No ECFNet: the mean of A and the photo at C's resolution": (a + high) / 2,
        }
        for name, inverse in rows.items():
            table.add(name, scene, Depth, inverse.clip(a.min(), a.max()), "disparity")
    table.show()
