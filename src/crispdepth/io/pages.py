"""Parts of a self-contained HTML report. All text is escaped here."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape

import numpy as np
from PIL import Image

from crispdepth.io.results import BLANK

_GENERATOR = f'<meta name="generator" content="{BLANK}">'
_WIDTH = 480
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1400px; margin: 2em auto; padding: 0 1em }
h3 { margin: 2em 0 0; overflow-wrap: anywhere }
table { border-collapse: collapse }
td, th { padding: .15em .8em; border-bottom: 1px solid #ddd; text-align: right }
td:first-child, th:first-child { text-align: left }
.row { display: grid; grid-auto-flow: column; grid-auto-columns: 1fr; gap: 6px; margin-top: 6px }
.close img { image-rendering: pixelated }
figure { margin: 0 } figcaption { color: #555; font-size: 13px } img { width: 100% }
"""


def page(title: str, notes: Iterable[str], parts: Iterable[str]) -> str:
    """`parts` are HTML already."""
    return "\n".join(
        [
            f'<!doctype html><html lang="en"><meta charset="utf-8">{_GENERATOR}',
            f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1>",
            f"<p>{'<br>'.join(map(escape, notes))}</p>",
            *parts,
            "</html>",
        ]
    )


def section(title: str, text: str, *rows: str) -> str:
    """A heading and a text above `rows` of HTML."""
    return f"<h3>{escape(title)}</h3>{escape(text)}{''.join(rows)}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Of text cells."""

    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return "<table>" + line(header, "th") + "\n".join(line(row, "td") for row in rows) + "</table>"


def pictures(panels: Iterable[tuple[str, np.ndarray]], close: bool = False) -> str:
    """A row of captioned pictures. Those that are `close` keep every pixel."""
    figures = "".join(_figure(*panel, "PNG" if close else "JPEG") for panel in panels)
    return f'<div class="row{" close" * close}">{figures}</div>'


def _figure(caption: str, picture: np.ndarray, format: str) -> str:
    image, encoded, caption = Image.fromarray(picture), io.BytesIO(), escape(caption)
    image.thumbnail((_WIDTH, 2 * _WIDTH))
    image.save(encoded, format, quality=88)
    source = f"data:image/{format.lower()};base64,{base64.b64encode(encoded.getvalue()).decode()}"
    return (
        f'<figure><img alt="{caption}" src="{source}"><figcaption>{caption}</figcaption></figure>'
    )
