"""Print results as Markdown."""

from collections.abc import Mapping, Sequence


def show(title: str, header: Sequence[str], rows: Mapping[str, Sequence[object]]) -> None:
    lines = [
        ["", *header],
        ["---"] * (len(header) + 1),
        *([name, *row] for name, row in rows.items()),
    ]
    print(
        f"\n### {title}\n",
        *(f"| {' | '.join(map(str, cells))} |" for cells in lines),
        sep="\n",
        flush=True,
    )
