"""The page's parts, and what each one does."""

import html
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import gradio as gr

from crispdepth.app.work import Focus, Work
from crispdepth.depth import KINDS, read_depth
from crispdepth.effects.bokeh import DEFAULT_APERTURE, MOST_APERTURE
from crispdepth.errors import CrispdepthError
from crispdepth.io.photo import read_photo
from crispdepth.models import load, refine
from crispdepth.models.presets import PRESETS, QUALITIES

_FROM_FILE, _HEIGHT = "as the file says", 560


@contextmanager
def _shown_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except CrispdepthError as error:
        text = re.sub(rf"{re.escape(str(folder))}[/\\]\w+[/\\]", "", str(error)).replace("--", "")
        raise gr.Error(html.escape(text), print_exception=False) from error


def build_page(folder: Path, first_model: str, device: str) -> gr.Blocks:
    opened = lru_cache(2)(lambda name, quality: load(name, device, None, quality))
    opened(first_model, "balanced")  # a wrong name fails at the command line
    guarded: Callable[..., Any] = _shown_errors(folder)

    @guarded
    def start(
        image: str | None,
        file: str | None,
        kind: str,
        scale: float | None,
        model: str,
        quality: str,
    ) -> tuple[Any, ...]:
        if image is None:
            return None, None, None, "", gr.update(choices=[], value=[])
        photo, theirs = read_photo(image), None
        if file is None:
            depth = opened(model, quality).predict(photo)
        else:
            theirs = read_depth(file, None if kind == _FROM_FILE else kind, scale or None)
            depth = refine(photo, theirs, device=device)
        work = Work(photo, depth, theirs, Path(image).stem, folder)
        sides = "Photo | predicted" if theirs is None else "Yours | sharpened"
        size = "×".join(map(str, depth.values.shape[::-1]))
        choices = gr.update(choices=list(work.downloads), value=["Depth: png"])
        return work, None, work.comparison(), f"{sides}: {depth.kind} depth, {size}", choices

    @guarded
    def blur(work: Work | None, focus: Focus, aperture: float) -> Any:
        return work and work.blurred(focus, aperture)

    def aim(work: Work | None, click: gr.SelectData) -> Focus:
        if work is None:
            return None
        rows, columns = work.shown(work.photo.pixels).shape[:2]
        return max(0, click.index[0] + 0.5) / columns, max(0, click.index[1] + 0.5) / rows

    @guarded
    def build(work: Work | None, ratio: float, is_seen: bool) -> tuple[Any, Any]:
        is_disparity = work is not None and work.depth.kind == "disparity"
        return str(work.model(ratio)) if work and is_seen else None, gr.update(visible=is_disparity)

    @guarded
    def make(
        work: Work | None, names: list[str], focus: Focus, aperture: float, ratio: float
    ) -> Any:
        if work is None:
            return None
        offered = [name for name in names if name in work.downloads]
        return [str(work.download(name, focus, aperture, ratio)) for name in offered] or None

    with gr.Blocks(analytics_enabled=False, title="crispdepth", delete_cache=(3600, 86400)) as page:
        work, focus, is_seen = gr.State(), gr.State(), gr.State(False)
        gr.Markdown("## crispdepth\nDepth with sharp edges. Your files stay on this machine.")
        with gr.Row():
            with gr.Column(scale=1, min_width=260):
                image = gr.File(label="Photo", height=150, elem_id="photo")
                names = list(dict.fromkeys([first_model, *PRESETS]))
                model = gr.Dropdown(names, value=first_model, label="Model")
                quality = gr.Radio(list(QUALITIES), value="balanced", label="Quality")
                file = gr.File(label="Or depth to sharpen", height=150, elem_id="depth")
                kind = gr.Dropdown([_FROM_FILE, *KINDS], value=_FROM_FILE, label="Its kind")
                scale = gr.Number(0, label="Its scale", info="1000 for millimetres; 0 for none")
            with gr.Column(scale=3):
                with gr.Tab("Compare"):
                    slider = gr.ImageSlider(
                        show_label=False,
                        format="png",
                        interactive=False,
                        max_height=_HEIGHT,
                        elem_id="slider",
                    )
                    caption = gr.Markdown(elem_id="caption")
                with gr.Tab("Bokeh"):
                    picture = gr.Image(
                        label="Click to focus",
                        format="png",
                        interactive=False,
                        height=_HEIGHT,
                        buttons=["fullscreen"],
                        elem_id="bokeh",
                    )
                    aperture = gr.Slider(
                        0, MOST_APERTURE, DEFAULT_APERTURE, step=0.1, label="Aperture"
                    )
                with gr.Tab("3D") as solid:
                    viewer = gr.Model3D(
                        label="Drag to turn",
                        interactive=False,
                        height=_HEIGHT,
                        camera_position=(90, 90, None),
                        elem_id="viewer",
                    )
                    ratio = gr.Slider(
                        1.5, 30, 5, label="Farthest distance over nearest", visible=False
                    )
                with gr.Tab("Download"):
                    wanted = gr.CheckboxGroup([], label="At the photo's full size")
                    button = gr.Button("Make files", variant="primary")
                    files = gr.File(
                        show_label=False, file_count="multiple", interactive=False, elem_id="files"
                    )

        settings, lens = [image, file, kind, scale, model, quality], [work, focus, aperture]
        changes = [each.change for each in settings if each is not scale] + [
            scale.submit,
            scale.blur,
        ]
        results, shape = [work, focus, slider, caption, wanted], [work, ratio, is_seen]
        cleared = gr.on(
            changes,
            lambda: [None] * 4,
            None,
            [work, slider, picture, files],
            trigger_mode="always_last",
        )
        started = cleared.then(start, settings, results, trigger_mode="always_last")
        blurred = started.then(blur, lens, picture, trigger_mode="always_last")
        blurred.then(build, shape, [viewer, ratio], trigger_mode="always_last")
        # The viewer stays empty if it is given a model before it has been shown.
        solid.select(lambda: True, None, is_seen).then(build, shape, [viewer, ratio])
        picture.select(aim, work, focus).then(blur, lens, picture, trigger_mode="always_last")
        aperture.change(blur, lens, picture, trigger_mode="always_last")
        ratio.release(build, shape, [viewer, ratio])
        button.click(make, [work, wanted, focus, aperture, ratio], files)
    return page
