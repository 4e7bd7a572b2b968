"""Flicker, trails, cuts and memory in video, against prediction a frame at a time.

python benchmarks/video.py middlebury/test.csv [--parts pans moving memory]
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from processes import command_cost
from tables import show

from crispdepth import Depth, load
from crispdepth.data.manifest import read_manifest
from crispdepth.evaluation.protocols import align
from crispdepth.io.clips import Timing
from crispdepth.io.movies import movie
from crispdepth.io.photo import read_photo
from crispdepth.metrics.accuracy import standard_errors
from crispdepth.metrics.boundary import boundary_f1, flying_pixels
from crispdepth.video import Steadier
from crispdepth.video.lookahead import steadied

FRAMES, NOISE, PAN = 20, 4, (1, 2)
"""The pan is in pixels down and across, each frame."""
WAYS = ("A frame at a time", "`Steadier`", "Steadied, with the next frame")
Clip = list[tuple[np.ndarray, np.ndarray]]


def both_ways(clip: Clip) -> dict[str, list[Depth]]:
    rng, steadier = np.random.default_rng(0), Steadier()
    frames = [
        np.uint8((frame + rng.normal(0, NOISE, frame.shape)).clip(0, 255)) for frame, _ in clip
    ]
    alone = list(load().predict_batch(frames))
    ahead = [depth for depth, _ in steadied(zip(frames, alone, strict=True))]
    return dict(zip(WAYS, (alone, list(map(steadier, frames, alone)), ahead), strict=True))


def scores(depth: Depth, truth: np.ndarray) -> list[float]:
    fitted = align(depth, truth, "scale-shift")
    error, flying = standard_errors(fitted, truth)["abs_rel"], 100 * flying_pixels(fitted).mean()
    return [error, boundary_f1(fitted, truth), boundary_f1(fitted, truth, 1), flying]


def panned(photo: np.ndarray, truth: np.ndarray) -> Clip:
    rows, columns = np.subtract(truth.shape, np.multiply(PAN, FRAMES))
    parts = (np.s_[index * PAN[0] :, index * PAN[1] :] for index in range(FRAMES))
    return [(photo[part][:rows, :columns], truth[part][:rows, :columns]) for part in parts]


def flicker(depths: list[Depth]) -> list[float]:
    """The change of each point's log depth from frame to frame: as it is, and less its median.
    And the points that jump by over 30% for one frame."""
    levels = np.log([depth.values for depth in depths])
    change = levels[1:, : -PAN[0], : -PAN[1]] - levels[:-1, PAN[0] :, PAN[1] :]
    rest = change - np.median(change, (1, 2), keepdims=True)
    is_pop = (
        np.minimum(np.abs(rest[1:, : -PAN[0], : -PAN[1]]), np.abs(rest[:-1, PAN[0] :, PAN[1] :]))
        > np.log(1.3)
    ) & (rest[1:, : -PAN[0], : -PAN[1]] * rest[:-1, PAN[0] :, PAN[1] :] < 0)
    return [*(100 * np.abs(values).mean() for values in (change, rest)), 1e4 * is_pop.mean()]


def table(title: str, header: list[str], rows: dict[str, list[list[float]]]) -> None:
    show(
        title,
        header,
        {name: [f"{mean:.3f}" for mean in np.mean(row, 0)] for name, row in rows.items()},
    )


def pans(manifest: Path) -> None:
    rows = defaultdict(list)
    for photo, truth in (pair.read() for pair in read_manifest(manifest, "test")):
        clip = panned(photo.pixels, truth.values)
        for name, depths in both_ways(clip).items():
            measured = [scores(depths[index], clip[index][1]) for index in range(1, FRAMES, 3)]
            rows[name].append([*flicker(depths), *np.mean(measured, 0)])
    header = [
        "Flicker, %",
        "Less scale, %",
        "Pops in 10,000",
        "AbsRel",
        "F1",
        "F1, 1 px",
        "Flying pixels, %",
    ]
    table("Pans", header, rows)


def walk(seed: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A figure crosses a room."""
    from crispdepth.data.scenes import living
    from crispdepth.data.scenes.materials import Palette
    from crispdepth.data.scenes.meshes import place
    from crispdepth.data.scenes.render import render_scene
    from crispdepth.data.scenes.scene import Scene

    def add_figure(index: int, scene: Scene, palette: Palette) -> None:
        where = (scene.turn @ [0.05 * index - 0.3, 0, -1.7]) * [1, 0, 1]
        scene.objects.append(place(living.person(palette), where))

    for index in range(12):
        frame = render_scene([88, seed], scene_type="room", change=partial(add_figure, index))
        yield frame.photo, frame.depth.values


def moving(_: Path) -> None:
    """A trail is the share of a step that is left where the figure was in the last three frames."""
    rows = defaultdict(list)
    clip = [frame for seed in range(4) for frame in walk(seed)]
    for name, depths in both_ways(clip).items():
        trails = []
        for index in (index for index in range(len(clip)) if index % 12 >= 3):
            truth, nearest = (
                clip[index][1],
                np.min([truth for _, truth in clip[index - 3 : index]], 0),
            )
            was = nearest < truth / 1.2
            left = np.log(truth / align(depths[index], truth, "scale-shift")) / np.log(
                truth / nearest, where=was, out=np.ones_like(truth)
            )
            trails.append(100 * np.mean(left[was] > 0.5))
        cuts = [scores(depths[index], clip[index][1])[0] for index in range(12, len(clip), 12)]
        measured = np.mean(
            [scores(depths[index], clip[index][1]) for index in range(2, len(clip), 3)], 0
        )
        rows[name].append([np.mean(trails), np.mean(cuts), *measured[:3]])
    table(
        "A moving figure, and cuts",
        ["Trail, %", "AbsRel after a cut", "AbsRel", "F1", "F1, 1 px"],
        rows,
    )


def memory(_: Path) -> None:
    photo, peaks = read_photo(Path(__file__).parents[1] / "examples/coffee.jpg").pixels, []
    with tempfile.TemporaryDirectory() as folder:
        for count in (1, 40, 400):  # the first fills the cache
            with movie(
                path := Path(folder, f"{count}.mp4"), {}, Fraction(1, 30), Fraction(30)
            ) as write:
                for index in range(count):
                    write(
                        cv2.resize(np.roll(photo, 2 * index, 1), (640, 480)),
                        Timing(index, index, 1),
                    )
            peaks.append(
                command_cost("predict", path, "-o", folder, "--format", "mp4,mkv,preview,npy")
            )
    ratio, peak = (
        peaks[2].gigabytes / peaks[1].gigabytes,
        (peaks[2].seconds - peaks[1].seconds) / 360,
    )
    print(f"\n400 frames take {ratio:.2f}× the memory of 40: {peaks[2].gigabytes:.2f} GB.")
    print(f"A frame takes {peak:.2f} s.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (memory, pans, moving)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    given = parser.parse_args()
    for name in given.parts:
        parts[name](given.manifest)
