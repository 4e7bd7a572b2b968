"""Write a clip's depth. Floats are written as they come. Codes need a range that holds still, so
they wait for the last frame."""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO

import cv2
import numpy as np

from crispdepth.camera import Camera
from crispdepth.depth import Depth, inverted
from crispdepth.effects.files import save_map
from crispdepth.errors import Report
from crispdepth.io import encodings
from crispdepth.io.clips import Clip, Frame, Timing
from crispdepth.io.encodings import Span
from crispdepth.io.movies import movie
from crispdepth.io.preview import draw_preview
from crispdepth.io.results import result
from crispdepth.io.sequences import frame_path
from crispdepth.io.tags import Tag
from crispdepth.io.threads import one_ahead


class Spool:
    """`file` is a temporary file with no name. Each frame is 16 bits over its own range."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.count = file, 0
        self.shots: list[Span] = []
        self.camera: Camera | None = None

    def add(self, depth: Depth, timing: Timing, is_new_shot: bool) -> None:
        """Append a frame."""
        codes, (low, high) = encodings.pack_inverse(depth.inverse)
        if not self.shots or (is_new_shot and codes.any()):
            self.shots.append((np.inf, -np.inf))
        if codes.any():
            self.shots[-1] = min(self.shots[-1][0], low), max(self.shots[-1][1], high)
        packed = cv2.imencode(".png", codes)[1]
        pickle.dump((packed, low, high, depth.has_flat_sky, timing, len(self.shots) - 1), self.file)
        self.count, self.kind, self.camera = self.count + 1, depth.kind, depth.camera

    @property
    def whole(self) -> Span:
        """Of inverse depth, over all shots."""
        lows, highs = zip(*self.shots, strict=True)
        return (min(lows), max(highs)) if min(lows) <= max(highs) else (0, 0)

    def __iter__(self) -> Iterator[tuple[Depth, Timing, Span]]:
        """With the range of each frame's shot."""
        self.file.seek(0)
        for _ in range(self.count):
            packed, low, high, has_sky, timing, shot = pickle.load(self.file)
            codes = np.asarray(cv2.imdecode(packed, cv2.IMREAD_UNCHANGED))
            inverse = encodings.unpack_inverse(codes, low, high)
            values = inverted(inverse, self.kind)
            depth = Depth(values, self.kind, self.camera, codes == 1 if has_sky else None)
            yield depth, timing, self.shots[shot] if np.isfinite(self.shots[shot][0]) else (0, 0)


_RANGED = ("mp4", "mkv", "preview", "png", "controlnet")
Add = Callable[[Frame, Depth, bool], None]
"""Takes a frame, its depth, and whether it starts a shot."""


@contextmanager
def clip_outputs(
    clip: Clip, outputs: Mapping[str, Path], matte: bool, report: Report
) -> Iterator[Add]:
    """Yield a function that takes each frame. The files are complete when the block ends."""
    ranged = {name: path for name, path in outputs.items() if name in _RANGED}
    with ExitStack() as stack:
        append = stack.enter_context(_stacked(outputs["npy"])) if "npy" in outputs else None
        spool = None
        if ranged:  # beside the results, since the system's own folder may be in memory
            folder = next(iter(ranged.values())).parent
            folder.mkdir(parents=True, exist_ok=True)
            spool = Spool(stack.enter_context(tempfile.TemporaryFile(dir=folder)))

        def add(frame: Frame, depth: Depth, is_new_shot: bool) -> None:
            for name in outputs.keys() - {*_RANGED, "npy"}:
                path = frame_path(outputs[name], frame.timing.number)
                save_map(path, name, frame.photo, depth, matte)
            if append is not None:
                append(depth.values)
            if spool is not None:
                spool.add(depth, frame.timing, is_new_shot)

        yield add
        if spool is not None:
            _write_ranged(clip, spool, ranged, report)


@contextmanager
def _stacked(path: Path) -> Iterator[Callable[[np.ndarray], None]]:
    """An NPY header leaves room for its first axis to grow."""
    header = {"descr": "<f4", "fortran_order": False, "shape": (0,)}
    with result(path) as partial, partial.open("wb") as file:
        count = 0

        def append(values: np.ndarray) -> None:
            nonlocal count
            count += 1
            file.seek(0)
            np.lib.format.write_array_header_1_0(file, header | {"shape": (count, *values.shape)})
            file.seek(0, 2)
            file.write(values.astype("<f4").data)

        yield append


def _write_ranged(clip: Clip, spool: Spool, outputs: Mapping[str, Path], report: Report) -> None:
    exact = Depth(np.ones((1, 1)), spool.kind, spool.camera).tag("png") | {"range": spool.whole}
    tags: dict[str, Tag] = {
        "mkv": exact,
        "mp4": {
            "kind": "affine" if spool.kind == "affine" else "disparity",
            "encoding": "controlnet",
        },
        "preview": {"kind": spool.kind, "encoding": "preview"},
    }
    with ExitStack() as stack:
        movies = {}
        for name in outputs.keys() & tags:
            sound = clip.path if clip.has_sound and name != "mkv" else None
            opened = movie(
                outputs[name], tags[name], clip.tick, clip.rate, sound, clip.pixel_aspect
            )
            movies[name] = stack.enter_context(opened)
        frames = stack.enter_context(closing(frame for frame in clip.frames()))

        def picture(name: str, depth: Depth, shot: Span) -> np.ndarray:
            if name == "mkv":
                return encodings.pack_inverse(depth.inverse, spool.whole)[0]
            if name == "mp4":
                return encodings.pack_controlnet(depth.inverse, shot)
            return draw_preview(depth.inverse, depth.kind, next(frames).photo.pixels, shot)

        drawn = one_ahead(
            (depth, timing, shot, {name: picture(name, depth, shot) for name in movies})
            for depth, timing, shot in spool
        )
        for index, (depth, timing, shot, pictures) in enumerate(
            stack.enter_context(closing(drawn)), 1
        ):
            for name, path in outputs.items():
                if name in movies:
                    movies[name](pictures[name], timing)
                else:
                    depth.save(frame_path(path, timing.number), name, span=shot)
            report("Encoding", index, spool.count)
