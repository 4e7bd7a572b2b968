"""Hold a clip's depth on disk until its range is known."""

import pickle
from collections.abc import Iterator
from typing import IO

import cv2
import numpy as np

from crispdepth.camera import Camera
from crispdepth.depth import Depth, inverted
from crispdepth.io import encodings
from crispdepth.io.clips import Timing
from crispdepth.io.encodings import Span


class Spool:
    """`file` is a temporary file with no name. Each frame is 16 bits over its own range."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.count = file, 0
        self.shots: list[Span] = []
        self.camera: Camera | None = None

    def add(self, depth: Depth, timing: Timing, is_new_shot: bool) -> None:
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
