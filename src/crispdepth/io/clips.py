"""Read a video or a numbered sequence, a frame at a time."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from crispdepth.errors import CrispdepthError, check_size, first_line
from crispdepth.io.light import from_bt2020, hlg_light, pq_light, to_codes, to_linear, tone_mapped
from crispdepth.io.photo import BACKDROP, Photo, read_photo
from crispdepth.io.sequences import frames_of, is_pattern

if TYPE_CHECKING:
    from av import AVRational
    from av.container import InputContainer

VIDEO_SUFFIXES = frozenset(
    ".mp4 .m4v .mov .mkv .webm .avi .mts .m2ts .mpg .mpeg .wmv .mxf .3gp".split()
)
_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,asf,mxf"}
"""A playlist with a video's suffix would fetch what it lists."""


@contextmanager
def open_video(path: Path) -> "Iterator[InputContainer]":
    """A PyAV container of this file, and of nothing that it points to."""
    import av

    is_strict = int(av.__version__.split(".")[0]) < 19  # about tags that are not UTF-8
    lenient: dict[str, Any] = {"metadata_errors": "replace"} if is_strict else {}
    try:
        with (
            path.open("rb") as file,
            av.open(file, "r", options=_OPTIONS, **lenient) as container,
        ):
            if not container.streams.video:
                raise CrispdepthError(f"{path}: has no picture")
            yield container
    except (av.FFmpegError, OSError) as error:
        raise CrispdepthError(f"{path}: cannot be read as a video: {first_line(error)}") from error


DEFAULT_RATE = 24.0
_CURVES = {16: pq_light, 18: hlg_light}
"""By FFmpeg's number of the transfer curve."""
_BT2020 = 9


class Timing(NamedTuple):
    """When a frame is shown."""

    number: int
    start: int
    """In the clip's ticks, as `length` is."""
    length: int


class Frame(NamedTuple):
    """One picture of a clip."""

    photo: Photo
    timing: Timing


@dataclass(frozen=True)
class Clip:
    """A video or a numbered sequence. `tick` is in seconds, and `rate` in frames a second."""

    path: Path
    frames: Callable[[], Iterator[Frame]]
    """Raises `CrispdepthError` where the clip breaks."""
    count: int | None
    tick: Fraction
    rate: Fraction
    has_sound: bool = False
    pixel_aspect: Fraction = Fraction(1)


def open_clip(path: Path, rate: float = DEFAULT_RATE) -> Clip:
    """`rate` is for a sequence, which has none of its own."""
    if is_pattern(path):
        return _sequence(path, rate)
    with open_video(path) as container:
        stream = container.streams.video[0]
        if (codec := stream.codec_context) is None:
            raise CrispdepthError(f"{path}: has a codec that cannot be decoded")
        check_size(codec.width or 1, codec.height or 1, path)
        aspect = _fraction(stream.sample_aspect_ratio or 1)
        if aspect != 1 and abs(next(container.decode(stream)).rotation) == 90:
            aspect = 1 / aspect
        return Clip(
            path,
            lambda: _one_size(
                Frame(_photo(array), timing) for array, timing in decoded(path, _rgb)
            ),
            stream.frames or None,
            _fraction(stream.time_base or Fraction(1, 1000)),
            _fraction(stream.average_rate or stream.guessed_rate or Fraction(DEFAULT_RATE)),
            bool(container.streams.audio),
            aspect,
        )


def _fraction(ratio: "Fraction | AVRational | int") -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)


def _sequence(pattern: Path, rate: float) -> Clip:
    if not 0.01 <= rate <= 1000:
        raise CrispdepthError(f"a frame rate is from 0.01 to 1000, not {rate:g}")
    if not (files := frames_of(pattern)):
        raise CrispdepthError(f"{pattern}: matches no file")
    exact, first = Fraction(rate).limit_denominator(1001), next(iter(files))

    def frames() -> Iterator[Frame]:
        for number, path in files.items():
            yield Frame(read_photo(path), Timing(number, number - first, 1))

    return Clip(pattern, lambda: _one_size(frames()), len(files), 1 / exact, exact)


def _one_size(frames: Iterator[Frame]) -> Iterator[Frame]:
    shape = None
    for frame in frames:
        if (shape := shape or frame.photo.pixels.shape) != frame.photo.pixels.shape:
            raise CrispdepthError(f"frame {frame.timing.number} has another size than the first")
        yield frame


