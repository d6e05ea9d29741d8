"""Tables of replicates x sites: wide, with one site a column, or long, with one measurement a row."""

import re
from collections.abc import Collection
from typing import NamedTuple

from sdpcore.errors import nearest
from sdpcore.files.names import Names, columns_of, role
from sdpcore.files.numbers import is_missing, is_number, numbers
from sdpcore.files.site_tables import COORDINATES, column_named, site_column, site_indices
from sdpcore.files.table import Line, Table

_SORTABLE = re.compile(r"\D*\d+(\.0)?|\d{4}([-/ ]\d\d?)+([T ][\d:.+Z]+)?")


class Replicates(NamedTuple):
    values: list[list[float | None]]
    labels: list[str] | None


def headed_replicates(table: Table, names: Names) -> tuple[Table, bool]:
    """The table under its header, and whether it is wide."""
    # A line of numbers can hold a few names by chance, so a known heading counts for more than a name.
    heading = table.best(
        lambda cells: (
            (len(cells) > 1 or len(names) == 1)
            * (names.count(cells) + 3 * len(columns_of(cells, "site", "replicate", "value")))
        )
    )
    likely = table.likely_header()
    if heading is None or (heading.number > likely.number and 0 < names.count(heading.cells) < len(names)):
        heading = likely
    headed = table.under(heading)
    return headed, 2 * names.count(headed.header) > len(names) or site_column(headed, names) is None


def read_wide(table: Table, names: Names) -> Replicates:
    columns: dict[int, int] = {}
    strangers = []
    for index, heading in enumerate(table.header):
        site = names.find(heading)
        if site is None:
            strangers.append(index)
        elif columns.setdefault(site, index) != index:
            raise table.error(f"has two columns for the site {heading!r:.40}; keep one")
    labels = [index for index in strangers if role(table.header[index]) == "replicate"]
    unknown = [table.header[index] for index in strangers if index not in labels and table.header[index]]
    if len(columns) < len(names):
        absent = next(name for site, name in enumerate(names.names) if site not in columns)
        hint = f"is it {nearest(absent, unknown)!r:.40}? Otherwise " if unknown else ""
        raise table.error(f"has no column for the site {absent!r:.40}; {hint}add one, or drop the site")
    leading = next(index for index, heading in enumerate(table.header) if heading)
    for index in strangers:
        if index > leading and index not in labels and _is_numeric(table, index):
            raise table.error(
                f"the column {table.header[index]!r:.40} names no site; drop it, or add the site"
            )
    return _replicates(
        table,
        [columns[site] for site in range(len(names))],
        labels or [index for index in strangers if index <= leading][-1:],
    )


def read_in_order(table: Table, count: int) -> Replicates:
    """A wide table for sites that have no names: its columns are the sites, in order."""
    first = table.likely_header()
    if table.delimiter and all(is_number(cell) or is_missing(cell) for cell in table.lines[0].cells):
        first = table.lines[0]
        if all(map(str.isdecimal, first.cells)) and len(set(first.cells)) == len(first.cells):
            raise table.error("could be a header or a replicate; name the sites, or add a header", first)
        table = table.numbered()
    else:
        table = table.under(first)
    width = len(table.header)
    labelled = not table.header[0] or role(table.header[0]) == "replicate" or width == count + 1
    if width - labelled != count:
        raise table.error(
            f"has {width - labelled} columns of values for {count} sites; give one a site, or name the sites"
        )
    return _replicates(table, list(range(labelled, width)), [0] if labelled else [])


def read_long(table: Table, names: Names, beside: Collection[str] = (), wanted: str = "") -> Replicates:
    """The measurements or, if given, the `wanted` one of the covariates that stand `beside` them."""
    site = site_column(table, names)
    assert site is not None
    sites = site_indices(table, site, names)
    labels, value = _long_columns(table, {site, *(column_named(table, name) for name in beside)}, sites)
    column = column_named(table, wanted) if wanted else value
    assert column is not None
    rows: dict[str, dict[int, float | None]] = {}
    for line, index, [number] in zip(table.lines, sites, numbers(table, [column], gaps=True), strict=True):
        label = _label(line, labels)
        if not label:
            raise table.error(f"has no {table.header[labels[0]]!r:.40}; give one on every line", line)
        if index in rows.setdefault(label, {}):
            raise table.error(f"is a second value for {line.cells[site]!r:.40} at {label!r:.40}", line)
        rows[label][index] = number
    # However the lines are sorted, and whichever are absent, numbered or dated replicates keep their order.
    order = sorted(rows, key=_naturally) if all(map(_SORTABLE.fullmatch, rows)) else list(rows)
    return Replicates([[rows[label].get(index) for index in range(len(names))] for label in order], order)


def _long_columns(table: Table, taken: set[int | None], sites: list[int]) -> tuple[list[int], int]:
    """The columns that label the replicates, and the one that holds the values."""
    free = [index for index, heading in enumerate(table.header) if heading and index not in taken]
    roles = {index: role(table.header[index]) for index in free}
    labels = [index for index in free if roles[index] == "replicate"]
    rest = [index for index in free if roles[index] not in ("replicate", "site")]
    values = [index for index in rest if roles[index] == "value"]
    if not labels and len(rest) == 2:
        labels = [
            index for index in rest if not _is_numeric(table, index) or (values and index not in values)
        ]
    numeric = [index for index in rest if index not in labels and _is_numeric(table, index)]
    values = values or [index for index in numeric if roles[index] not in COORDINATES] or numeric
    values = values or [index for index in rest if index not in labels]
    if labels and len(values) == 1:
        return labels, values[0]
    if not labels and len(set(sites)) == len(sites):
        raise table.error("has one site a row; transpose it, or use the columns site, replicate and value")
    what = "value" if labels else "replicate"
    raise table.error(f"cannot tell which of {', '.join(table.header):.100} is the {what}; head it {what!r}")


def _replicates(table: Table, columns: list[int], labels: list[int]) -> Replicates:
    values = numbers(table, columns, gaps=True)
    return Replicates(values, [_label(line, labels) for line in table.lines] if labels else None)


def _is_numeric(table: Table, column: int) -> bool:
    """Mostly numbers, so that one slip is reported as such."""
    cells = [cell for cell in table.column(column) if not is_missing(cell)]
    return 2 * sum(map(is_number, cells)) > len(cells)


def _label(line: Line, columns: list[int]) -> str:
    return " ".join(line.cells[index] for index in columns).strip().removesuffix(" 00:00:00")


def _naturally(label: str) -> list[int | str]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d{1,30})", label))]
