"""Cut a folder into files of a given size, for a link with a limit, and join them again."""

import hashlib
import json
import shutil
import zipfile
from pathlib import Path
from tempfile import TemporaryFile

from crispdepth.errors import CrispdepthError
from crispdepth.io.atomic import atomic_folder, write_text

INDEX = "pieces.json"


def _piece(number: int) -> str:
    return f"piece.{number:04}"


def split_folder(folder: Path, output: Path, piece_bytes: int) -> int:
    """The pieces are those of one ZIP file. Returns how many there are."""
    with atomic_folder(output) as partial, TemporaryFile(dir=partial) as archive:
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as zipped:
            for path in sorted(folder.rglob("*")):
                zipped.write(path, path.relative_to(folder))
        archive.seek(0)
        digests = []
        while content := archive.read(piece_bytes):
            digests.append(hashlib.sha256(content).hexdigest())
            (partial / _piece(len(digests))).write_bytes(content)
        write_text(partial / INDEX, json.dumps({"crispdepth": 1, "sha256": digests}, indent=2))
    return len(digests)


def join_pieces(pieces: Path, output: Path) -> None:
    """Each piece that is missing or damaged is named, so that only those are sent again."""
    try:
        digests = list(json.loads((pieces / INDEX).read_bytes())["sha256"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise CrispdepthError(f"{pieces}: its {INDEX} is missing or damaged") from error
    paths = [pieces / _piece(number + 1) for number in range(len(digests))]
    if bad := [path.name for path, sha in zip(paths, digests, strict=True) if _digest(path) != sha]:
        raise CrispdepthError(f"{pieces}: missing or damaged: {', '.join(bad)}")
    with atomic_folder(output) as partial, TemporaryFile(dir=partial) as archive:
        for path in paths:
            with path.open("rb") as file:
                shutil.copyfileobj(file, archive)
        try:
            zipfile.ZipFile(archive).extractall(partial)
        except zipfile.BadZipFile as error:
            raise CrispdepthError(f"{pieces}: was not written by crispdepth pack") from error


def _digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
