"""Turning the tables in a request into its plain fields. Nothing here opens a file."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from sdpcore.arrays import Json
from sdpcore.errors import Problem, RequestError, invalid
from sdpcore.files.names import Names, columns_of, role
from sdpcore.files.numbers import numbers
from sdpcore.files.replicate_tables import (
    Replicates,
    headed_replicates,
    read_in_order,
    read_long,
    read_wide,
)
from sdpcore.files.site_tables import by_site, column_named, headed_sites, read_sites, site_column
from sdpcore.files.table import Table, from_frame
from sdpcore.models.sites import Sites
from sdpcore.models.sweep import problems


def resolve(fields: Json) -> Json:
    """The request with lists in place of its data frames, series and tables, matched to the sites by name."""
    fields = dict(fields)
    observations = _as_table(fields.get("observations"), "observations")
    places = _Places(fields.get("sites"), "sites", observations)
    if "sites" in fields:
        fields["sites"] = places.fields
    if observations:
        fields["observations"] = places.replicates(observations, fields.get("covariates")).values
    if fields.get("covariates") is not None:
        fields["covariates"] = places.covariates(fields["covariates"], "covariates")
    if fields.get("predict_at") is not None:
        fields["predict_at"] = _new_sites(fields["predict_at"], fields.get("covariates"))
    for side in ("process", "first", "second"):
        if isinstance(process := fields.get(side), Mapping) and "mean" in process:
            fields[side] = {**process, "mean": places.values(process["mean"], f"{side}.mean")}
    return fields


def _new_sites(given: Any, covariates: Any) -> Any:
    places = _Places(given, "predict_at")
    own = given.get("covariates") if isinstance(given, Mapping) else None
    if places.table and isinstance(covariates, Mapping) and covariates:
        own = list(covariates)
    if own is None:
        return places.fields
    return {**places.fields, "covariates": places.covariates(own, "predict_at.covariates")}


class _Places:
    """A request's sites, and reading other tables against them."""

    def __init__(self, given: Any, field: str, observations: Table | None = None) -> None:
        self.field = field
        self._index = given.index if hasattr(given, "iloc") else None
        table = _as_table(given, field)
        self.table = table and headed_sites(table)
        if self.table:
            given = read_sites(self.table, observations)
        elif isinstance(given, Mapping):
            given = {key: _coordinates(key, value, field) for key, value in given.items()}
        self.fields = given
        self._labels: list[str] | None = None
        self._in_long_table: dict[str, Any] = {}

    def replicates(self, table: Table, covariates: Any) -> Replicates:
        """The observations. Covariates that are listed by name may be further columns of a long table."""
        found, long = self._replicates(table, _listed(covariates))
        self._labels = found.labels
        for name in _listed(covariates):
            if long and column_named(long, name) is not None:
                self._in_long_table[name] = read_long(long, self._names(table), covariates, name).values
        return found

    def covariates(self, given: Any, field: str) -> Any:
        if table := _as_table(self._in_line(given), field):
            return by_site(table.under(table.likely_header()), self._names(table))
        if isinstance(given, Mapping):
            return {name: self.values(value, f"{field}.{name}") for name, value in given.items()}
        return {name: self._column(name, field) for name in _listed(given)} or given

    def values(self, given: Any, field: str) -> Any:
        """One value a site, or replicates x sites in the order of the observations."""
        table = _as_table(self._in_line(given) if getattr(given, "ndim", 0) == 1 else given, field)
        if table is None:
            return given
        names, header = self._names(table), table.likely_header()
        if len(header.cells) <= 2 and names.count(header.cells) < len(names):
            headed = table.under(header)
            if len(headed.lines) == len(names) or site_column(headed, names) is not None:
                columns = list(by_site(headed, names).values())
                if len(columns) == 1:
                    return columns[0]
        (values, labels), _ = self._replicates(table, [])
        if len(values) == 1 or labels is None or self._labels is None or labels == self._labels:
            return values[0] if len(values) == 1 else values
        known = Names(labels)
        if (label := known.repeated()) is not None:
            raise table.error(f"has two rows for {label!r:.40}; keep one")
        rows = []
        for label in self._labels:
            if (index := known.find(label)) is None:
                raise table.error(f"has no row for the replicate {label!r:.40} of the observations")
            rows.append(values[index])
        return rows

    def _in_line(self, given: Any) -> Any:
        """Without the row numbers that sorting or filtering left in its index, which are no sites' names."""
        if not hasattr(given, "iloc") or given.index.name is not None or given.index.dtype.kind != "i":
            return given
        if self._index is not None and given.index.is_unique and set(given.index) == set(self._index):
            return given.loc[self._index].reset_index(drop=True)
        return given if self._sites.names else given.reset_index(drop=True)

    def _column(self, name: str, field: str) -> Any:
        if self.table and (index := column_named(self.table, name)) is not None:
            return [value for [value] in numbers(self.table, [index])]
        if name not in self._in_long_table:
            raise invalid(field, f"no table of {self.field} has a column {name!r:.40}; add one")
        return self._in_long_table[name]

    def _replicates(self, table: Table, beside: list[str]) -> tuple[Replicates, Table | None]:
        """What a table holds and, if it is long, the table under its header."""
        names = self._names(table)
        if not self._sites.names:
            long = any(columns_of(line.cells, "site") for line in table.top())
            if not long and names.count(table.likely_header().cells) < len(names):
                return read_in_order(table, len(names)), None
        headed, wide = headed_replicates(table, names)
        return (read_wide(headed, names), None) if wide else (read_long(headed, names, beside), headed)

    def _names(self, table: Table) -> Names:
        """Sites without names go by number: from 0 if the table has a site 0, or else from 1."""
        if self._sites.names:
            names = Names(self._sites.names)
            if (name := names.repeated()) is not None:
                raise invalid(self.field, f"two sites are named {name!r:.40}; give each a name of its own")
            return names
        header = table.likely_header().cells
        listed = [index for index, heading in enumerate(header) if not heading or role(heading) == "site"]
        cells = [cells[index] for _, cells in table.lines for index in listed if index < len(cells)]
        wide = sum(map(str.isdecimal, header)) >= self._sites.size
        first = 0 if "0" in (header if wide else cells) else 1
        return Names([str(first + index) for index in range(self._sites.size)])

    @cached_property
    def _sites(self) -> Sites:
        given = self.fields
        if isinstance(given, Mapping):
            given = {key: value for key, value in given.items() if key != "covariates"}
        try:
            return Sites.model_validate(given)
        except ValidationError as error:
            raise RequestError(
                Problem(f"{self.field}.{path}".rstrip("."), message) for path, message in problems(error)
            ) from None


def _as_table(value: Any, field: str) -> Table | None:
    if isinstance(value, Table):
        return value
    if hasattr(value, "iloc"):
        return from_frame(value.to_frame("value") if value.ndim == 1 else value, field)
    return None


def _coordinates(key: str, value: Any, field: str) -> Any:
    """A data frame given as `points` or `lonlat`. Longitude and latitude still go by name."""
    if key not in ("points", "lonlat") or not hasattr(value, "columns"):
        return value
    if key == "lonlat" and columns_of(list(map(str, value.columns)), "lon", "lat"):
        return read_sites(headed_sites(from_frame(value, f"{field}.lonlat")))["lonlat"]
    return value.to_numpy()


def _listed(covariates: Any) -> list[str]:
    by_name = isinstance(covariates, list | tuple) and all(isinstance(name, str) for name in covariates)
    return list(covariates) if by_name else []
