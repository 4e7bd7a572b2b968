"""Time each command, Python call and page action, beside another checkout's.

python benchmarks/commands.py photos [--against OTHER/src] [--parts commands calls page growth]

`photos` holds at least eight photos of 12 megapixels. Everything else is made from the first.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image
from processes import apart, command_cost
from tables import show

import crispdepth
from crispdepth import effects
from crispdepth.app.work import Work
from crispdepth.io.finding import photos_under
from crispdepth.io.photo import read_photo
from crispdepth.nn.grid import resize_photo, within

COMMANDS = {
    "`predict`, eight photos": "predict folder -o out",
    "`refine`": "refine large.jpg coarse.png --kind disparity -o out",
    "`bokeh`": "bokeh large.jpg -o out/a.jpg",
    "`photo3d`": "photo3d large.jpg -o out/a.mp4",
    "`cloud --mesh`": "cloud large.jpg --mesh -o out/a.glb",
    "`predict`, 48 frames of 1080p": "predict 48.mp4 -o out",
}
GROWTH = {
    "`predict`": "predict {}.jpg -o out",
    "`refine`": "refine {}.jpg coarse.png --kind disparity -o out",
    "`bokeh`": "bokeh {}.jpg -o out/a.jpg",
    "`predict --format matte`": "predict {}.jpg -o out --format matte",
    "`predict`, a clip": "predict {}.mp4 -o out",
}


def write_clip(path: str, pixels: np.ndarray, count: int, width: int) -> None:
    """A pan there and back."""
    height = width * 9 // 16
    scene = cv2.resize(pixels, (width * 5 // 4, width * 5 * len(pixels) // (4 * len(pixels[0]))))
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 24, {"preset": "veryfast"}, width=width, height=height)
        for index in range(count):
            left = abs(index % 100 - 50) * width // 250
            frame = np.ascontiguousarray(scene[-height:, left : left + width])
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        file.mux(stream.encode(None))


def prepare(photos: list[Path]) -> None:
    """The map to refine is a prediction at a model's usual size."""
    os.mkdir("folder")
    for index, path in enumerate(photos[:8]):
        Image.fromarray(read_photo(path).pixels).save(f"folder/{index}.jpg", quality=92)
    pixels = read_photo(shutil.copy("folder/0.jpg", "large.jpg")).pixels
    for name, share in (("small", 0.16), ("once", 0.63), ("tenfold", 2)):
        Image.fromarray(cv2.resize(pixels, None, fx=share, fy=share)).save(f"{name}.jpg")
    inverse = crispdepth.load()(resize_photo(pixels, *within(pixels.shape, 518 * 686))).inverse
    Image.fromarray(np.uint16(65535 * inverse / inverse.max())).save("coarse.png")
    for name, count, width in (("48", 48, 1920), ("once", 10, 640), ("tenfold", 100, 640)):
        write_clip(f"{name}.mp4", pixels, count, width)


def run(command: str, source: Path | None = None) -> tuple[float, float]:
    shutil.rmtree("out", ignore_errors=True)
    return command_cost(*command.split(), **({"PYTHONPATH": str(source)} if source else {}))


def commands(against: Path | None) -> None:
    sources, rows = [None, against] if against else [None], {}
    for source in sources:  # so that every graph is compiled
        for name in ("`refine`", "`bokeh`"):
            run(COMMANDS[name].replace("large", "once"), source)
    for name, command in COMMANDS.items():
        ours, *theirs = (run(command, source) for source in sources)
        rows[name] = [f"{ours[0]:.1f}", f"{ours[1]:.2f}"]
        for seconds, gigabytes in theirs:
            rows[name] += [f"{seconds / ours[0]:.1f}×", f"{ours[1] / gigabytes:.2f}×"]
    header = ["Seconds", "GB", "The other's speed", "The other's memory"]
    show("Whole commands", header[: 2 * len(sources)], rows)


def timed(works: Callable[[str], dict[str, Callable[[], object]]], title: str) -> None:
    """As ratios to the first."""
    times: dict[str, list[float]] = {}
    for photo in ("small.jpg", "small.jpg", "large.jpg"):  # the first round loads the networks
        for name, work in works(photo).items():
            start = time.perf_counter()
            work()
            times.setdefault(name, []).append(time.perf_counter() - start)
    first = next(iter(times.values()))
    rows = {
        name: [f"{row[size]:.2f} s, {row[size] / first[size]:.1f}×" for size in (1, 2)]
        for name, row in times.items()
    }
    show(title, ["0.3 megapixels", "12 megapixels"], rows)


def calls(_: Path | None) -> None:
    model, coarse = crispdepth.load(), crispdepth.read_depth("coarse.png", "disparity")

    def works(path: str) -> dict[str, Callable[[], object]]:
        pixels = read_photo(path).pixels
        depth = model(pixels)
        small = coarse.resized(
            *within(pixels.shape, min(coarse.values.size, depth.values.size / 16))
        )
        sparse = depth.without(
            np.random.default_rng(0).random(depth.values.shape) > 500 / depth.values.size
        )
        return {
            "`model(photo)`": lambda: model(pixels),
            "`depth.normals`": lambda: depth.normals,
            "`refine`": lambda: crispdepth.refine(pixels, small),
            "`refine(fill=True)`": lambda: crispdepth.refine(pixels, sparse, True, model=model),
            **{
                f"`{work.__name__}`": lambda work=work: work(pixels, depth)
                for work in (
                    effects.matte,
                    effects.coverage,
                    effects.bokeh,
                    effects.point_cloud,
                    effects.stereo_pair,
                )
            },
        }

    timed(works, "Python calls, warm")


def page(_: Path | None) -> None:
    model = crispdepth.load()

    def works(path: str) -> dict[str, Callable[[], object]]:
        work = Work(photo := read_photo(path), model(photo), None, "a", Path())
        return {
            "Drop a photo": lambda: (model(path), work.comparison(), work.legend()),
            "Click for a distance": lambda: work.distance(work.place((5, 5))),
            "Focus": lambda: work.blurred((0.5, 0.5), 2),
            "Show the mesh": lambda: work.model(5),
            "Download an EXR": lambda: work.download("Depth: exr", None, 2, 5),
        }

    timed(works, "The page's actions, without the browser")


def growth(_: Path | None) -> None:
    rows = {}
    for name, command in GROWTH.items():
        once, tenfold = (run(command.format(size)) for size in ("once", "tenfold"))
        rows[name] = [f"{ratio:.1f}×" for ratio in np.divide(tenfold, once)]
    show("Ten times the pixels or the frames", ["Time", "Memory"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (commands, calls, page, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=lambda text: Path(text).resolve())
    parser.add_argument("--against", type=lambda text: Path(text).resolve())
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        apart(prepare, photos_under(given.photos))
        for name in given.parts:
            apart(parts[name], given.against)
