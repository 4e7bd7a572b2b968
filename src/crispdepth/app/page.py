"""The page's parts, and which action each one calls."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gradio as gr

from crispdepth.app.actions import DEPTH, FROM_FILE, PHOTO, Actions, Changes, Visit
from crispdepth.depth import KINDS
from crispdepth.effects.bokeh import DEFAULT_APERTURE, MOST_APERTURE
from crispdepth.models.presets import PRESETS, QUALITIES

_HEIGHT, _LINGER_SECONDS = 560, 30
_KINDS = "White near is disparity. White far is metric, relative (zero is the camera) or affine"


def _slider(low: float, high: float, usual: float, label: str) -> gr.Slider:
    """While a number is being typed, its field may be empty or out of range."""
    slider = gr.Slider(low, high, usual, step=0.1, label=label)
    slider.preprocess = lambda typed: usual if typed is None else min(max(typed, low), high)
    return slider


def _picture(label: str, name: str) -> gr.Image:
    options = {"format": "png", "interactive": False, "height": _HEIGHT, "buttons": ["fullscreen"]}
    return gr.Image(label=label, elem_id=name, **options)


def _lay_out(first_model: str) -> SimpleNamespace:
    parts = SimpleNamespace()
    gr.Markdown("## crispdepth\nDepth with sharp edges. Your files stay on this machine.")
    with gr.Row():
        with gr.Column(scale=1, min_width=260):
            parts.photo = gr.File(label=PHOTO, height=150, elem_id="photo")
            names = list(dict.fromkeys([first_model, *PRESETS]))
            parts.model = gr.Dropdown(names, value=first_model, label="Model")
            parts.quality = gr.Radio(list(QUALITIES), value="balanced", label="Quality")
            parts.depth = gr.File(label=DEPTH, height=150, elem_id="depth")
            parts.own = gr.Button("Use the depth in the photo", size="sm")
            parts.remove = gr.Button("Remove the depth file", size="sm", visible=False)
            kinds = [FROM_FILE, *KINDS]
            parts.kind = gr.Dropdown(kinds, value=FROM_FILE, label="Its kind", info=_KINDS)
            parts.scale = gr.Number(0, label="Its scale", info="1000 for millimetres; 0 for none")
            parts.missing = gr.Textbox("", label="Its missing value", info="What marks a hole")
            parts.channel = gr.Textbox("", label="Its channel", info="If it has several")
        with gr.Column(scale=3):
            parts.caption = gr.HTML(elem_id="caption")
            with gr.Tab("Compare"):
                parts.slider = gr.ImageSlider(
                    show_label=False,
                    format="png",
                    interactive=False,
                    max_height=_HEIGHT,
                    elem_id="slider",
                )
                parts.legend = gr.HTML(elem_id="legend")
            with gr.Tab("Measure"):
                parts.ruler = _picture("Click for the distance", "ruler")
                parts.distance = gr.HTML(elem_id="distance")
            with gr.Tab("Bokeh"):
                parts.picture = _picture("Click to focus", "bokeh")
                parts.focus = gr.HTML(elem_id="focus")
                parts.aperture = _slider(0, MOST_APERTURE, DEFAULT_APERTURE, "Aperture")
            with gr.Tab("3D") as parts.solid:
                with gr.Column() as parts.stage:
                    parts.viewer = gr.Model3D(
                        label="Drag to turn",
                        interactive=False,
                        height=_HEIGHT,
                        camera_position=(90, 90, None),
                        elem_id="viewer",
                    )
                with gr.Column(visible=False) as parts.shape:
                    parts.ratio = _slider(1.5, 30, 5, "Farthest distance over nearest")
            with gr.Tab("Download"):
                parts.wanted = gr.CheckboxGroup([], label="At the photo's full size")
                parts.button = gr.Button("Make files", variant="primary")
                parts.faults = gr.HTML(elem_id="faults")
                parts.files = gr.File(
                    show_label=False, file_count="multiple", interactive=False, elem_id="files"
                )
    return parts


async def _linger() -> None:
    """Gradio closes its stream of results whenever nothing is pending, and a step that begins just
    then is never answered. So this stays pending after each thing that the user does. It does end,
    since a browser has few connections for all its tabs."""
    await asyncio.sleep(_LINGER_SECONDS)


def build_page(folder: Path, first_model: str, device: str) -> gr.Blocks:
    """The whole page, with its listeners. `folder` holds uploads and results."""
    actions = Actions(folder, first_model, device)
    with gr.Blocks(analytics_enabled=False, title="crispdepth", delete_cache=(3600, 86400)) as page:
        visit, parts = gr.State(Visit()), _lay_out(first_model)
        # Gradio makes an output anew, which would undo a slider's leniency.
        fixed = parts.solid, parts.aperture, parts.ratio
        every = [part for part in vars(parts).values() if part not in fixed]

        def step(action: Callable[..., Changes], *inputs: Any, busy: Any = None) -> dict[str, Any]:
            """The arguments of a listener. Only the `busy` part shows that it is waiting."""

            def run(*given: Any) -> Any:
                changes = action(*given).items()
                return {getattr(parts, name): value for name, value in changes} or gr.skip()

            return {
                "fn": run,
                "inputs": [visit, *inputs],
                "outputs": every,
                "api_name": action.__name__,
                "trigger_mode": "always_last",
                "show_progress": "hidden" if busy is None else "full",
                "show_progress_on": busy,
            }

        def on_click(action: Callable[..., Changes]) -> dict[str, Any]:
            listener = step(action)

            def run(state: Visit, click: gr.SelectData) -> Any:
                return listener["fn"](state, click.index)

            return listener | {"fn": run}

        typed = [parts.scale, parts.missing, parts.channel]
        settings = [parts.kind, *typed, parts.model, parts.quality]
        changes = [part.input for part in (parts.kind, parts.model, parts.quality)]
        changes += [event for part in typed for event in (part.submit, part.blur)]
        blur = step(actions.blur, parts.aperture, busy=parts.picture)
        build = step(actions.build, parts.ratio, busy=parts.viewer)
        for cleared in (
            parts.photo.upload(**step(actions.take_photo, parts.photo)),
            parts.depth.upload(**step(actions.take_depth, parts.depth)),
            parts.own.click(**step(actions.take_own_depth)),
            parts.remove.click(**step(actions.take_depth)),
            gr.on(changes, **step(actions.clear, *settings)),
        ):
            start = step(actions.start, parts.wanted, *settings, busy=parts.slider)
            cleared.then(**start).then(**blur).then(**build)
        parts.solid.select(**step(actions.show_3d)).then(**build)
        parts.ruler.select(**on_click(actions.measure))
        parts.picture.select(**on_click(actions.aim)).then(**blur)
        parts.aperture.change(**step(actions.edit)).then(**blur)
        parts.ratio.change(**step(actions.edit)).then(**build)
        make = step(actions.make, parts.wanted, parts.aperture, parts.ratio, busy=parts.files)
        parts.button.click(**make)
        changes += [parts.photo.upload, parts.depth.upload, parts.own.click, parts.remove.click]
        changes += [part.select for part in (parts.solid, parts.ruler, parts.picture)]
        changes += [parts.aperture.change, parts.ratio.change, parts.button.click]
        gr.on(changes, _linger, trigger_mode="always_last", concurrency_limit=None)
    return page
