"""Depth Anything V2 Small through `transformers`, as its users run it, with random weights.

python benchmarks/peer.py FOLDER [PHOTO OUTPUT]    saves the model, or predicts with it
"""

import sys
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image
from transformers import (
    AutoModelForDepthEstimation,
    DepthAnythingConfig,
    DepthAnythingForDepthEstimation,
    DPTImageProcessorPil,
)


def load(folder: str) -> Callable[[np.ndarray], np.ndarray]:
    network = AutoModelForDepthEstimation.from_pretrained(folder).eval()
    processor = DPTImageProcessorPil.from_pretrained(folder)

    @torch.inference_mode()
    def predict(pixels: np.ndarray) -> np.ndarray:
        output = network(**processor(pixels, return_tensors="pt"))
        (result,) = processor.post_process_depth_estimation(output, [pixels.shape[:2]])
        return result["predicted_depth"].numpy()

    return predict


def main(folder: str, photo: str | None = None, output: str = "") -> None:
    if photo is None:
        DepthAnythingForDepthEstimation(DepthAnythingConfig()).save_pretrained(folder)
        DPTImageProcessorPil(
            size={"height": 518, "width": 518}, keep_aspect_ratio=True, ensure_multiple_of=14
        ).save_pretrained(folder)
        return
    depth = load(folder)(np.array(Image.open(photo).convert("RGB")))
    Image.fromarray(np.uint16(65535 * (depth - depth.min()) / (np.ptp(depth) or 1))).save(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
