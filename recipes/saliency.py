"""Train the RGB saliency predictor on ECSSD, and score it on photos that it did not see.

python recipes/saliency.py ECSSD/images ECSSD/ground_truth_mask runs/saliency
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.nn import functional as F

from crispdepth.io.finding import photos_under
from crispdepth.io.photo import read_mask, read_photo
from crispdepth.metrics.saliency import s_measure
from crispdepth.models.folder import save_weights
from crispdepth.nn.trunk import Trunk
from crispdepth.sharpedge.heads import SaliencyPredictor
from crispdepth.training.muon import Muon

SIDE, STEPS, BATCH = 18, 300, 12


def main(images: Path, masks: Path, output: Path) -> None:
    torch.manual_seed(0)
    trunk, photos = Trunk(), photos_under(images)[::2]
    tokens = torch.cat([trunk.encode(read_photo(path).pixels, (SIDE, SIDE))[0] for path in photos])
    truths = [read_mask(masks / f"{path.stem}.png") for path in photos]
    small = [cv2.resize(mask, (4 * SIDE,) * 2, interpolation=cv2.INTER_AREA) for mask in truths]
    labels = torch.from_numpy(np.stack(small))[:, None]
    held = torch.arange(len(photos)) % 8 == 0
    training = (~held).nonzero()[:, 0]

    predictor = SaliencyPredictor()
    predictor.norm.fit(tokens[training[:64]])
    optimiser = Muon(predictor.parameters(), lr=0.004, weight_decay=0.1)
    for step in range(STEPS):
        optimiser.param_groups[0]["lr"] = 0.004 * (1 - step / STEPS)
        chosen = training[torch.randint(len(training), (BATCH,))]
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(predictor(tokens[chosen]), labels[chosen]).backward()
        optimiser.step()
    save_weights(predictor.eval(), output)

    maps = predictor(tokens[held]).detach().sigmoid()[:, 0].numpy()
    scores = [
        s_measure(cv2.resize(saliency, truth.shape[::-1]), truth > 0.5)
        for saliency, truth in zip(maps, truths[::8], strict=True)
    ]
    print(f"S-measure on {len(scores)} held-back photos: {np.mean(scores):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("images", "masks", "output"):
        parser.add_argument(name, type=Path)
    main(**vars(parser.parse_args()))
