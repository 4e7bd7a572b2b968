"""What one browser tab has open. Each result belongs to one state of it, and to no later one."""

from dataclasses import dataclass
from pathlib import Path

from crispdepth.app.work import Focus, Work


@dataclass
class Visit:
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
        self.work, self.settings = None, None
        self.turn, self.edits = self.turn + 1, self.edits + 1

    def take_photo(self, path: Path) -> None:
        self.photo, self.depth_file, self.focus = path, None, None
        self.start_over()
