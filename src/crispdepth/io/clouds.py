"""Write points or a mesh as PLY or GLB."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from crispdepth.errors import CrispdepthError
from crispdepth.io.light import to_linear
from crispdepth.io.results import BLANK, write_result
from crispdepth.io.tags import KEY

SUFFIXES = (".ply", ".glb")
_UNLIT, _TEXTURE_SIDE = "KHR_materials_unlit", 4096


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
        write_result(Path(path), _ply(self) if suffix == ".ply" else _glb(self))


def _ply(cloud: Cloud) -> bytes:
    lines = ["ply", "format binary_little_endian 1.0", f"comment {BLANK}"]
    floats = [cloud.points] + ([] if cloud.normals is None else [cloud.normals])
    names = ("x", "y", "z", "nx", "ny", "nz")[: 3 * len(floats)]
    lines += [f"element vertex {len(cloud.points)}", *(f"property float {name}" for name in names)]
    lines += [f"property uchar {colour}" for colour in ("red", "green", "blue")]
    rows = [np.hstack([np.hstack(floats).astype("<f4").view(np.uint8), cloud.colours])]
    if cloud.faces is not None:
        lines += [f"element face {len(cloud.faces)}", "property list uchar int vertex_indices"]
        rows.append(np.insert(cloud.faces.astype("<i4").view(np.uint8), 0, 3, axis=1))
    return "\n".join([*lines, "end_header\n"]).encode() + b"".join(map(np.ndarray.tobytes, rows))


def _glb(cloud: Cloud) -> bytes:
    """glTF's vertex colours are linear, and a photo already has its lighting."""
    import trimesh

    shape: Any
    if cloud.faces is None:
        shape = trimesh.PointCloud(cloud.points, np.uint8(np.rint(255 * to_linear(cloud.colours))))
    else:
        texture, file = Image.fromarray(cloud.photo), io.BytesIO()
        texture.thumbnail((_TEXTURE_SIDE, _TEXTURE_SIDE))
        texture.save(file, "JPEG", quality=95, subsampling=0)
        paint = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.open(file))
        visual = trimesh.visual.TextureVisuals(cloud.places, paint)
        shape = trimesh.Trimesh(
            cloud.points, cloud.faces, vertex_normals=cloud.normals, visual=visual, process=False
        )

    def finish(tree: dict[str, Any]) -> None:
        material = tree.setdefault("materials", [{}])[0]
        material.setdefault("pbrMetallicRoughness", {})["metallicFactor"] = 0
        material |= {"doubleSided": True, "extensions": {_UNLIT: {}}}
        tree["meshes"][0]["primitives"][0]["material"] = 0
        tree["extensionsUsed"] = [_UNLIT]
        tree["asset"] = {"version": "2.0", "generator": KEY, "extras": {"seal": BLANK}}

    return trimesh.exchange.gltf.export_glb(
        trimesh.Scene(shape), include_normals=cloud.normals is not None, tree_postprocessor=finish
    )
