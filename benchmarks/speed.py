"""Time and memory beside Depth Anything V2 Small.

python benchmarks/speed.py [--parts warm foreign command large many]

For a processor with AVX2 alone, set ONEDNN_MAX_CPU_ISA=AVX2, ATEN_CPU_CAPABILITY=avx2 and
MKL_ENABLE_INSTRUCTIONS=AVX2.
"""

import argparse
import io
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image
from processes import Cost, apart, command_cost, cost
from tables import show

import crispdepth
from crispdepth.models.presets import QUALITIES, WEIGHTS
from crispdepth.runtime.openvino_core import core, openvino
from crispdepth.video.live import live_depth

PEER, PHOTO = Path(__file__).with_name("peer.py"), Path(__file__).parents[1] / "examples/coffee.jpg"


BARE = "Peer's forward pass, OpenVINO"


def seconds(work: Callable[[], object], times: int) -> list[float]:
    marks = []
    for _ in range(times + 2):
        work()
        marks.append(time.perf_counter())
    return list(np.diff(marks[1:]))


def warm_seconds(
    photo: Path, name: str, options: dict[str, str] | None, refiner: str = "auto"
) -> list[float]:
    pixels = np.array(Image.open(photo))
    if options is None:
        import peer

        predict = peer.load(name)
    else:
        predict = partial(crispdepth.load(name, "cpu", force=True, **options), refiner=refiner)
    return seconds(lambda: predict(pixels), 7)


def bare_seconds(folder: str) -> list[float]:
    """The peer's forward pass alone, in OpenVINO with its own choice of precision."""
    import torch
    from transformers import DepthAnythingForDepthEstimation

    network, file = DepthAnythingForDepthEstimation.from_pretrained(folder).eval(), io.BytesIO()
    batch, network.config.return_dict = torch.randn(1, 3, 518, 686), False
    torch.onnx.export(network, (batch,), file, dynamo=False)
    request = core().compile_model(core().read_model(file.getvalue()), "CPU").create_infer_request()
    return seconds(lambda: request.infer([batch.numpy()], share_inputs=True), 7)


def live_seconds(photo: Path) -> float:
    pixels, model = np.array(Image.open(photo)), crispdepth.load(quality="fast")
    depths = live_depth(model, (np.roll(pixels, 2 * index, 1) for index in range(60)))
    return float(np.mean(seconds(lambda: next(depths), 50)[5:]))


def operations() -> float:
    """In the layers and the attention of `general`, for a 640×480 photo."""
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    model = crispdepth.load(WEIGHTS / "general", "cpu", runtime="torch")
    for session in (model.predictor.trunk, model.predictor.decoder):
        session.graph.requires_grad_(False)
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model.predict(np.zeros((480, 640, 3), np.uint8))
    return counter.get_total_flops()


def peak() -> float:
    """Operations a second in one large product, at the precision that prediction has."""
    from crispdepth.runtime.openvino_core import lower_precision

    ov, square = openvino(), np.random.default_rng(0).random((3072, 3072), np.float32)
    given = ov.opset13.parameter(square.shape, np.float32)
    model = ov.Model([ov.opset13.matmul(given, square, False, True)], [given])
    request = (
        core()
        .compile_model(model, "CPU", lower_precision(model, "bfloat16"))
        .create_infer_request()
    )
    request.set_input_tensor(ov.Tensor(square))
    return 2 * len(square) ** 3 / min(seconds(lambda: request.infer(share_outputs=True), 10))


def sized(scratch: Path, width: int, height: int) -> Path:
    path = scratch / f"{width}.jpg"
    Image.open(PHOTO).resize((width, height), Image.Resampling.BICUBIC).save(path, quality=92)
    return path


