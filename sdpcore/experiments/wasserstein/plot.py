"""The bracket as a band, which holds the distance."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sdpcore.arrays import Json
from sdpcore.result import Estimate, Result
from sdpcore.views.canvas import COLOURS, GREY, panels, spread
from sdpcore.views.curves import (
    MOST_IN_LEGEND,
    Abscissa,
    intervals,
    legend,
    named,
    settings,
    sweep_panels,
    swept_key,
    varying,
    with_intervals,
    words,
)
from sdpcore.views.summary import grouped

BOUNDS = {"upper_bound": "v", "lower_bound": "^"}


def draw(figure: Figure, result: Result) -> None:
    rows = named(result, "upper_bound", "distance", "lower_bound", "norm_gap", "printed_bound")
    for axes in panels(figure, bool(rows)):
        intervals(axes, rows, with_intervals(result, "nested Wasserstein distance"))
        for row in named(result, "distance"):
            axes.axvspan(*row.ci, color=COLOURS[0], alpha=0.15, linewidth=0)
        axes.set_xlim(0, 1.05 * max(row.ci[1] for row in rows) or 1)


def draw_sweep(figure: Figure, result: Result) -> None:
    rows = named(result, "distance", *BOUNDS)
    if not rows:
        sweep_panels(figure, result, [])
        return
    [axes], key = panels(figure, 1), swept_key(result)
    abscissa, others = Abscissa(axes, rows, key), varying(rows, key)
    brackets = spread(list(grouped(rows, lambda row: settings(row.at, others)).items()), MOST_IN_LEGEND)
    for (label, bracket), colour in zip(brackets, COLOURS, strict=False):
        _bracket(axes, abscissa, bracket, colour)
        legend(axes, [(label, {"color": colour})] if label else [])
    shade = GREY if others else COLOURS[0]
    marks: dict[str, Json] = {words(name): {"marker": mark, "linewidth": 1} for name, mark in BOUNDS.items()}
    marks["distance"] = {"linewidth": 7, "alpha": 0.25}
    present = {words(row.name) for row in rows}
    legend(axes, [(label, look | {"color": shade}) for label, look in marks.items() if label in present])
    axes.set_ylabel(with_intervals(result, "nested distance"))
    axes.set_ylim(bottom=0)


def _bracket(axes: Axes, abscissa: Abscissa, rows: list[Estimate], colour: str) -> None:
    for name, series in grouped(rows, lambda row: row.name).items():
        places, values, low, high = abscissa.along(series)
        if name != "distance":
            line = "-" if abscissa.numeric else "none"
            axes.vlines(places, low, high, color=colour, linewidth=1)
            axes.plot(places, values, color=colour, marker=BOUNDS[name], linestyle=line, linewidth=1)
        elif abscissa.numeric:
            axes.fill_between(places, low, high, color=colour, alpha=0.25, linewidth=0)
            if all(row.std_error is not None for row in series):  # theory has closed the gap
                axes.plot(places, values, color=colour, linewidth=1)
        else:
            axes.bar(places, high - low, 0.3, low, color=colour, alpha=0.25, edgecolor=colour)
