"""Estimates and their intervals: as curves against one key of `at`, or side by side."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from sdpcore.arrays import Array
from sdpcore.result import Estimate, Result
from sdpcore.views.canvas import COLOURS, GREY, MARKERS, literal, panels, spread
from sdpcore.views.summary import grouped
from sdpcore.views.words import confidence, setting

DASHES = ("-", "--", ":", "-.")
MOST_CURVES, MOST_IN_LEGEND, MOST_MARKERS, MOST_TICKS = 40, 7, 25, 12
# A bound may fall hundreds of orders below what it bounds. The axis follows it only this far.
DEPTH = 1e-4


def named(result: Result, *names: str) -> list[Estimate]:
    """The rows of these names, in this order."""
    return [row for name in names for row in result.estimates if row.name == name]


def words(name: str) -> str:
    return name.replace("_", " ")


def short(key: str) -> str:
    """A swept path without the steps that go without saying."""
    return literal(key.removeprefix("process.").replace("kernel.", ""))


def settings(at: dict[str, Any], keys: Iterable[str]) -> str:
    """Such as `alpha = 2, level = 10`."""
    return ", ".join(f"{short(key)} = {literal(setting(at[key]), 24)}" for key in keys)


def titled(title: str, rows: Sequence[Estimate]) -> str:
    """The title, over the settings that all of the rows share."""
    differing = varying(rows)
    shared = settings(rows[0].at, [key for key in rows[0].at if key not in differing])
    return "\n".join(filter(None, [title, shared]))


def varying(rows: Sequence[Estimate], but: str = "") -> list[str]:
    """The keys that tell rows of one name apart."""
    keys = dict.fromkeys(key for row in rows for key in row.at if key != but)
    return [key for key in keys if len({repr(row.at[key]) for row in rows if key in row.at}) > 1]


class Abscissa:
    """The horizontal axis, along one key: linear, logarithmic, or a place for each value."""

    def __init__(self, axes: Axes, rows: Sequence[Estimate], key: str, *, log: bool = False) -> None:
        self.key = key
        values = list({repr(row.at[key]): row.at[key] for row in rows}.values())
        self.numeric = all(map(is_numeric, values)) and len(values) > 1
        self._places = {repr(value): value if self.numeric else place for place, value in enumerate(values)}
        axes.set_xlabel(short(key))
        if not self.numeric:
            shown = spread(values, MOST_TICKS)
            labels = [literal(setting(value), 20) for value in shown]
            slant: Any = {"rotation": 30, "ha": "right"} if sum(map(len, labels)) > 40 else {}
            axes.set_xticks([self._places[repr(value)] for value in shown], labels, **slant)
            axes.set_xlim(-0.5, len(values) - 0.5)
        elif log or _is_geometric(values):
            axes.set_xscale("log")
            plain_log_ticks(axes.xaxis, min(values), max(values))
        elif all(isinstance(value, int) for value in values):
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))

    def along(self, rows: Sequence[Estimate]) -> tuple[Array, Array, Array, Array]:
        """Places, values and the intervals' two ends, from left to right."""
        points = sorted((self._places[repr(row.at[self.key])], row.value, *row.ci) for row in rows)
        places, values, low, high = np.array(points, float).T
        return places, values, low, high


def curves(axes: Axes, rows: Sequence[Estimate], key: str, *, log: str = "", ylabel: str = "") -> None:
    """A curve for each name and each setting of the other keys, in the band of its intervals.

    Colours tell settings apart, and dashes names. `log` lists the axes that are logarithmic, from "xy".
    """
    abscissa = Abscissa(axes, rows, key, log="x" in log)
    names, others = list(grouped(rows, lambda row: row.name)), varying(rows, key)
    labelled = grouped(rows, lambda row: settings(row.at, [other for other in others if other in row.at]))
    labels = spread(list(labelled), MOST_CURVES)
    looks = styles(len(labels) if others else len(names))
    for index, label in enumerate(labels):
        for name, series in grouped(labelled[label], lambda row: row.name).items():
            rank = names.index(name)
            look = looks[index if others else rank] | {"linestyle": DASHES[rank % len(DASHES)]}
            _curve(axes, abscissa, series, look | ({"markerfacecolor": "white"} if rank else {}), "y" in log)
    entries = spread(list(zip(labels, looks, strict=True)), MOST_IN_LEGEND) if others else []
    for rank, name in enumerate(names if len(names) > 1 else ()):
        look = {"color": GREY} if others else looks[rank]
        hollow = {"markerfacecolor": "white"} if rank else {}
        entries.append((words(name), look | hollow | {"linestyle": DASHES[rank % len(DASHES)]}))
    legend(axes, entries)
    axes.set_ylabel(ylabel or words(names[0]))
    if "y" in log:
        log_ordinate(axes, rows)


