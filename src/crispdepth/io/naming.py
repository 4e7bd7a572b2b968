"""Where a photo's results go in a folder, and how they are found there again."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from crispdepth.errors import CrispdepthError
from crispdepth.io import containers, tags
from crispdepth.io.formats import FORMATS, PICTURES, Format
from crispdepth.io.photo import SUFFIXES as PHOTO_SUFFIXES
from crispdepth.io.sequences import files_named, is_pattern, without_number


def absolute(path: Path) -> Path:
    """Without following links, so that a linked photo keeps the name that its user gave it."""
    return Path(os.path.abspath(path))


def _folded(path: Path) -> str:
    """Many file systems take names that differ only in case or composition as the same."""
    return unicodedata.normalize("NFC", str(path)).casefold()


def is_foreign(path: Path) -> bool:
    """Whether a picture that crispdepth did not write is there. It may be a photo or true depth."""
    return any(
        each.suffix.lower() in (*PHOTO_SUFFIXES, *containers.SUFFIXES, ".exr")
        and each.is_file()
        and each.stat().st_size > 0
        and not tags.is_result(each)
        for each in files_named(path)
    )


def plan_outputs(
    photos: Sequence[Path], root: Path, output: Path, formats: Callable[[Path], Sequence[Format]]
) -> list[dict[str, Path]]:
    """Each photo's file in each format, under its path from `root`.

    A name starts with the photo's stem. Where two photos would share one, or it would replace
    someone else's picture, it starts with the photo's whole name instead.
    """
    named = (without_number(each) if is_pattern(each) else each for each in photos)
    whole = [output / each.relative_to(root) for each in named]
    short = [each.with_suffix("") for each in whole]
    claims = Counter(_folded(each) for each in (*short, *whole))
    plans, taken = [], set()
    for photo, *bases in zip(photos, short, whole, strict=True):
        numbered = (bases[1].with_name(f"{bases[1].name}.{number}") for number in range(2, 100))
        for base in (*(bases if claims[_folded(bases[0])] == 1 else bases[1:]), *numbered):
            plan = {each.name: each.path(base) for each in formats(photo)}
            if _folded(base) not in taken and not any(map(is_foreign, plan.values())):
                break
        else:
            raise CrispdepthError(
                f"{photo}: every name for its result is taken; use another folder"
            )
        taken.add(_folded(base))
        plans.append(plan)
    return plans


def match_results(photos: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """The most exact depth file in `folder` for each photo that has one, named as `plan_outputs`
    names it or simply `<stem>.png`. The folder may mirror the photos' paths from any parent."""
    if not folder.is_dir():
        raise CrispdepthError(f"{folder}: is not a folder")
    endings = [each.ending for each in FORMATS.values() if each.name not in PICTURES]
    endings.insert(-1, ".png")
    endings.insert(2, ".tif")
    present = {_folded(path.relative_to(folder)): path for path in sorted(folder.rglob("*"))}
    results, owners = {}, dict[Path, Path]()
    for given in photos:
        photo = absolute(given)
        candidates = (
            present.get(_folded(photo.parent.relative_to(parent) / (base + ending)))
            for parent in reversed(photo.parents)
            for base in (photo.name, photo.stem)
            for ending in endings
        )
        found = next((each for each in candidates if each and absolute(each) != photo), None)
        if found is None:
            continue
        if absolute(owners.setdefault(found, given)) != photo:
            raise CrispdepthError(
                f"{found}: could belong to {owners[found]} or to {given}; "
                "mirror their folders and whole names"
            )
        results[given] = found
    return results


def no_result(photo: Path, folder: Path) -> CrispdepthError:
    return CrispdepthError(
        f"{folder}: has no depth for {photo.name}, "
        f"such as {photo.stem}.npy or {photo.stem}_depth.png"
    )
