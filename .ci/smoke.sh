#!/usr/bin/env bash
# Use an installed crispdepth from end to end, in an empty folder: smoke.sh VENV
set -euo pipefail
export PATH="$1/bin:$PATH"
photo="$(cd "$(dirname "$0")/.." && pwd)/examples/coffee.jpg"
cd "$(mktemp -d -p "$1")"
cp "$photo" .
export CRISPDEPTH_CACHE="$PWD/cache"
python - <<'PYTHON'
import av, numpy as np, tifffile
from PIL import Image

pixels = np.array(Image.open("coffee.jpg").resize((300, 200)))
tifffile.imwrite("theirs.tif", np.dstack([np.uint16(pixels[..., 0]) + 1000] * 3), compression="lzw")
with av.open("clip.mp4", "w") as file:
    stream = file.add_stream("libx264", 25, width=240, height=200)
    for left in range(3):
        frame = np.ascontiguousarray(pixels[:, left : left + 240])
        file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
    file.mux(stream.encode(None))
PYTHON
crispdepth predict coffee.jpg clip.mp4 -o out --format png,preview,exr,normal
crispdepth refine coffee.jpg theirs.tif --kind metric --scale 1000 -o sharp.exr
crispdepth bokeh coffee.jpg --depth out/coffee.exr -o bokeh.jpg
crispdepth cloud coffee.jpg --depth sharp.exr --mesh --max-points 9000 -o mesh.glb
crispdepth photo3d coffee.jpg --depth out/coffee.exr --seconds 0.1 -o loop.mp4
printf 'image,depth,kind\ncoffee.jpg,sharp.exr,metric\n' > pairs.csv
crispdepth evaluate pairs.csv --model indoor
python - <<'PYTHON'
import av, crispdepth

depth = crispdepth.read_depth("out/coffee_depth.png").values
assert depth[390, 300] < depth[10, 300], "the table's near edge is not nearer"
assert len(list(av.open("out/clip_preview.mp4").decode(video=0))) == 3
assert 0.99 < crispdepth.read_depth("sharp.exr").values.min() < 1.3
PYTHON
