"""What each of the page's controls does. An action returns the parts that it changes, by name."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import gradio as gr

from crispdepth.app.work import Focus, Work
from crispdepth.data.table import parse_number
from crispdepth.depth import read_depth, read_own_depth
from crispdepth.errors import CrispdepthError, first_line, is_out_of_memory
from crispdepth.io.photo import read_photo
from crispdepth.models import load, refine


@dataclass
class Visit:
    """What one browser tab has open. Each result belongs to one state of it, and to no later
    one."""

    photo: Path | None = None
    depth_file: Path | None = None
    settings: tuple[object, ...] | None = None
    """Those that `work` is made with."""
    work: Work | None = None
    focus: Focus = None
    is_3d_shown: bool = False
    turn: int = 0
    """It counts changes to `work`. What was begun on an earlier turn is thrown away."""
    edits: int = 0
    """It counts every change that a download depends on."""

    def start_over(self) -> None:
        """Drop the result, and whatever is still being made for it."""
        self.work, self.settings = None, None
        self.turn, self.edits = self.turn + 1, self.edits + 1

    def take_photo(self, path: Path) -> None:
        """Open another photo, with no depth file and no focus."""
        self.photo, self.depth_file, self.focus = path, None, None
        self.start_over()


FROM_FILE, PHOTO, DEPTH = "as the file says", "Photo", "Or depth to sharpen"
Changes = dict[str, Any]
_RESULTS = (
    "slider",
    "legend",
    "ruler",
    "distance",
    "picture",
    "focus",
    "viewer",
    "files",
    "faults",
)


def paragraphs(*lines: str) -> str:
    """Lines of text as escaped HTML."""
    return "".join(f"<p>{html.escape(line)}</p>" for line in lines)


class Actions:
    """The page's actions. `folder` holds uploads and results."""

    def __init__(self, folder: Path, first_model: str, device: str) -> None:
        self.folder, self.device = folder, device
        self.opened = lru_cache(2)(lambda name, quality: load(name, device, None, quality))
        self.opened(first_model, "balanced")  # a wrong name fails at the command line

    def tried(self, make: Callable[[], Any]) -> tuple[Any, str]:
        """What it makes, or else why not, in the page's words."""
        try:
            return make(), ""
        except Exception as error:
            if is_out_of_memory(error):
                return None, "Out of memory; try a smaller photo."
            if not isinstance(error, CrispdepthError | OSError):
                raise
            uploads = rf"{re.escape(str(self.folder))}[/\\]\w+[/\\]"
            return None, re.sub(uploads, "", first_line(error)).replace("--", "")

    def take_photo(self, visit: Visit, path: str) -> Changes:
        """The drop zone is emptied, since a full one takes no second file."""
        visit.take_photo(Path(path))
        return self.take_depth(visit, None) | {
            "photo": gr.update(value=None, label=f"{PHOTO}: {Path(path).name}"),
            "kind": FROM_FILE,
            "scale": 0,
            "missing": "",
            "channel": "",
            "stage": gr.update(visible=False),  # a new viewer starts from the front
        }

    def take_depth(self, visit: Visit, path: str | None = None) -> Changes:
        """Use this depth file, or none, and clear the results."""
        visit.depth_file = None if path is None else Path(path)
        visit.start_over()
        label = DEPTH if path is None else f"Depth: {Path(path).name}"
        return dict.fromkeys((*_RESULTS, "caption")) | {
            "depth": gr.update(value=None, label=label),
            "remove": gr.update(visible=path is not None),
        }

    def take_own_depth(self, visit: Visit) -> Changes:
        """Use the depth that a phone stored in the photo."""
        return {} if visit.photo is None else self.take_depth(visit, str(visit.photo))

    def clear(self, visit: Visit, *settings: object) -> Changes:
        """Only if a setting has really changed, and not just lost the cursor."""
        if visit.settings in (None, settings):
            return {}
        visit.start_over()
        return dict.fromkeys((*_RESULTS, "caption"))

    def start(self, visit: Visit, ticked: list[str], *settings: Any) -> Changes:
        """Predict or refine with these settings, unless that is done."""
        if visit.photo is None or visit.settings == settings:
            return {}
        visit.settings, turn = settings, visit.turn
        photo, depth_file = visit.photo, visit.depth_file
        work, fault = self.tried(lambda: self._work(photo, depth_file, *settings))
        if visit.turn != turn:
            return {}
        visit.work = work
        if work is None:
            return {"caption": paragraphs(fault)}
        sides = "Photo | predicted" if work.theirs is None else "Yours | sharpened"
        size = "×".join(map(str, work.depth.values.shape[::-1]))
        comparison, offered = work.comparison(), work.downloads
        return {
            "slider": comparison,
            "ruler": comparison[1],
            "legend": work.legend(),
            "caption": paragraphs(f"{sides}: {work.depth.kind} depth, {size}"),
            "wanted": gr.update(
                choices=[(f"{name} ({offer.holds})", name) for name, offer in offered.items()],
                value=[name for name in ticked if name in offered] or ["Depth: png"],
            ),
            "shape": gr.update(visible=work.depth.has_shift),
            "stage": gr.update(visible=True),
        }

    def _work(self, path: Path, depth_file: Path | None, *settings: Any) -> Work:
        kind, scale, missing, channel, model, quality = settings
        photo, theirs = read_photo(path), None
        if depth_file is None:
            depth = self.opened(model, quality).predict(photo)
        elif depth_file == path:
            depth = refine(photo, theirs := read_own_depth(path), device=self.device)
        else:
            hole = parse_number("missing", missing.strip(), ",") if missing.strip() else None
            kind = None if kind == FROM_FILE else kind
            theirs = read_depth(depth_file, kind, scale or None, hole, channel.strip() or None)
            depth = refine(photo, theirs, device=self.device)
        return Work(photo, depth, theirs, path.stem, self.folder)

    def measure(self, visit: Visit, click: tuple[int, int]) -> Changes:
        """Show the distance at a click."""
        if (work := visit.work) is None:
            return {}
        place = work.place(click)
        return {
            "ruler": work.marked(work.comparison()[1], place),
            "distance": paragraphs(f"Here: {work.distance(place)}"),
        }

    def aim(self, visit: Visit, click: tuple[int, int]) -> Changes:
        """Move the focus to a click."""
        visit.focus = None if visit.work is None else visit.work.place(click)
        return self.edit(visit)

    def edit(self, visit: Visit) -> Changes:
        """Files that were made before a change are no longer what is shown."""
        visit.edits += 1
        return {"files": None, "faults": None}

    def blur(self, visit: Visit, aperture: float) -> Changes:
        """Show the bokeh. `aperture` is in percent of the longer side."""
        if (work := visit.work) is None:
            return {}
        focus = visit.focus
        picture, fault = self.tried(lambda: work.marked(work.blurred(focus, aperture), focus))
        aimed = "the subject" if focus is None else f"the ring: {work.distance(focus)}"
        shown = {"picture": picture, "focus": paragraphs(fault or f"Focused on {aimed}")}
        return shown if visit.work is work else {}

    def show_3d(self, visit: Visit) -> Changes:
        """The viewer stays empty if it is given a model before it has been shown."""
        visit.is_3d_shown = True
        return {}

    def build(self, visit: Visit, ratio: float) -> Changes:
        """Show the mesh, once its tab is open."""
        if (work := visit.work) is None or not visit.is_3d_shown:
            return {}
        model, fault = self.tried(lambda: str(work.model(ratio)))
        shown = {"viewer": gr.update(value=model, label=fault or "Drag to turn")}
        return shown if visit.work is work else {}

    def make(self, visit: Visit, names: list[str], aperture: float, ratio: float) -> Changes:
        """A file that fails is named, and the others are still made."""
        if (work := visit.work) is None:
            return {}
        edits, files, faults = visit.edits, [], []
        for name in (name for name in names if name in work.downloads):
            file, fault = self.tried(partial(work.download, name, visit.focus, aperture, ratio))
            if visit.edits != edits:
                return {}
            files += [] if file is None else [str(file)]
            faults += [f"{name}: {fault}"] if fault else []
        return {"files": files or None, "faults": paragraphs(*faults)}
