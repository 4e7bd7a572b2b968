"""Predict or refine a clip, as a stream."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from crispdepth.depth import Depth
from crispdepth.errors import CrispdepthError, Report, naming
from crispdepth.io.clips import DEFAULT_RATE, Clip, Frame, open_clip
from crispdepth.io.formats import FORMATS
from crispdepth.io.jobs import Job
from crispdepth.io.photo import Photo
from crispdepth.io.results import origin_of_result, remove_result
from crispdepth.io.sequences import frames_of
from crispdepth.io.threads import one_ahead
from crispdepth.video.lookahead import steadied

DepthStream = Callable[[Iterator[Photo]], Iterator[Depth]]
"""From frames to their depths."""


@dataclass(frozen=True)
class Options:
    """The frame rate of a sequence, and whether to steady and to add coverage."""

    rate: float = DEFAULT_RATE
    steady: bool = True
    matte: bool = False


def run_clip(
    job: Job, stream: DepthStream, options: Options, report: Report = lambda *_: None
) -> None:
    """A clip that breaks midway is written up to there, and then the error is raised."""
    from crispdepth.video.outputs import clip_outputs  # PyAV takes long to import

    clip, done, fault = open_clip(job.photo, options.rate), 0, None
    pairs, numbers = _with_frames(clip, stream, options.steady), set[int]()
    with ExitStack() as stack:
        while True:
            try:
                depth, is_new_shot, frame = next(pairs)
            except StopIteration:
                break
            except CrispdepthError as error:
                fault = error
                break
            if not done:
                for name in job.outputs.keys() & FORMATS:
                    FORMATS[name].check(depth.kind, depth.extras)
                add = stack.enter_context(clip_outputs(clip, job.outputs, options.matte, report))
            add(frame, depth, is_new_shot)
            done += 1
            numbers.add(frame.timing.number)
            report("Frames", done, max(clip.count or 0, done + 1))
    if done:
        _remove_other_frames(job, numbers)
    if fault is not None:
        kept = f"; its first {done} frames are written" if done else ""
        raise CrispdepthError(naming(job.photo, fault) + kept)


def _remove_other_frames(job: Job, numbers: set[int]) -> None:
    """A longer clip's last run left them, and they would pass for this one's."""
    for pattern in (path for format, path in job.plan.items() if format.folder):
        for number, path in frames_of(pattern).items():
            if number not in numbers and origin_of_result(path) is not None:
                remove_result(path)


def _with_frames(
    clip: Clip, stream: DepthStream, steady: bool
) -> Iterator[tuple[Depth, bool, Frame]]:
    """Each frame's depth, whether it starts a shot, and the frame."""
    predicting, steadying = deque[Frame](), deque[Frame]()

    def photos() -> Iterator[Photo]:
        for frame in clip.frames():
            predicting.append(frame)
            steadying.append(frame)
            yield frame.photo

    pairs = ((predicting.popleft().photo, depth) for depth in one_ahead(stream(photos())))
    depths = steadied(pairs) if steady else ((depth, False) for _, depth in pairs)
    return ((depth, is_new_shot, steadying.popleft()) for depth, is_new_shot in depths)


def paired(
    frames: Iterator[Photo], depths: Iterator[Depth], sharpen: Callable[[Photo, Depth], Depth]
) -> Iterator[Depth]:
    """Sharpen each frame's own depth. The two must be equally many."""
    for photo in frames:
        if (depth := next(depths, None)) is None:
            raise CrispdepthError("its depth has fewer frames")
        yield sharpen(photo, depth) if depth.valid.any() else depth.resized(*photo.pixels.shape[:2])
    if next(depths, None) is not None:
        raise CrispdepthError("its depth has more frames")
