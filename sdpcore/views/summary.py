"""What a person reads of a result, as plain strings. The terminal and the notebook only lay it out."""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeVar

from sdpcore.result import Claim, Estimate, Result
from sdpcore.views.words import confidence, printable, rounded, setting, site_name

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
R = TypeVar("R", bound=Estimate | Claim)

# Of the rows of one name. Rows by site are for a map, and a few show what they look like.
MOST_ROWS, MOST_SITES = 200, 8
LONGEST_SETTING = 40


class Section(NamedTuple):
    """One table. Its first column is a name, shown once for a run of rows."""

    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """The items by key, in order of first appearance."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def heading(result: Result) -> list[str]:
    """What was run, and how far it got."""
    request = result.request
    title = ": ".join(printable(part) for part in (request["kind"], request.get("label")) if part)
    state = "converged" if result.converged else "not converged"
    if request["kind"] == "sample" and result.converged:
        state = "in the arrays (result.arrays, or the NPZ file)"
    samples = "1 sample" if result.samples == 1 else f"{result.samples:,} samples"
    return [title, f"{samples}, seed {request.get('seed')}, {state}"]


def sections(result: Result) -> list[Section]:
    """A table for each set of columns that the rows have: estimates first, then claims."""
    estimates = grouped(result.estimates, lambda row: (*row.at, row.credible is None, row.sd is None))
    claims = grouped(result.claims, lambda claim: tuple(claim.at))
    return [_section(result, "estimate", rows, _numbers) for rows in estimates.values()] + [
        _section(result, "claim", rows, _verdict) for rows in claims.values()
    ]


def _section(
    result: Result, what: str, rows: list[R], cells: Callable[[Result, R], dict[str, str]]
) -> Section:
    keys = list(rows[0].at)
    most = MOST_SITES if {"site", "new_site"} & set(keys) else MOST_ROWS
    lines, notes = [], []
    for name, named in grouped(rows, lambda row: row.name).items():
        for index, row in enumerate(named[:most]):
            settings = [_setting(result, key, row.at[key]) for key in keys]
            lines.append(["" if index else name, *settings, *cells(result, row).values()])
        notes += [f"{name}: {printable(note)}" for note in dict.fromkeys(map(_note, named[:most])) if note]
        if len(named) > most:
            notes.append(f"{name}: {len(named) - most:,} more rows are in the exports")
    return Section([what, *map(printable, keys), *cells(result, rows[0])], lines, notes)


def _setting(result: Result, key: str, value: object) -> str:
    text = setting(site_name(result, {key: value}) or value)
    return text if len(text) <= LONGEST_SETTING else text[: LONGEST_SETTING - 3] + "..."


def _numbers(result: Result, row: Estimate) -> dict[str, str]:
    value, level = rounded(row.value, row.half_width), confidence(result)
    if row.credible is None:
        spread = {} if row.sd is None else {"sd": f"{row.sd:.3g}"}
        return {"value": value, f"{level} interval": "exact" if row.exact else _span(row.ci)} | spread
    return {
        "mean": value,
        "± MC": f"{row.half_width:.2g}",
        f"{level} credible": _span(row.credible),
        "ESS": "" if row.ess is None else f"{row.ess:.0f}",
        "R-hat": "" if row.rhat is None else f"{row.rhat:.3f}",
    }


def _span(ends: tuple[float, float]) -> str:
    return " to ".join(rounded(end, (ends[1] - ends[0]) / 2) for end in ends)


def _verdict(_: Result, claim: Claim) -> dict[str, str]:
    return {"verdict": claim.verdict}


def _note(row: Estimate | Claim) -> str | None:
    return row.statement if isinstance(row, Claim) else row.method