def decoded(
    path: Path, to_array: Callable[[Any], np.ndarray]
) -> Iterator[tuple[np.ndarray, Timing]]:
    """Upright frames. Their times count from the clip's start, which a camcorder puts far in."""
    import av

    with open_video(path) as container:
        stream = container.streams.video[0]
        tick = stream.time_base or Fraction(1, 1000)
        usual = max(1, round(1 / (tick * (stream.guessed_rate or Fraction(DEFAULT_RATE)))))
        origin, decoder = round(start_time(container) / tick), _decoder(stream)
        last, packets, end = Timing(0, -usual, usual), 0, 0.0
        try:
            for packet in container.demux():
                end = max(end, packet_end(packet))
                if packet.stream is not stream:
                    continue
                packets += packet.size > 0
                for frame in [] if packet.is_corrupt else decoder.decode(packet):
                    if frame.is_corrupt:
                        raise CrispdepthError("a frame is damaged")
                    start = None if frame.pts is None else frame.pts - origin
                    if start is None or (last.number and start <= last.start):
                        start = last.start + last.length
                    last = Timing(last.number + 1, start, max(frame.duration, 0) or usual)
                    yield _upright(to_array(frame), frame), last
                if packet.is_corrupt:
                    raise CrispdepthError("it is cut off or damaged")
        except av.FFmpegError as error:
            raise CrispdepthError(first_line(error)) from error
        if not last.number:
            raise CrispdepthError("it has no frames")
        # Neither kind of file complains when it ends early.
        stated, name = (container.duration or 0) / av.time_base, container.format.name
        is_short = "matroska" in name and end + 2 * usual * tick < stated
        if is_short or ("mov" in name and packets < len(stream.index_entries)):
            raise CrispdepthError("it is cut off")


def packet_end(packet: Any) -> float:
    """In seconds."""
    return float(((packet.pts or 0) + (packet.duration or 0)) * (packet.time_base or 0))


def start_time(container: Any) -> Fraction:
    """In seconds."""
    return Fraction(max(0, container.start_time or 0), 1_000_000)


def _decoder(stream: Any) -> Any:
    """FFmpeg's own VP8 and VP9 decoders drop alpha, and so would show what it hides."""
    import av

    name = {"vp8": "libvpx", "vp9": "libvpx-vp9"}.get(stream.codec_context.name)
    has_alpha = "1" in (stream.metadata.get("alpha_mode"), stream.metadata.get("ALPHA_MODE"))
    return av.CodecContext.create(name, "r") if name and has_alpha else stream


def _rgb(frame: Any) -> np.ndarray:
    """Progressive sRGB, with any alpha. Of an interlaced frame's two moments, one is kept."""
    curve, is_wide = _CURVES.get(frame.color_trc), frame.color_primaries == _BT2020
    has_alpha = any(component.is_alpha for component in frame.format.components)
    pixels = frame.to_ndarray(format="rgba" if has_alpha else "rgb24", interpolation="BICUBIC")
    if curve or is_wide:
        light = curve(frame.to_ndarray(format="rgb48le")) if curve else to_linear(pixels[..., :3])
        light = from_bt2020(light) if is_wide else light
        pixels[..., :3] = tone_mapped(light) if curve else to_codes(light)
    if frame.interlaced_frame and len(pixels) > 1:
        field = pixels[::2].astype(np.uint16)
        between = (field + np.concatenate([field[1:], field[-1:]]) + 1) // 2
        pixels[1::2] = between[: len(pixels) // 2]
    return pixels


def _photo(array: np.ndarray) -> Photo:
    """A frame may be transparent throughout, as in a fade."""
    if array.shape[2] == 4 and not array[..., 3].any():
        return Photo(np.full_like(array[..., :3], BACKDROP), alpha=array[..., 3])
    return read_photo(array)


def _upright(array: np.ndarray, frame: Any) -> np.ndarray:
    """A display matrix turns a frame, and may mirror it."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        right, down, _, across, along = struct.unpack("5i", bytes(matrix)[:20])
        if abs(down) > abs(right):
            array, right, along = array.swapaxes(0, 1), across, down
        array = array[:: -1 if along < 0 else 1, :: -1 if right < 0 else 1]
    return np.ascontiguousarray(array)
