"""CSV files as people save them: with a title row, empty rows, semicolons or decimal commas."""

import csv
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from crispdepth.errors import CrispdepthError, first_line
from crispdepth.io.atomic import atomic

DELIMITERS = ",;\t"
_MAX_BYTES = 1 << 30
_FORMULA = tuple("=+-@\t\r")


def read_lines(path: Path) -> list[str]:
    """Of a UTF-8 file of at most 1 GiB."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise CrispdepthError(f"{path}: is over the limit of 1 GiB for a table")
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    except OSError as error:
        raise CrispdepthError(f"{path}: cannot be read: {first_line(error)}") from error
    if "\0" in text:
        raise CrispdepthError(f"{path}: is not UTF-8 text; save it as CSV UTF-8")
    return text.split("\n")


def split_rows(lines: list[str], delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """The number and the cells of each row that is not empty."""
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise CrispdepthError(f"{path}: is not a CSV file: {error}") from error


def thousands_marks(lines: list[str], delimiter: str) -> str:
    """The marks that may group digits in this file, so that 1,200 or 1.200 could be either."""
    if delimiter == ",":
        return ","
    if any(re.search(r"\d,\d", line) for line in lines):
        return ",."
    has_points = any(re.search(r"\d\.(\d\d?|\d{4,})\b", line) for line in lines)
    return ",." if delimiter == ";" and not has_points else ","


def parse_number(name: str, text: str, marks: str) -> float:
    """With a decimal point or comma. One that any of `marks` could group by thousands is
    refused."""
    if parts := re.fullmatch(rf"([1-9]\d{{0,2}})[{marks}](\d{{3}})", text):
        whole, rest = parts.groups()
        raise CrispdepthError(
            f"{name} {text!r} is ambiguous; write {whole}{rest} or {whole}.{rest}0"
        )
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        raise CrispdepthError(f"{name} is a number, not {text!r}") from None


@contextmanager
def table_writer(
    path: Path,
    header: Sequence[str],
    through: Callable[[Path], AbstractContextManager[Path]] = atomic,
) -> Iterator[Callable[[Mapping[str, object]], object]]:
    """Yield a function that writes a row. `Path` cells become relative to the table."""
    with (
        through(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer, folder = csv.writer(file), path.parent.resolve()
        writer.writerow(_cell(name, folder) for name in header)
        yield lambda row: writer.writerow(_cell(row.get(name, ""), folder) for name in header)


def inert_path(text: str) -> str:
    """The same file, named so that no spreadsheet runs it as a formula."""
    return f"./{text}" if text.startswith(_FORMULA) else text


def _cell(value: object, folder: Path) -> object:
    if isinstance(value, Path):
        place = value.parent.resolve() / value.name if ".." in value.parts else value
        with suppress(ValueError):  # on Windows, no relative path leads to another drive
            return inert_path(Path(os.path.relpath(place, folder)).as_posix())
        return Path(os.path.abspath(place)).as_posix()
    if isinstance(value, str) and value.startswith(_FORMULA):
        return value if re.fullmatch(r"[+-][\d.,]+([eE][+-]?\d+)?", value) else f"'{value}"
    return value
