"""Errors and tails against the level, each tail beside its bounds."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sdpcore.result import Estimate, Result
from sdpcore.views.canvas import COLOURS, GREY, panels
from sdpcore.views.curves import curves, intervals, legend, named, sweep_panels, titled, varying, words

TAILS = ("tail", "tail_bound")
CENTRED = ("centred_tail", "centred_bound", "printed_bound", "printed_squared_bound")
MEANS = ("mean_error", "leftover_mass", "leftover_energy", "miss_probability")


def draw(figure: Figure, result: Result) -> None:
    parts: list[tuple[Callable[[Axes, list[Estimate]], None], list[Estimate]]] = [
        (partial(_tails, risk=result.request.get("risk")), named(result, *TAILS)),
        (partial(_centred, result=result), named(result, *CENTRED)),
        (_means, named(result, *MEANS)),
        (_recommended, named(result, "recommended_level")),
    ]
    parts = [(part, rows) for part, rows in parts if rows]
    for axes, (part, rows) in zip(panels(figure, len(parts)), parts, strict=True):
        part(axes, rows)


def draw_sweep(figure: Figure, result: Result) -> None:
    sweep_panels(figure, result, ["recommended_level", "tail", "mean_error"], log=TAILS + CENTRED + MEANS)


def _tails(axes: Axes, rows: list[Estimate], risk: float | None) -> None:
    _against(axes, rows, _longest(rows), "P(error > threshold)")
    axes.set_title(titled("Tail of the error", rows))
    if risk and varying(rows):
        axes.axhline(risk, color=GREY, linewidth=0.8, label=f"risk {risk:g}")
        legend(axes, [])


def _centred(axes: Axes, rows: list[Estimate], result: Result) -> None:
    """Four curves leave room for one setting of the other key: that where the most claims fail."""
    key = _longest(rows)
    for other in varying(rows, key):
        failures = Counter(claim.at[other] for claim in result.claims if claim.verdict == "violated")
        chosen = max(failures, key=failures.__getitem__, default=rows[0].at[other])
        rows = [row for row in rows if row.at[other] == chosen]
    _against(axes, rows, key, "P(error - centre > threshold)")
    axes.set_title(titled("Centred tail", rows))


def _means(axes: Axes, rows: list[Estimate]) -> None:
    _against(axes, rows, "level", "expected value")
    axes.set_title(titled("What is dropped", rows))


def _recommended(axes: Axes, rows: list[Estimate]) -> None:
    axes.set_title(titled("Atoms needed", rows))
    if "threshold" in varying(rows):
        curves(axes, rows, "threshold")
        return
    levels = np.array([row.value for row in rows])
    reach = abs(np.array([row.ci for row in rows]).T - levels)
    bars = axes.bar([words(row.at["remainder"]) for row in rows], levels, 0.5, yerr=reach, color=COLOURS[0])
    axes.bar_label(bars, fmt="{:,.0f}", padding=2)
    axes.set(xlabel="remainder", ylabel="recommended level", ymargin=0.1)


def _against(axes: Axes, rows: list[Estimate], key: str, quantity: str) -> None:
    """Curves on a log axis or, where the key has one value, the rows side by side."""
    if key in varying(rows):
        curves(axes, rows, key, log="y", ylabel=quantity)
        return
    intervals(axes, [row.model_copy(update={"at": {}}) for row in rows], quantity)
    low, high = min(row.ci[0] for row in rows), max(row.ci[1] for row in rows)
    if 1e-30 < low < high / 10:
        axes.set_xscale("log")
        axes.locator_params(axis="x", numticks=5)


def _longest(rows: list[Estimate]) -> str:
    return max(rows[0].at, key=lambda key: len({row.at[key] for row in rows}))
