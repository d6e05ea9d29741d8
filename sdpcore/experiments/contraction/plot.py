"""Distances against the sample size on log-log axes, beside the article's rates."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sdpcore.result import Estimate, Result
from sdpcore.views.canvas import COLOURS, panels
from sdpcore.views.curves import curves, legend, named, plain_log_ticks
from sdpcore.views.words import rounded

DISTANCES = {
    "mixing_distance": "distance to the true mixing law",
    "hellinger": "Hellinger distance",
    "total_variation": "total variation distance",
}


def draw(figure: Figure, result: Result) -> None:
    shown = [name for name in DISTANCES if named(result, name)]
    for axes, name in zip(panels(figure, len(shown)), shown, strict=True):
        rows = named(result, name)
        curves(axes, rows, "size", log="xy", ylabel=DISTANCES[name])
        axes.set_xlabel("sample size")
        if not result.request.get("sweep") and len(rows) > 1:
            _slopes(
                axes, rows, [row for row in named(result, "slope", "printed_slope") if row.at["of"] == name]
            )


# The sample size stays on the axis, and each point of the sweep is a curve.
draw_sweep = draw


def _slopes(axes: Axes, rows: list[Estimate], slopes: list[Estimate]) -> None:
    """The measured slope in words, and the printed one as a line from the first point."""
    rows = sorted(rows, key=lambda row: row.at["size"])
    sizes = np.array([rows[0].at["size"], rows[-1].at["size"]])
    for slope in slopes:
        if slope.name == "slope":
            low, high = (rounded(end, slope.half_width) for end in slope.ci)
            legend(axes, [(f"slope {low} to {high}", {"color": COLOURS[0], "marker": "o"})])
            continue
        line = rows[0].value * (sizes / sizes[0]) ** slope.value
        axes.plot(sizes, line, "--", color=COLOURS[1], label=f"printed slope {slope.value:.2f}")
        if axes.get_yscale() == "log" and line.min() > 0:
            axes.set_ylim(bottom=min(axes.get_ylim()[0], line.min() / 1.5))
            plain_log_ticks(axes.yaxis, *axes.get_ylim())
        legend(axes, [])
