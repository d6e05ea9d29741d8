"""Tables with one site a row: where the sites are, and what is known of each."""

from collections.abc import Sequence

from sdpcore.arrays import Json
from sdpcore.errors import nearest
from sdpcore.files.names import Names, columns_of, role
from sdpcore.files.numbers import is_number, numbers
from sdpcore.files.table import Table

COORDINATES = ("lon", "lat", "x", "y", "z")


def headed_sites(table: Table) -> Table:
    """The table under the header that names its coordinates. Bare numbers are x, y and z."""
    heading = table.best(lambda cells: len(columns_of(cells, *COORDINATES)))
    if heading:
        return table.under(heading)
    first = table.lines[0].cells
    if len(first) <= 3 and all(map(is_number, first)):
        counts = first == [str(index) for index in range(len(first))]
        if table.delimiter and counts:
            raise table.error("could be a header or a site; head the columns x, y and z", table.lines[0])
        if table.delimiter or counts:
            number = 0 if table.delimiter else -1
            return table.under(table.lines[0]._replace(number=number, cells=list("xyz"[: len(first)])))
    raise table.error(
        f"no column is known as a coordinate among {', '.join(first)!r:.100}; "
        "head them lon and lat, or x (and y and z)"
    )


def read_sites(table: Table, observations: Table | None = None) -> Json:
    """The `sites` of a request, from a table under its header."""
    found = {name: columns_of(table.header, name) for name in COORDINATES}
    for name, columns in found.items():
        if len(columns) > 1:
            headings = " and ".join(repr(table.header[index]) for index in columns)
            raise table.error(f"{headings} could each be {name}; keep one")
    on_earth = found["lon"] or found["lat"]
    if on_earth and found["x"] and found["y"]:
        raise table.error("has both longitude and latitude and x and y; keep the pair to measure distance in")
    axes = ("lon", "lat") if on_earth else "xyz"[: 3 if found["z"] else 2 if found["y"] else 1]
    for name in axes:
        if not found[name]:
            raise table.error(f"has no column {name}; head the coordinates {' and '.join(axes)}")
    sites: Json = {"lonlat" if on_earth else "points": numbers(table, [found[name][0] for name in axes])}
    column = _name_column(table, observations)
    return sites if column is None else sites | {"names": table.column(column)}


def column_named(table: Table, name: str) -> int | None:
    return Names(table.header).find(name)


def site_column(table: Table, names: Names) -> int | None:
    """The column that names sites, by its heading or else by holding little but their names."""
    headed = columns_of(table.header, "site")
    others = [
        index
        for index, heading in enumerate(table.header)
        if role(heading) is None and names.count(table.column(index)) > len(set(table.column(index))) / 2
        if index == 0 or not all(map(is_number, table.column(index)))
        if heading or names.count(table.column(index)) == len(names)
    ]
    return max(headed + others, key=lambda index: names.count(table.column(index)), default=None)


def site_indices(table: Table, column: int, names: Names) -> list[int]:
    """The site that each line is about."""
    indices = []
    for line in table.lines:
        name = line.cells[column]
        if not name:
            raise table.error("names no site; give one, or drop the line", line)
        if (index := names.find(name)) is None:
            hint = nearest(name, names.names[:10_000])
            raise table.error(f"no site is named {name!r:.40}; did you mean {hint!r:.40}?", line)
        indices.append(index)
    return indices


def by_site(table: Table, names: Names) -> Json:
    """Each column of numbers in the sites' order: by name, or by position if the table names no sites."""
    column = site_column(table, names)
    order: Sequence[int] = range(len(table.lines))
    if column is None and not table.header[0] and not all(map(is_number, table.column(0))):
        column = 0
    if column is not None:
        order = site_indices(table, column, names)
    if sorted(order) != list(range(len(names))):
        absent = [names.names[index] for index in sorted(set(range(len(names))) - set(order))]
        cause = f"no row for {absent[0]!r:.40}" if absent and column is not None else f"{len(order)} rows"
        raise table.error(f"has {cause}; give one row for each of {len(names)} sites")
    kept = [index for index, heading in enumerate(table.header) if heading and index != column]
    rows = [row for _, row in sorted(zip(order, numbers(table, kept), strict=True))]
    return {table.header[index]: [row[place] for row in rows] for place, index in enumerate(kept)}


def _name_column(table: Table, observations: Table | None) -> int | None:
    """Of the columns that could name the sites, the one that the observations go by."""
    headed = columns_of(table.header, "site")
    free = [index for index, heading in enumerate(table.header) if role(heading) is None]
    distinct = [index for index in free if len(set(table.column(index))) == len(table.lines)]
    worded = [index for index in distinct if not all(map(is_number, table.column(index)))]
    if observations is not None:
        uses = {index: _uses(Names(table.column(index)), observations) for index in headed + distinct}
        if uses and 2 * max(uses.values()) > len(table.lines):
            return max(uses, key=uses.__getitem__)
    return next(iter(headed + worded), None)


def _uses(names: Names, observations: Table) -> int:
    """How many of these names are in the header of a wide table, or the site column of a long one."""
    counts = [names.count(line.cells) for line in observations.top()]
    for line in observations.top()[:10]:
        for index in columns_of(line.cells, "site"):
            counts.append(names.count(cells[index] for _, cells in observations.lines if index < len(cells)))
    return max(counts)
