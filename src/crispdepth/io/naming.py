"""Where a photo's results go in a folder, and how they are found there again."""

import hashlib
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from crispdepth.errors import CrispdepthError
from crispdepth.io.depth_files import READERS
from crispdepth.io.formats import FORMATS, PICTURES, Format
from crispdepth.io.photo import taken_at
from crispdepth.io.results import Origin, is_free, origin_of_result
from crispdepth.io.sequences import files_named, is_pattern, without_number

Identity = tuple[int, int]
_MOST_COPIES = 1000


def absolute(path: Path) -> Path:
    """Without following links, so that a linked photo keeps the name that its user gave it."""
    return Path(os.path.abspath(path))


def _folded(path: Path) -> str:
    """Many file systems take names that differ only in case or composition as the same."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def identities(paths: Iterable[Path]) -> set[Identity]:
    """Of the files that exist, whatever links and case make of their names."""
    known = set()
    for path in paths:
        with suppress(OSError):
            known.add(((status := os.stat(path)).st_dev, status.st_ino))
    return known


def origin_of(photo: Path) -> Origin:
    """A camera's card shows other photos at the same path, so the place includes their time."""
    first, content = next(iter(files_named(photo)), photo), hashlib.sha256()
    with suppress(OSError), first.open("rb") as file:
        content = hashlib.file_digest(file, "sha256")
    place = hashlib.sha256(ascii((str(photo.resolve()), taken_at(first))).encode())
    return Origin(place.hexdigest()[:12], content.hexdigest()[:12])


def _bases(whole: Path, has_short: bool = True) -> Iterable[Path]:
    """What a photo's results may start with: its stem, its whole name, and that with a number."""
    yield from [whole.with_suffix(""), whole][not has_short :]
    yield from (whole.with_name(f"{whole.name}.{number}") for number in range(2, _MOST_COPIES))


def plan_outputs(
    photos: Sequence[Path],
    root: Path,
    output: Path,
    formats: Callable[[Path], Sequence[Format]],
    overwrite: bool = False,
    inputs: Collection[Identity] = (),
    tell: Callable[[str], None] = lambda _: None,
) -> list[dict[Format, Path]]:
    """Each photo's file in each format, under its path from `root`.

    A photo takes the first of its `_bases` at which nothing would be lost but its own unedited
    results, or with `overwrite` anything but the `inputs`. It keeps to a name that it has used.
    """
    named = (without_number(photo) if is_pattern(photo) else photo for photo in photos)
    wholes = [output / photo.relative_to(root) for photo in named]
    claims = Counter(_folded(name) for whole in wholes for name in (whole, whole.with_suffix("")))
    plans, taken = [], set()
    for photo, whole in zip(photos, wholes, strict=True):
        origin, chosen, clash = cache(partial(origin_of, photo)), None, None
        for base in _bases(whole, claims[_folded(whole.with_suffix(""))] == 1):
            if _folded(base) in taken:
                continue
            plan = {format: format.path(base) for format in formats(photo)}
            there = [file for format, path in plan.items() for file in format.files(path)]
            there = [file for file in there if not is_free(file)]
            lost = (
                file
                for file in there
                if not identities([file]).isdisjoint(inputs)
                or not (file.is_file() if overwrite else _is_result_of(file, origin()))
            )
            if (first_lost := next(lost, None)) is not None:
                clash = clash or (first_lost if chosen is None else None)
                continue
            if there or chosen is None:
                chosen = base, plan
            if there or overwrite or base != whole.with_suffix(""):
                break
        if chosen is None:
            raise CrispdepthError(
                f"{photo}: every name for its result is taken; use another folder"
            )
        if clash is not None:
            tell(
                f"{clash} is kept, since it is no unedited result of {photo.name}; "
                f"that photo's results start with {chosen[0].name}"
            )
        taken.add(_folded(chosen[0]))
        plans.append(chosen[1])
    return plans


def _is_result_of(file: Path, origin: Origin) -> bool:
    sealed = origin_of_result(file)
    return sealed is not None and origin.is_same(sealed)


def match_results(
    photos: Sequence[Path], folder: Path, others: Collection[Identity] = ()
) -> dict[Path, list[Path]]:
    """The depth files in `folder` for each photo that has any, the most exact first.

    They are named as `plan_outputs` names them, or by the photo's stem and a depth file's suffix.
    The folder may mirror the photos' paths from any parent. The files in `others` do not count.
    """
    if not folder.is_dir():
        raise CrispdepthError(f"{folder}: is not a folder")
    endings = [format.ending for format in FORMATS.values() if format.name not in PICTURES]
    endings = [*dict.fromkeys([*READERS, *endings[:-1], ".geometric.bin", ".png", endings[-1]])]
    present = {_folded(path.relative_to(folder)): path for path in sorted(folder.rglob("*"))}
    results, owners = {}, dict[Path, Path]()
    for given in photos:
        photo, groups = absolute(given), list[list[Path]]()
        for parent in reversed(photo.parents):
            for number, base in enumerate(_bases(photo.relative_to(parent))):
                files = (present.get(_folded(Path(f"{base}{ending}"))) for ending in endings)
                group = [file for file in files if file and absolute(file) != photo]
                group = [file for file in group if identities([file]).isdisjoint(others)]
                if group:
                    groups.insert(0 if number == 1 else len(groups), group)
                elif number > 1:
                    break
            if groups:
                break
        if not groups:
            continue
        chosen = groups[0]
        if len(groups) > 1:  # other photos of this name have results there too
            origin = origin_of(photo)
            chosen = next((group for group in groups if _is_result_of(group[0], origin)), chosen)
        if absolute(owners.setdefault(chosen[0], given)) != photo:
            raise CrispdepthError(
                f"{chosen[0]}: could belong to {owners[chosen[0]]} or to {given}; "
                "mirror their folders and whole names"
            )
        results[given] = chosen
    return results


def no_result(photo: Path, folder: Path) -> CrispdepthError:
    """The error for a photo that has no depth file in `folder`."""
    return CrispdepthError(
        f"{folder}: has no depth for {photo.name}, "
        f"such as {photo.stem}.npy or {photo.stem}_depth.png"
    )
