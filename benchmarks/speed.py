"""Time and memory beside Depth Anything V2 Small.

python benchmarks/speed.py [--parts warm command large many]

For a processor with AVX2 alone, set ONEDNN_MAX_CPU_ISA=AVX2, ATEN_CPU_CAPABILITY=avx2 and
MKL_ENABLE_INSTRUCTIONS=AVX2.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from PIL import Image
from processes import Cost, command_cost, cost
from tables import show

import crispdepth
from crispdepth.models.presets import QUALITIES, WEIGHTS
from crispdepth.runtime.openvino_core import core, openvino

PEER, PHOTO = Path(__file__).with_name("peer.py"), Path(__file__).parents[1] / "examples/coffee.jpg"


def apart(work: Callable[..., Any], *arguments: object) -> Any:
    """In a process of its own, so that no two runtimes' threads compete."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def seconds(work: Callable[[], object], times: int) -> list[float]:
    marks = []
    for _ in range(times + 2):
        work()
        marks.append(time.perf_counter())
    return list(np.diff(marks[1:]))


def warm_seconds(photo: Path, name: str, options: dict[str, str] | None) -> list[float]:
    pixels = np.array(Image.open(photo))
    if options is None:
        import peer

        predict = peer.load(name)
    else:
        predict = crispdepth.load(name, "cpu", **options).predict
    return seconds(lambda: predict(pixels), 7)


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
    photo, times = sized(scratch, 640, 480), {name: list[float]() for name in rows}
    for _ in range(2):
        for name, row in rows.items():
            times[name] += apart(warm_seconds, photo, *row)
    medians = {name: median(runs) for name, runs in times.items()}
    table = {
        name: [f"{took:.3f}", f"{medians['Peer'] / took:.1f}×"] for name, took in medians.items()
    }
    show("A 640×480 photo, warm", ["Seconds", "Peer's speed"], table)
    rate, most = apart(operations) / medians["`general`, balanced"], apart(peak)
    print(f"\n{rate / 1e9:.0f} GFLOP/s, {rate / most:.0%} of the peak of {most / 1e9:.0f}.")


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
    parts = {part.__name__: part for part in (warm, command, large, many)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    chosen = parser.parse_args().parts
    with tempfile.TemporaryDirectory() as folder:
        cost(PEER, Path(folder, "peer"))
        for name in chosen:
            parts[name](Path(folder))
