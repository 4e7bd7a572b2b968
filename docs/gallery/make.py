"""Make this folder's pictures from scikit-image's CC0 and public-domain photos.

python docs/gallery/make.py
"""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage import data

import crispdepth
from crispdepth import effects
from crispdepth.io.clouds import Cloud
from crispdepth.io.encodings import normalise
from crispdepth.io.photo import read_photo
from crispdepth.io.preview import colourise, display_range

FOLDER, HEIGHT, TURN = Path(__file__).parent, 300, np.radians(12)


def from_the_side(cloud: Cloud) -> np.ndarray:
    rows, columns = cloud.photo.shape[:2]
    middle = np.array([0, 0, np.quantile(cloud.points[:, 2], 0.6)])
    x, y, z = ((cloud.points - middle) @ cv2.Rodrigues(np.array([0, TURN, 0]))[0] + 1.15 * middle).T
    u, v = np.rint([columns / 2 - 0.8 * columns * x / z, rows / 2 + 0.8 * columns * y / z])
    picture = np.full_like(cloud.photo, 255)
    for at in np.argsort(z)[np.sort(z) < 0]:
        cv2.circle(picture, (int(u[at]), int(v[at])), 1, cloud.colours[at].tolist(), -1)
    return picture


def downsampled(picture: np.ndarray) -> np.ndarray:
    size = round(HEIGHT * picture.shape[1] / len(picture)), HEIGHT
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def hair(model: crispdepth.Model, photo: np.ndarray, top: int, left: int) -> np.ndarray:
    depth = model.predict(photo)
    cut = effects.cut_out(photo, depth)
    alpha = cut[..., 3:] / 255
    over_green = alpha * cut[..., :3] + (1 - alpha) * [40, 170, 90]
    panels = photo, 255 * alpha.repeat(3, 2), over_green, effects.bokeh(photo, depth, aperture=3.5)
    strip = np.hstack([np.uint8(panel[top:, left:][:130, :170]) for panel in panels])
    return cv2.resize(strip, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)


def main() -> None:
    model = crispdepth.load(quality="best")
    portraits = (data.astronaut(), 5, 140), (read_photo(data.camera()).pixels, 50, 135)
    strips = [hair(model, *portrait) for portrait in portraits]
    Image.fromarray(np.vstack(strips)).save(FOLDER / "hair.jpg", quality=90)
    for name in ("camera", "coffee", "chelsea"):
        photo = read_photo(getattr(data, name)()).pixels
        depth = model.predict(photo)
        panels = [
            photo,
            colourise(normalise(depth.inverse, *display_range(depth.inverse))),
            effects.bokeh(photo, depth, aperture=3.5),
            from_the_side(effects.point_cloud(photo, depth)),
        ]
        Image.fromarray(np.hstack(list(map(downsampled, panels)))).save(
            FOLDER / f"{name}.jpg", quality=88
        )
        if name != "chelsea":
            views = effects.parallax_frames(photo, depth, count=30)
            first, *rest = (Image.fromarray(downsampled(each)) for each in views)
            first.save(FOLDER / f"{name}.webp", append_images=rest, duration=80, loop=0, quality=55)


if __name__ == "__main__":
    main()
