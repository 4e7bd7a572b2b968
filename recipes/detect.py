"""Find things of a known size in photos, with DETR. A rerun keeps what is there.

python recipes/detect.py data/detections data/everyday/*.jpg

Each photo gets a JSON list of its things: the class, the score, and the box in shares of the
photo's width and height.
"""

import argparse
import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

from crispdepth.io.atomic import write_text
from crispdepth.io.photo import read_photo
from crispdepth.nn.grid import resize_photo, token_grid
from crispdepth.nn.trunk import normalise_photo

DETECTOR, CELLS, STRIDE, LEAST_SCORE = "facebook/detr-resnet-50", 260, 32, 0.6
PARTS = {"conv": "convolution", "bn": "normalization", "0": "convolution", "1": "normalization"}


def resnet_key(key: str) -> str:
    """The checkpoint names its ResNet as timm does. This is `transformers`' own name."""
    stage = r"layer(\d)\.(\d+)\."
    for pattern, name in (
        (r"(?<=model\.)(conv|bn)1\.", lambda m: f"embedder.embedder.{PARTS[m[1]]}."),
        (r"(?<=\d\.)(conv|bn)(\d)\.", lambda m: f"layer.{int(m[2]) - 1}.{PARTS[m[1]]}."),
        (r"downsample\.(\d)\.", lambda m: f"shortcut.{PARTS[m[1]]}."),
        (stage, lambda m: f"encoder.stages.{int(m[1]) - 1}.layers.{m[2]}."),
    ):
        key = re.sub(pattern, name, key) if "backbone" in key else key
    return key


def open_detector() -> DetrForObjectDetection:
    labels = json.loads(Path(hf_hub_download(DETECTOR, "config.json")).read_bytes())["id2label"]
    config = DetrConfig(
        backbone_config=ResNetConfig(out_features=["stage4"]),
        id2label={int(number): name for number, name in labels.items()},
    )
    weights = load_file(hf_hub_download(DETECTOR, "model.safetensors"))
    with TemporaryDirectory() as folder:
        config.save_pretrained(folder)
        renamed = {resnet_key(key): value for key, value in weights.items()}
        save_file(renamed, Path(folder, "model.safetensors"))
        model = DetrForObjectDetection.from_pretrained(folder, attn_implementation="eager")
    return model.eval().to(memory_format=torch.channels_last)


@torch.inference_mode()
def detect(model: DetrForObjectDetection, pixels: np.ndarray) -> list[dict[str, object]]:
    rows, columns = token_grid(*pixels.shape[:2], CELLS, least=2)
    photo = torch.from_numpy(resize_photo(pixels, STRIDE * rows, STRIDE * columns))
    with torch.autocast("cpu"):
        output = model(normalise_photo(photo[None]))
    scores, classes = output.logits[0].float().softmax(1)[:, :-1].max(1)
    centres, sizes = output.pred_boxes[0].float().chunk(2, 1)
    boxes = torch.cat([centres - sizes / 2, centres + sizes / 2], 1)
    return [
        {"class": model.config.id2label[int(kind)], "score": float(score), "box": box.tolist()}
        for kind, score, box in zip(classes, scores, boxes, strict=True)
        if score > LEAST_SCORE
    ]


def main(output: Path, photos: list[Path]) -> None:
    model = open_detector()
    for photo in photos:
        if not (path := output / f"{photo.stem}.json").exists():
            write_text(path, json.dumps(detect(model, read_photo(photo).pixels)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("photos", type=Path, nargs="+")
    main(**vars(parser.parse_args()))
