"""Write video: H.264 in MP4 to look at, and FFV1 in Matroska for 16-bit codes."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from crispdepth.errors import CrispdepthError, first_line
from crispdepth.io import tags
from crispdepth.io.clips import Timing, open_video, packet_end, start_time
from crispdepth.io.results import result

_COPIED_SOUND = ("aac", "mp3", "ac3", "eac3")
_BT709 = 1
_UNKNOWN_ASPECT = re.compile(
    rb"\xe0(.)(\xb0.{4,12}?)\x54\xb2\x81\x04(.{0,40}?)\xec\x01\0{6}\x02\0\0", re.DOTALL
)
"""A track's Video element with a DisplayUnit of 4, and the Void element of 11 bytes after it."""


@contextmanager
def movie(
    path: Path,
    tag: tags.Tag,
    tick: Fraction,
    rate: Fraction,
    sound: Path | None = None,
    pixel_aspect: Fraction = Fraction(1),
) -> Iterator[Callable[[np.ndarray, Timing], None]]:
    """Gives a function that takes each frame: RGB for .mp4, or uint16 for .mkv."""
    is_lossless = path.suffix.lower() == ".mkv"
    try:
        with result(path) as partial, ExitStack() as stack:
            options = {"write_crc32": "0"} if is_lossless else {"movflags": "+faststart"}
            kind = "matroska" if is_lossless else "mp4"
            container = stack.enter_context(av.open(f"file:{partial}", "w", kind, options=options))
            container.metadata["comment"] = tags.encode(tag)
            picture = _Picture(container, is_lossless, tick, rate, pixel_aspect)
            track = sound and _Sound(container, stack.enter_context(open_video(sound)))

            def write(array: np.ndarray, timing: Timing) -> None:
                picture.write(array, timing)
                if track:
                    track.write_until((timing.start + timing.length) * tick)

            yield write
            picture.mux(None)
            if track:
                track.finish()
            size = picture.stream.codec_context.width, picture.stream.codec_context.height
            stack.close()
            if is_lossless and pixel_aspect != 1:
                _state_aspect(partial, size, pixel_aspect)
    except av.FFmpegError as error:
        raise CrispdepthError(f"{path}: cannot be written: {first_line(error)}") from error


def _state_aspect(path: Path, size: tuple[int, int], pixel_aspect: Fraction) -> None:
    """Matroska takes its display size from a field that PyAV cannot set. So the header's "unknown"
    is replaced by a width and a height, in the room that FFmpeg leaves free after it."""
    shown = (Fraction(*size) * pixel_aspect).limit_denominator(4096)
    stated = b"\x54\xb0\x83%b\x54\xba\x82%b" % (
        shown.numerator.to_bytes(3),
        shown.denominator.to_bytes(2),
    )
    with path.open("r+b") as file:
        if match := _UNKNOWN_ASPECT.search(file.read(4096)):
            length, pixels, between = match.groups()
            file.seek(match.start(1))
            file.write(bytes([length[0] + 7]) + pixels + stated + between + b"\xec\x82\0\0")


class _Picture:
    def __init__(
        self, container: Any, is_lossless: bool, tick: Fraction, rate: Fraction, aspect: Fraction
    ) -> None:
        self.container, self.is_lossless, self.tick = container, is_lossless, tick
        options = {"level": "3"} if is_lossless else {"crf": "16", "preset": "superfast", "bf": "0"}
        self.stream = container.add_stream("ffv1" if is_lossless else "libx264", rate, options)
        codec = self.stream.codec_context
        self.stream.time_base = codec.time_base = tick
        codec.pix_fmt, codec.sample_aspect_ratio = "gray16le" if is_lossless else "yuv420p", aspect
        codec.thread_type = "AUTO"
        if is_lossless:
            codec.color_range = 2  # full
        else:
            codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        self.lengths: dict[int, int] = {}

    def write(self, array: np.ndarray, timing: Timing) -> None:
        if self.is_lossless:
            frame = av.VideoFrame.from_ndarray(array, "gray16le")
        else:  # players need even sides
            rows, columns = (length % 2 for length in array.shape[:2])
            even: Any = cv2.copyMakeBorder(array, 0, rows, 0, columns, cv2.BORDER_REPLICATE)
            frame = av.VideoFrame.from_ndarray(even, "rgb24")
            frame = frame.reformat(
                format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG"
            )
        if not (codec := self.stream.codec_context).is_open:
            codec.width, codec.height = frame.width, frame.height
        frame.pts, frame.time_base = timing.start, self.tick
        self.lengths[timing.start] = timing.length
        self.mux(frame)

    def mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self.stream.encode(frame):
            packet.duration = self.lengths.pop(packet.pts, 0)
            self.container.mux(packet)


class _Sound:
    """The first track: copied if players take it in an MP4, and else encoded as AAC."""

    def __init__(self, container: Any, source: Any) -> None:
        tracks = [stream for stream in source.streams.audio if stream.codec_context is not None]
        self.container, self.is_copied, self.origin = container, True, start_time(source)
        self.packets: Iterator[Any] = iter(())
        if not tracks:
            return
        codec = tracks[0].codec_context
        self.is_copied = codec.codec.canonical_name in _COPIED_SOUND and "mov" in source.format.name
        if self.is_copied:
            self.stream = container.add_stream_from_template(tracks[0])
        else:
            self.stream = container.add_stream("aac", 48000, layout="stereo")
        self.packets = (packet for packet in source.demux(tracks[0]) if packet.size)

    def write_until(self, seconds: Fraction) -> None:
        with suppress(av.InvalidDataError, av.EOFError):  # the picture's reader reports a break
            for packet in self.packets:
                offset = round(self.origin / packet.time_base)
                packet.pts, packet.dts = (
                    None if time is None else time - offset for time in (packet.pts, packet.dts)
                )
                is_last = packet_end(packet) >= seconds
                if self.is_copied:
                    packet.stream = self.stream
                    self.container.mux(packet)
                else:
                    for frame in packet.decode():
                        self.container.mux(self.stream.encode(frame))
                if is_last:
                    break

    def finish(self) -> None:
        if not self.is_copied:
            self.container.mux(self.stream.encode(None))
