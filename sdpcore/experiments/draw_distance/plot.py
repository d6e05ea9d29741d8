"""The distance between two draws and, for two single measures, the optimal plan."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sdpcore.result import Result
from sdpcore.views.canvas import panels
from sdpcore.views.curves import intervals, named, sweep_panels, with_intervals
from sdpcore.views.maps import colour_bar


def draw(figure: Figure, result: Result) -> None:
    rows, plan = named(result, "mean_distance", "quantile"), result.arrays.get("plan")
    if not rows:
        return
    first, *rest = panels(figure, 1 + (plan is not None))
    intervals(first, rows, with_intervals(result, "distance between draws"))
    first.set_xlim(0, 1.05 * max(row.ci[1] for row in rows) or 1)
    for axes in rest:
        colour_bar(
            axes, axes.imshow(result.arrays["plan"], cmap="Blues", vmin=0, aspect="auto"), "mass moved"
        )
        axes.set(title="Optimal plan", xlabel="atom of second", ylabel="atom of first")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def draw_sweep(figure: Figure, result: Result) -> None:
    sweep_panels(figure, result, ["mean_distance", "quantile"])
