"""A result's figure. `result.plot()`, the command and the service all come here.

Each kind's `plot.py` has `draw(figure, result)` and `draw_sweep(figure, result)`.
"""

import io
import threading
from importlib import import_module

import matplotlib
from matplotlib.figure import Figure

from sdpcore.result import Result
from sdpcore.views.canvas import STYLE, Sheet, literal, message

# Matplotlib's settings, fonts and formula parser belong to the whole process.
_LOCK = threading.RLock()
# Text stays text, to be searched and edited, and no ID is random.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "sdpcore"}
_LETTERS_AN_INCH = 11


def draw(result: Result) -> Figure:
    request = result.request
    plot = import_module(f"sdpcore.experiments.{request['kind']}.plot")
    with _LOCK, matplotlib.rc_context(STYLE):
        figure = Sheet(layout="constrained")
        (plot.draw_sweep if request.get("sweep") else plot.draw)(figure, result)
        if not figure.axes:
            message(figure, "There is nothing to draw.")
        title = literal(request.get("label") or "", int(_LETTERS_AN_INCH * figure.get_figwidth()))
        if title := "\n".join(filter(None, [title, "" if result.converged else "(not converged)"])):
            figure.suptitle(title)
        return figure


def render(result: Result, format: str) -> bytes:
    """The figure as `png` or `svg`. The same result gives the same bytes."""
    file = io.BytesIO()
    with _LOCK, matplotlib.rc_context(_SVG):  # type: ignore[arg-type]
        draw(result).savefig(file, format=format, metadata={"Date": None} if format == "svg" else None)
    return file.getvalue()
