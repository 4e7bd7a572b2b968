"""Write points or a mesh as PLY or GLB."""

import io
import json
import os
import struct
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from crispdepth.errors import CrispdepthError
from crispdepth.io.light import to_linear
from crispdepth.io.results import BLANK, result
from crispdepth.io.tags import KEY

SUFFIXES = (".ply", ".glb")
_UNLIT, _TEXTURE_SIDE = "KHR_materials_unlit", 4096
_POINTS, _TRIANGLES, _COMPONENTS = 0, 4, {"u1": 5121, "<u4": 5125, "<f4": 5126}


@dataclass(frozen=True)
class Cloud:
    """Coloured points, or with M×3 `faces` a mesh."""

    points: np.ndarray
    """N×3 float32."""
    colours: np.ndarray
    """N×3 uint8."""
    faces: np.ndarray | None
    places: np.ndarray
    """N×2: where each point is in `photo`, from 0 to 1 and from its lower left corner."""
    photo: np.ndarray
    normals: np.ndarray | None = None
    """N×3 float32 unit vectors."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a PLY or a GLB file, by the suffix."""
        suffix = Path(path).suffix.lower()
        if suffix not in SUFFIXES:
            raise CrispdepthError(f"{path}: a cloud ends in {' or '.join(SUFFIXES)}")
        parts = _ply(self) if suffix == ".ply" else _glb(self)
        with result(Path(path)) as partial, partial.open("wb") as file:
            file.writelines(np.ascontiguousarray(part).data for part in parts)


def _ply(cloud: Cloud) -> list[np.ndarray]:
    lines = ["ply", "format binary_little_endian 1.0", f"comment {BLANK}"]
    floats = [cloud.points] + ([] if cloud.normals is None else [cloud.normals])
    names = ("x", "y", "z", "nx", "ny", "nz")[: 3 * len(floats)]
    lines += [f"element vertex {len(cloud.points)}", *(f"property float {name}" for name in names)]
    lines += [f"property uchar {colour}" for colour in ("red", "green", "blue")]
    rows = [np.hstack([*(_bytes_of(values, "<f4") for values in floats), cloud.colours])]
    if cloud.faces is not None:
        lines += [f"element face {len(cloud.faces)}", "property list uchar int vertex_indices"]
        rows.append(np.insert(_bytes_of(cloud.faces, "<i4"), 0, 3, axis=1))
    return [np.frombuffer("\n".join([*lines, "end_header\n"]).encode(), np.uint8), *rows]


def _bytes_of(values: np.ndarray, dtype: str) -> np.ndarray:
    return np.ascontiguousarray(values, dtype).view(np.uint8)


def _glb(cloud: Cloud) -> list[np.ndarray]:
    """The arrays go into the file as they are: a mesh library's copies would take a gigabyte."""
    parts: list[np.ndarray] = []
    accessors: list[dict[str, Any]] = []

    def stored(values: np.ndarray, dtype: str, **facts: object) -> int:
        shape = f"VEC{values.shape[1]}" if values.ndim > 1 else "SCALAR"
        facts |= {"componentType": _COMPONENTS[dtype], "count": len(values), "type": shape}
        accessors.append(facts | {"bufferView": len(parts)})
        parts.append(_bytes_of(values, dtype))
        return len(accessors) - 1

    low, high = ([float(end(axis)) for axis in cloud.points.T] for end in (np.min, np.max))
    attributes = {"POSITION": stored(cloud.points, "<f4", min=low, max=high)}
    primitive: dict[str, Any] = {"attributes": attributes, "material": 0, "mode": _POINTS}
    paint: dict[str, Any] = {"metallicFactor": 0}
    tree: dict[str, Any] = {
        "asset": {"version": "2.0", "generator": KEY, "extras": {"seal": BLANK}},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive]}],
        "extensionsUsed": [_UNLIT],  # a photo already has its lighting
        "materials": [
            {"pbrMetallicRoughness": paint, "doubleSided": True, "extensions": {_UNLIT: {}}}
        ],
        "accessors": accessors,
    }
    if cloud.faces is None:  # glTF's vertex colours are linear
        colours = np.rint(255 * to_linear(cloud.colours)).astype(np.uint8)
        attributes["COLOR_0"] = stored(np.insert(colours, 3, 255, axis=1), "u1", normalized=True)
    else:
        primitive |= {"mode": _TRIANGLES, "indices": stored(cloud.faces.ravel(), "<u4")}
        attributes["TEXCOORD_0"] = stored(np.abs(cloud.places - np.array([0, 1], "f4")), "<f4")
        if cloud.normals is not None:
            attributes["NORMAL"] = stored(cloud.normals, "<f4")
        paint["baseColorTexture"], tree["textures"] = {"index": 0}, [{"source": 0}]
        tree["images"] = [{"bufferView": len(parts), "mimeType": "image/jpeg"}]
        parts.append(_texture(cloud.photo))
    return _chunks(tree, parts)


def _texture(photo: np.ndarray) -> np.ndarray:
    texture, file = Image.fromarray(photo), io.BytesIO()
    texture.thumbnail((_TEXTURE_SIDE, _TEXTURE_SIDE))
    texture.save(file, "JPEG", quality=95, subsampling=0)
    return np.frombuffer(file.getvalue(), np.uint8)


def _chunks(tree: dict[str, Any], parts: list[np.ndarray]) -> list[np.ndarray]:
    """GLB's header, its JSON chunk and its binary chunk. Only the last part may need padding."""
    *starts, end = accumulate((part.size for part in parts), initial=0)
    tree["bufferViews"] = [
        {"buffer": 0, "byteOffset": start, "byteLength": part.size}
        for start, part in zip(starts, parts, strict=True)
    ]
    tree["buffers"], padded = [{"byteLength": end}], end + -end % 4
    text = json.dumps(tree).encode()
    text += b" " * (-len(text) % 4)
    head = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + padded, len(text), b"JSON")
    head += text + struct.pack("<I4s", padded, b"BIN")
    return [np.frombuffer(head, np.uint8), *parts, np.zeros(padded - end, np.uint8)]
