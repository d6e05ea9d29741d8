"""The bracket as a band, which holds the distance."""

from matplotlib.figure import Figure

from sdpcore.result import Result
from sdpcore.views.canvas import COLOURS, panels, spread
from sdpcore.views.curves import (
    MOST_IN_LEGEND,
    Abscissa,
    intervals,
    legend,
    named,
    settings,
    styles,
    sweep_panels,
    swept_key,
    varying,
    with_intervals,
)
from sdpcore.views.summary import grouped
from sdpcore.views.words import confidence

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
        return sweep_panels(figure, result, [])
    [axes], key = panels(figure, 1), swept_key(result)
    abscissa, others = Abscissa(axes, rows, key), varying(rows, key)
    brackets = spread(list(grouped(rows, lambda row: settings(row.at, others)).items()), MOST_IN_LEGEND)
    for (label, bracket), look in zip(brackets, styles(len(brackets)), strict=True):
        colour, line = look["color"], "-" if abscissa.numeric else "none"
        for name, series in grouped(bracket, lambda row: row.name).items():
            places, values, low, high = abscissa.along(series)
            if name != "distance":
                axes.vlines(places, low, high, color=colour, linewidth=1)
                axes.plot(places, values, color=colour, marker=BOUNDS[name], linestyle=line, linewidth=1)
            elif abscissa.numeric:
                axes.fill_between(places, low, high, color=colour, alpha=0.25, linewidth=0)
            else:
                axes.bar(places, high - low, 0.3, low, color=colour, alpha=0.25)
        legend(axes, [(label, {"color": colour})] if label else [])
    shade = "0.3" if others else COLOURS[0]
    key_to_marks = [
        (name.replace("_", " "), {"marker": mark, "linewidth": 1}) for name, mark in BOUNDS.items()
    ]
    key_to_marks.append((f"holds the distance ({confidence(result)})", {"linewidth": 7, "alpha": 0.25}))  # type: ignore[dict-item]
    legend(axes, [(label, look | {"color": shade}) for label, look in key_to_marks])
    axes.set_ylabel("nested Wasserstein distance")
    axes.set_ylim(bottom=0)
    return None