def warm(scratch: Path) -> None:
    rows: dict[str, tuple[str, dict[str, str] | None]] = {
        "Peer": (str(scratch / "peer"), None),
        **{f"`general`, {quality}": ("general", {"quality": quality}) for quality in QUALITIES},
        "`general`, balanced, float32 torch": ("general", {"runtime": "torch"}),
        "`indoor`, balanced": ("indoor", {}),
    }
    photo, times = sized(scratch, 640, 480), {name: list[float]() for name in (BARE, *rows)}
    for _ in range(2):
        times[BARE] += apart(bare_seconds, rows["Peer"][0])
        for name, row in rows.items():
            times[name] += apart(warm_seconds, photo, *row)
    medians = {name: median(runs) for name, runs in times.items()}
    medians["`live_depth`, fast"] = apart(live_seconds, photo)
    table = {
        name: [f"{took:.3f}", *(f"{medians[peer] / took:.1f}×" for peer in (BARE, "Peer"))]
        for name, took in medians.items()
    }
    show("A 640×480 photo, warm", ["Seconds", "OpenVINO's speed", "`transformers`' speed"], table)
    rate, most = apart(operations) / medians["`general`, balanced"], apart(peak)
    print(f"\n{rate / 1e9:.0f} GFLOP/s, {rate / most:.0%} of the peak of {most / 1e9:.0f}.")


def foreign(scratch: Path) -> None:
    photo, rows = sized(scratch, 640, 480), {}
    for name, model in (("The peer", str(scratch / "peer")), ("DPT-Large", "Intel/dpt-large")):
        theirs, *ours = (
            median(apart(warm_seconds, photo, model, *options))
            for options in ([None], [{}, "none"], [{}, "snap"])
        )
        rows[name] = [f"{theirs:.2f}", *(f"{theirs / took:.1f}×" for took in ours)]
    show("Other models, warm", ["`transformers`, s", "Our speed", "With `snap`"], rows)


def commands(scratch: Path, photo: Path, times: int) -> dict[str, Cost]:
    runs = {"Peer": lambda: cost(PEER, scratch / "peer", photo, scratch / "peer.png")} | {
        quality: lambda quality=quality: command_cost(
            "predict", photo, "-o", scratch / "out", "--quality", quality
        )
        for quality in QUALITIES
    }
    rounds = [{name: run() for name, run in runs.items()} for _ in range(times + 1)][1:]
    return {name: Cost(*np.median([round_[name] for round_ in rounds], 0)) for name in runs}


def show_costs(title: str, costs: dict[str, Cost]) -> None:
    peer = costs["Peer"]
    rows = {
        name: [
            f"{took:.2f}",
            f"{peer.seconds / took:.1f}×",
            f"{held:.2f}",
            f"{held / peer.gigabytes:.2f}×",
        ]
        for name, (took, held) in costs.items()
    }
    show(title, ["Seconds", "Peer's speed", "GB", "Peer's memory"], rows)


def command(scratch: Path) -> None:
    photo = sized(scratch, 640, 480)
    cold = command_cost("predict", photo, "-o", scratch / "out", CRISPDEPTH_CACHE=str(scratch))
    show_costs("The whole command", commands(scratch, photo, 5) | {"balanced, empty cache": cold})


def large(scratch: Path) -> None:
    for width in (4000, 8000):
        photo = apart(sized, scratch, width, width * 3 // 4)
        show_costs(f"The whole command, {width}×{width * 3 // 4}", commands(scratch, photo, 1))


def many(scratch: Path) -> None:
    """Photos of 200 different shapes."""
    peaks = []
    for count in (200, 2000):
        (folder := scratch / str(count)).mkdir()
        for index in range(count):
            sized(scratch, 400 + 2 * (index % 200), 480).rename(folder / f"{index}.jpg")
        peaks.append(command_cost("predict", folder, "-o", f"{folder}.out").gigabytes)
    print(f"\n2,000 photos take {peaks[1] / peaks[0]:.2f}× the memory of 200: {peaks[1]:.2f} GB.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (warm, foreign, command, large, many)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    chosen = parser.parse_args().parts
    with tempfile.TemporaryDirectory() as folder:
        cost(PEER, Path(folder, "peer"))
        for name in chosen:
            parts[name](Path(folder))
