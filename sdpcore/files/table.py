"""Cells of text, from a CSV file or a data frame, and where each came from."""

import csv
import io
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from sdpcore.errors import RequestError, invalid
from sdpcore.files.text import read_text

# In this order, since a file that semicolons divide may have commas in every number.
DELIMITERS = "\t;,| "
MOST_TITLE_LINES = 100
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average|median):?", re.IGNORECASE)
_NOTE = re.compile(r"#|[^\W\d][^:]*:\s")


class Line(NamedTuple):
    number: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """Until `under` has found the header, `lines` holds it, and any title above it."""

    field: str
    source: str
    lines: list[Line]
    delimiter: str | None = None
    """None for a data frame, whose first line is always its header."""
    header: tuple[str, ...] = ()

    def error(self, message: str, line: Line | None = None) -> RequestError:
        where = "" if line is None else f", {'line' if self.delimiter else 'row'} {line.number}"
        return invalid(self.field, f"{self.source}{where}: {message}")

    def column(self, index: int) -> list[str]:
        return [line.cells[index] for line in self.lines]

    def top(self) -> list[Line]:
        """The lines that could be the header."""
        return self.lines[: MOST_TITLE_LINES if self.delimiter else 1]

    def best(self, score: Callable[[list[str]], int]) -> Line | None:
        """The first of the top lines that looks most like the header, if any does at all."""
        line = max(self.top(), key=lambda line: score(line.cells))
        return line if score(line.cells) else None

    def likely_header(self) -> Line:
        """Where no heading is known: the first line that is about as full as any near it."""
        filled = [(line, sum(map(bool, line.cells))) for line in self.top()]
        most = max(count for _, count in filled)
        return next(line for line, count in filled if count >= max(most - 1, min(most, 2)))

    def under(self, heading: Line) -> "Table":
        """The rectangle below this header, without notes, repeated headers and empty margins."""
        header = heading.cells
        lines = [line for line in self.lines if line.number > heading.number]
        if self.delimiter:
            lines = [line for line in lines if line.cells != header and not _is_note(line, len(header))]
        if not lines:
            raise self.error("has a header but no rows")
        if all(len(line.cells) == len(header) + 1 for line in lines) and any(
            line.cells[-1] for line in lines
        ):
            header = ["", *header]  # R writes no heading over its row names
        width = len(_trimmed(header))
        for line in lines:
            if len(line.cells) < width or any(line.cells[width:]):
                raise self.error(
                    f"has {len(line.cells)} cells under {width} headings; give one cell for each, "
                    f"in quotes if it holds a {self.delimiter!r}",
                    line,
                )
            if _SUMMARY.fullmatch(first := next(filter(None, line.cells), "")):
                raise self.error(f"{first!r} looks like a summary of other lines; drop it", line)
        used = [index for index in range(width) if header[index] or any(line.cells[index] for line in lines)]
        lines = [Line(number, [cells[index] for index in used]) for number, cells in lines]
        return replace(self, lines=lines, header=tuple(header[index] for index in used))

    def numbered(self) -> "Table":
        """A table that has no header, with its columns' numbers for headings."""
        return self.under(
            Line(-1, [f"column {index + 1}" for index in range(len(_trimmed(self.lines[0].cells)))])
        )


def read_table(path: Path, field: str) -> Table:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise invalid(field, f"{path.name} is a workbook; save its sheet as CSV")
    return parse_table(read_text(path, field), path.name, field)


def parse_table(text: str, source: str, field: str) -> Table:
    try:
        delimiter = next((mark for mark in DELIMITERS if _divides(mark, text)), ",")
        lines = _lines(text, delimiter)
    except csv.Error as error:
        raise invalid(field, f"{source} is not CSV: {error}; look for an unclosed quote") from None
    if not lines:
        raise invalid(field, f"{source} is empty")
    return Table(field, source, lines, delimiter)


def from_frame(frame: Any, field: str) -> Table:
    """An index that says more than the row's position becomes the leading columns."""
    index = frame.index
    plain = type(index).__name__ == "RangeIndex" and index.name is None and index.start == 0
    parts = [frame] if plain else [index.to_frame(), frame]
    names = [*([] if plain else index.names), *frame.columns.get_level_values(-1)]
    blocks = [part.astype(object).where(part.notna(), "").to_numpy().tolist() for part in parts]
    lines = [
        Line(number, [str(cell).strip() for cells in row for cell in cells])
        for number, row in enumerate(zip(*blocks, strict=True))
    ]
    header = ["" if name is None else re.sub(r"^Unnamed: \d+$", "", str(name).strip()) for name in names]
    return Table(field, "the data frame", [Line(-1, header), *lines])


def _lines(text: str, delimiter: str) -> list[Line]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    lines = (Line(reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return [line for line in lines if any(line.cells)]


def _divides(delimiter: str, text: str) -> bool:
    if delimiter not in text:
        return False
    lines = _lines(text, delimiter)
    divided = [len(line.cells) > 1 for line in lines if not _NOTE.match(line.cells[0])]
    return 2 * sum(divided) > len(divided)


def _is_note(line: Line, width: int) -> bool:
    """A comment or a source line: words alone on a line, where a row would have a cell for each column."""
    first, *rest = _trimmed(line.cells)
    if len(line.cells) < width:
        return first.startswith("#") or (first[:1].isalpha() and " " in first and not rest)
    return not rest and bool(_NOTE.match(first)) and first != "#N/A"


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]
