"""Decode the photos that Pillow does not: cameras' raw files, and JPEG XL."""

from pathlib import Path

import numpy as np

from crispdepth.errors import CrispdepthError, check_size, first_line, silenced

RAW_SUFFIXES = frozenset(
    ".dng .cr2 .cr3 .crw .nef .nrw .arw .raf .orf .rw2 .pef .srw .3fr .iiq .rwl".split()
)
SUFFIXES = RAW_SUFFIXES | {".jxl"}


def decode(path: Path, bits: int = 8) -> np.ndarray:
    """Upright. A raw file is developed with the camera's white balance."""
    try:
        with silenced(), path.open("rb") as file:
            if path.suffix.lower() not in RAW_SUFFIXES:
                import imagecodecs

                return np.asarray(imagecodecs.jpegxl_decode(file.read(), index=0))
            import rawpy

            with rawpy.imread(file) as raw:
                check_size(raw.sizes.width, raw.sizes.height, path)
                return np.asarray(raw.postprocess(use_camera_wb=True, output_bps=bits))
    except (CrispdepthError, MemoryError):
        raise
    except Exception as error:  # the two libraries' errors share no base class
        raise CrispdepthError(f"{path}: cannot be read: {first_line(error)}") from error
