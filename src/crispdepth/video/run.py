"""Predict or refine a clip, as a stream."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from crispdepth.depth import Depth
from crispdepth.errors import CrispdepthError, Report, naming
from crispdepth.io.clips import DEFAULT_RATE, Clip, Frame, open_clip
from crispdepth.io.formats import FORMATS
from crispdepth.io.jobs import Job
from crispdepth.video.steady import Steadier

Finder = Callable[[Iterator[np.ndarray]], Iterator[Depth]]
"""From frames to their depths."""


@dataclass(frozen=True)
class Options:
    rate: float = DEFAULT_RATE
    steady: bool = True
    matte: bool = False


def run_clip(job: Job, find: Finder, options: Options, report: Report = lambda *_: None) -> None:
    """A clip that breaks midway is written up to there, and then the error is raised."""
    from crispdepth.video.outputs import clip_outputs  # PyAV takes long to import

    clip, steadier, done, fault = open_clip(job.photo, options.rate), Steadier(), 0, None
    pairs = _with_frames(clip, find)
    with ExitStack() as stack:
        while True:
            try:
                depth, frame = next(pairs)
            except StopIteration:
                break
            except CrispdepthError as error:
                fault = error
                break
            if not done:
                for name in job.outputs.keys() & FORMATS:
                    FORMATS[name].check(depth.kind, depth.extras)
                add = stack.enter_context(clip_outputs(clip, job.outputs, options.matte, report))
            if options.steady:
                depth = steadier(frame.pixels, depth)
            add(frame, depth, options.steady and steadier.is_new_shot)
            done += 1
            report("Frames", done, max(clip.count or 0, done + 1))
    if fault is not None:
        kept = f"; its first {done} frames are written" if done else ""
        raise CrispdepthError(naming(job.photo, fault) + kept)


def _with_frames(clip: Clip, find: Finder) -> Iterator[tuple[Depth, Frame]]:
    waiting = deque[Frame]()

    def pixels() -> Iterator[np.ndarray]:
        for frame in clip.frames():
            waiting.append(frame)
            yield frame.pixels

    return ((depth, waiting.popleft()) for depth in find(pixels()))


def paired(depths: Iterator[Depth], sharpen: Callable[[np.ndarray, Depth], Depth]) -> Finder:
    def find(frames: Iterator[np.ndarray]) -> Iterator[Depth]:
        for pixels in frames:
            if (depth := next(depths, None)) is None:
                raise CrispdepthError("its depth has fewer frames")
            yield sharpen(pixels, depth) if depth.valid.any() else depth.resized(*pixels.shape[:2])
        if next(depths, None) is not None:
            raise CrispdepthError("its depth has more frames")

    return find
