"""Each pair's row as soon as it is scored, so that a killed run can go on where it stopped."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crispdepth.data.manifest import Manifest

Row = dict[str, Any]


class Journal:
    """Its first line names the pairs and the settings. Rows for any others are dropped."""

    def __init__(self, folder: Path, manifest: Manifest, settings: object) -> None:
        digest = hashlib.sha256(ascii(settings).encode())
        for pair in manifest:
            digest.update(ascii(pair.stamp).encode())
        self.path, title = folder / ".journal", f"{digest.hexdigest()}\n".encode()
        with self.path.open("a+b") as file:
            file.seek(0)
            is_same = file.readline() == title
            whole_lines = sum(len(line) for line in file if line.endswith(b"\n"))
            file.truncate(len(title) + whole_lines if is_same else 0)
            file.write(b"" if is_same else title)

    def add(self, row: Row) -> None:
        with self.path.open("ab") as file:
            file.write(f"{json.dumps(row)}\n".encode())

    def __iter__(self) -> Iterator[Row]:
        with self.path.open("rb") as file:
            file.readline()
            yield from map(json.loads, file)