def intervals(axes: Axes, rows: Sequence[Estimate], xlabel: str = "") -> None:
    """Each row's value and interval, one under the other."""
    rows = spread(rows, MOST_TICKS)
    for place, row in enumerate(rows):
        axes.plot(row.ci, [place, place], "|-", color=COLOURS[0], markersize=8)
        if row.std_error is not None:
            axes.plot(row.value, place, "o", color=COLOURS[0], clip_on=False)
    labels = ["\n".join(filter(None, [words(row.name), settings(row.at, row.at)])) for row in rows]
    axes.set_yticks(range(len(rows)), labels)
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=xlabel)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", color="0.92")


def swept_key(result: Result) -> str:
    """What to draw a sweep against: the field with the most values, numbers first."""
    sweep = result.request["sweep"]
    return max(
        sweep, key=lambda key: (len(sweep[key]) > 1, all(map(is_numeric, sweep[key])), len(sweep[key]))
    )


def sweep_panels(figure: Figure, result: Result, names: Sequence[str], *, log: Iterable[str] = ()) -> None:
    """A panel for each of these rows, or for whichever the result has. Those in `log` get a log axis."""
    present = list(grouped(result.estimates, lambda row: row.name))
    shown = [name for name in names if name in present] or present[:6]
    for axes, name in zip(panels(figure, len(shown)), shown, strict=True):
        curves(axes, named(result, name), swept_key(result), log="y" if name in log else "")
        axes.set_title(titled("", named(result, name)))


def with_intervals(result: Result, quantity: str) -> str:
    return f"{quantity}, with {confidence(result)} intervals"


def styles(count: int) -> list[dict[str, Any]]:
    """Distinct colours and markers for a few curves, and a scale from dark to light for many."""
    if count <= len(COLOURS):
        return [{"color": COLOURS[index], "marker": MARKERS[index]} for index in range(count)]
    return [{"color": colormaps["viridis"](shade), "marker": "."} for shade in np.linspace(0, 0.9, count)]


def legend(axes: Axes, entries: Sequence[tuple[str, dict[str, Any]]]) -> None:
    """Add these labels and looks to the panel's legend."""
    for label, look in entries:
        axes.add_line(Line2D([], [], label=label, **look))
    if axes.get_legend_handles_labels()[0]:
        axes.legend(handlelength=2.4, labelspacing=0.3).set_in_layout(False)


def log_ordinate(axes: Axes, rows: Sequence[Estimate]) -> None:
    """A log axis that shows the rows of the first name in full. All zeros stay on a linear one."""
    values = [row.value for row in rows if row.value > 0]
    if not values:
        return
    first = [row.value for row in rows if row.name == rows[0].name and row.value > 0] or values
    low = max(min(values), DEPTH * min(first), 1e-30 * max(values), 1e-300)
    ends = [end for row in rows if row.value >= low for end in row.ci if end > 0] or [low]
    low, high = max(min(low, *ends), low / 10), max(low, *ends)
    margin = max((high / low) ** 0.05, 1.1)
    axes.set_ylim(low / margin, high * margin)
    axes.set_yscale("log")
    plain_log_ticks(axes.yaxis, low, high)


def plain_log_ticks(axis: Any, low: float, high: float) -> None:
    """Ticks such as 0.2, 0.5, 1, where a log axis spans few powers of ten."""
    if 1e-4 <= low <= high <= 1e5 and high < 1e4 * low:
        steps = (1, 2, 5) if high < 60 * low else (1, 3) if high < 500 * low else (1,)
        axis.set_major_locator(LogLocator(subs=steps) if high > 5 * low else MaxNLocator(5, steps=[1, 2, 5]))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())


def is_numeric(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_geometric(values: list[float]) -> bool:
    """Whether the values are spread more evenly on a log axis."""
    ordered = np.sort(np.array(values, float))
    if ordered[0] <= 0 or ordered[-1] < 8 * ordered[0]:
        return False
    linear, logarithmic = np.diff(ordered), np.diff(np.log(ordered))
    return bool(logarithmic.max() / logarithmic.sum() < linear.max() / linear.sum())


def _curve(axes: Axes, abscissa: Abscissa, rows: list[Estimate], look: dict[str, Any], log: bool) -> None:
    places, values, low, high = abscissa.along(rows)
    if abscissa.numeric and len(rows) > 1:
        # On a log axis an interval from 0 has no lower end, and would drag the band down on both sides.
        bounded = (low > 0) | (not log)
        axes.fill_between(places, low, high, bounded, color=look["color"], alpha=0.2, linewidth=0)
        if not bounded.all():
            axes.vlines(places, low, high, color=look["color"], alpha=0.4)
        axes.plot(places, values, markevery=1 + len(rows) // MOST_MARKERS, **look)
    else:
        axes.vlines(places, low, high, color=look["color"])
        dots: dict[str, Any] = look | {"linestyle": "none", "markersize": 5}
        axes.plot(places, values, **dots)
