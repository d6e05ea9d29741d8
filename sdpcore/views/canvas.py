"""The look that all figures share, and a grid of panels to draw on."""

import io
import math
from collections.abc import Sequence
from typing import Any, TypeVar

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sdpcore.views.words import printable

T = TypeVar("T")

# Okabe and Ito's colours, which stay apart under common colour blindness. Markers differ too, for print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^vP*"
GREY = "#555555"
PANEL_INCHES = (3.7, 2.9)
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.use_mathtext": True,
    "axes.formatter.limits": (-4, 6),
    "figure.titlesize": 11,
    "figure.constrained_layout.w_pad": 0.1,
    "figure.constrained_layout.h_pad": 0.06,
    "figure.dpi": 150,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.4,
    "lines.markersize": 3.5,
    "text.usetex": False,
    "text.parse_math": True,
}


class Sheet(Figure):
    """A figure that shows itself in a notebook, though pyplot knows nothing of it."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png", dpi=110)
        return file.getvalue()


def panels(figure: Figure, count: int, most_columns: int = 3) -> list[Axes]:
    """Size the figure for this many panels, in rows that are as full as can be."""
    if not count:
        return []
    rows = math.ceil(count / most_columns)
    columns = math.ceil(count / rows)
    scale = 1.35 if count == 1 else 1
    figure.set_size_inches(scale * PANEL_INCHES[0] * columns, scale * PANEL_INCHES[1] * rows + 0.3)
    grid = figure.add_gridspec(rows, columns)
    return [figure.add_subplot(grid[index]) for index in range(count)]


def spread(items: Sequence[T], most: int) -> list[T]:
    """At most this many of the items, evenly spaced from the first to the last."""
    count = min(len(items), most)
    return [items[round(index * (len(items) - 1) / max(count - 1, 1))] for index in range(count)]


def literal(text: object, width: int = 40) -> str:
    """A user's text, cut to `width`, in which no dollar sign starts a formula."""
    line = printable(text)
    return (line if len(line) <= width else line[: width - 1] + "…").replace("$", r"\$")


def message(figure: Figure, text: str) -> None:
    """Say why there is nothing to draw."""
    figure.set_size_inches(5, 1.5)
    figure.text(0.5, 0.4, text, ha="center", va="center", color=GREY)
