"""The mean field's size, and its moments beside those that Theorem 1 gives."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sdpcore.arrays import Json
from sdpcore.result import Result
from sdpcore.views.canvas import COLOURS, panels
from sdpcore.views.curves import intervals, legend, named, sweep_panels, with_intervals, words

SIZES = ("field_norm", "mean_norm", "energy")
THEOREM_1 = {"variance_ratio": 1, "kurtosis": 3}
_THEORY: Json = {"color": COLOURS[1], "linestyle": "--", "linewidth": 1}


def draw(figure: Figure, result: Result) -> None:
    sizes, moments = named(result, *SIZES), named(result, *THEOREM_1)
    parts = [rows for rows in (sizes, moments) if rows]
    for axes, rows in zip(panels(figure, len(parts)), parts, strict=True):
        if rows is sizes:
            intervals(axes, rows, with_intervals(result, "expected value"))
            axes.set(xlim=(0, 1.05 * max(row.ci[1] for row in rows) or 1), title="An atom and the mean field")
            continue
        ratios = [
            row.model_copy(update={"value": row.value / due, "ci": (row.ci[0] / due, row.ci[1] / due)})
            for row in rows
            for due in [THEOREM_1[row.name]]
        ]
        intervals(axes, ratios, with_intervals(result, "measured / Gaussian"))
        axes.axvline(1, label="Theorem 1", **_THEORY)
        axes.set_title("The standardised mean field")
        legend(axes, [])


def draw_sweep(figure: Figure, result: Result) -> None:
    sweep_panels(figure, result, [*SIZES, *THEOREM_1])
    for axes in figure.axes:
        _mark_theory(axes)


def _mark_theory(axes: Axes) -> None:
    for name, due in THEOREM_1.items():
        if axes.get_ylabel() == words(name):
            axes.axhline(due, label="Theorem 1", **_THEORY)
            legend(axes, [])
