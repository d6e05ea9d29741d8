"""Numbers as they are written in tables: with a decimal point or comma, grouped, or missing."""

import re
from collections.abc import Sequence

from sdpcore.files.table import Line, Table

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "."})
# What instruments write for a gap. Among values that come nowhere near, it is not taken as a measurement.
GAP_CODES = frozenset({-999.0, -999.9, -999.99, -9999.0, -99999.0})

_PLAIN = str.maketrans({"\N{MINUS SIGN}": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"})
_WRITTEN_WITH = {
    mark: re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_number(cell: str) -> bool:
    return bool(_marks(cell))


def numbers(table: Table, columns: Sequence[int], *, gaps: bool = False) -> list[list[float | None]]:
    """These columns, line by line. With `gaps`, a missing cell is None; without, an error."""
    mark = _decimal_mark(table, columns, gaps)
    as_python = str.maketrans({".": None, ",": None, " ": None, "'": None} | {mark: "."})
    rows = [
        [
            None if is_missing(cells[index]) else float(cells[index].translate(_PLAIN).translate(as_python))
            for index in columns
        ]
        for _, cells in table.lines
    ]
    if gaps:
        _refuse_gap_codes(table, rows)
    return rows


def _marks(cell: str) -> str:
    """The decimal marks under which the cell is a number."""
    cell = cell.translate(_PLAIN)
    return "".join(mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(cell))


def _decimal_mark(table: Table, columns: Sequence[int], gaps: bool) -> str:
    """The one mark that reads every cell. 1,234 alone could be either, and 1,23 settles it."""
    usual, other = ",." if table.delimiter == ";" else ".,"
    settled: dict[str, str] = {}
    doubtful: tuple[str, Line] | None = None
    for line in table.lines:
        for index in columns:
            cell = line.cells[index]
            if gaps and is_missing(cell):
                continue
            marks = _marks(cell)
            if not marks:
                remedy = "write a number, or leave it empty if it is missing" if gaps else "write a number"
                raise table.error(f"{cell!r:.40} under {table.header[index]!r:.40}: {remedy}", line)
            if len(marks) == 1:
                settled.setdefault(marks, cell)
            elif other in cell:
                doubtful = doubtful or (cell, line)
            if len(settled) > 1:
                raise table.error(
                    f"{settled['.']} has a decimal point and {settled[',']} a decimal comma; use one", line
                )
    if doubtful and not settled:
        raise table.error(
            f"in {doubtful[0]}, {other!r} could mark decimals or thousands; "
            f"write decimals with {usual!r} and thousands with nothing",
            doubtful[1],
        )
    return next(iter(settled), usual)


def _refuse_gap_codes(table: Table, rows: list[list[float | None]]) -> None:
    least = min((value for row in rows for value in row if value and value not in GAP_CODES), default=0)
    for line, row in zip(table.lines, rows, strict=True):
        for code in GAP_CODES.intersection(row):
            if least > code / 5:
                raise table.error(f"{code:g} looks like a code for a missing value; write NA instead", line)
