"""A result's figure. `result.plot()`, the command and the service all come here."""

import io
import threading

import matplotlib
from matplotlib.figure import Figure

from sdpcore.result import Result
from sdpcore.views.canvas import STYLE, Sheet, literal, message, panels

# Matplotlib's settings, fonts and formula parser belong to the whole process.
_LOCK = threading.RLock()


def draw(result: Result) -> Figure:
    with _LOCK, matplotlib.rc_context(STYLE):
        figure = Sheet(layout="constrained")
        rows = result.estimates[:30]
        if rows:
            [axes] = panels(figure, 1)
            for index, row in enumerate(rows):
                axes.plot(row.ci, [index, index], "-o")
            axes.set_yticks(range(len(rows)), [literal(row.title) for row in rows])
        else:
            message(figure, "There is no estimate yet.")
        return figure


def render(result: Result, format: str) -> bytes:
    """The figure as `png` or `svg`. The same result gives the same bytes."""
    file = io.BytesIO()
    with _LOCK, matplotlib.rc_context({"svg.hashsalt": "sdpcore"}):
        draw(result).savefig(file, format=format, metadata={"Date": None} if format == "svg" else None)
    return file.getvalue()
