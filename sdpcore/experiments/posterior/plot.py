"""What a new replicate will look like, which replicates go together, and whether the chains have mixed."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sdpcore.arrays import Array, Arrays, Json
from sdpcore.models.sites import Sites
from sdpcore.result import Estimate, Result
from sdpcore.views.canvas import COLOURS, GREY, panels
from sdpcore.views.curves import intervals, legend, named, sweep_panels, with_intervals, words
from sdpcore.views.maps import Map, colour_bar

TRACED = ("clusters", "alpha", "lengthscale", "variance", "noise_variance", "site_variance", "mean")
MOST_PANELS, MOST_DRAWS = 9, 500
Part = Callable[[Axes], None]


class _Marks(NamedTuple):
    label: str
    where: Map


def draw(figure: Figure, result: Result) -> None:
    parts = _predictions(result)
    if "coclustering" in result.arrays:
        parts.append(partial(_coclustering, arrays=result.arrays))
    traced = [row for row in named(result, *TRACED) if row.name in result.arrays]
    parts += [partial(_trace, row=row, chains=result.arrays[row.name]) for row in traced]
    if not parts and result.estimates:
        parts.append(partial(intervals, rows=result.estimates, xlabel=with_intervals(result, "value")))
    parts = parts[:MOST_PANELS]
    for axes, part in zip(panels(figure, len(parts)), parts, strict=True):
        part(axes)


def draw_sweep(figure: Figure, result: Result) -> None:
    sweep_panels(figure, result, ["log_score", "log_score_gain", *TRACED, "coefficient"])


def _predictions(result: Result) -> list[Part]:
    """At the new sites, with the observed ones marked; or, if the new ones are too few for a map, at both."""
    observed, new = _sites(result.request["sites"]), result.request.get("predict_at")
    keys, where, marks = ["site"], Map(observed), None
    if new and _sites(new).size >= observed.size:
        keys, where, marks = ["new_site"], Map(_sites(new)), _Marks("observed sites", where)
    elif new:
        keys, marks = ["site", "new_site"], _Marks("new sites", Map(_sites(new)))
        form = "lonlat" if observed.lonlat else "points"
        where = Map(Sites.model_validate({form: np.vstack([where.points, marks.where.points])}))
    mean, sd = (
        np.array([row.value for key in keys for row in named(result, name) if key in row.at])
        for name in ("predictive_mean", "predictive_sd")
    )
    if where.is_line:
        return [partial(_along, where=where, mean=mean, sd=sd, marks=marks)] if len(mean) else []
    maps = [("Predictive mean", mean, "viridis"), ("Predictive sd", sd, "magma_r")]
    return [
        partial(_paint, where=where, values=values, title=title, colours=colours, marks=marks)
        for title, values, colours in maps
        if len(values)
    ]


def _sites(fields: Json) -> Sites:
    return Sites.model_validate({name: fields.get(name) for name in Sites.model_fields})


def _paint(axes: Axes, where: Map, values: Array, title: str, colours: str, marks: _Marks | None) -> None:
    colour_bar(axes, where.paint(axes, values, cmap=colours))
    axes.set_title(f"{title} (•: {marks.label})" if marks else title)
    if marks:
        marks.where.mark(axes)


def _along(axes: Axes, where: Map, mean: Array, sd: Array, marks: _Marks | None) -> None:
    where.along(axes, mean, color=COLOURS[0], label="mean")
    if len(sd):
        where.band(axes, mean - sd, mean + sd, color=COLOURS[0], label="± 1 sd")
    if marks:
        rug, foot = marks.where.points[:, 0], axes.get_xaxis_transform()
        axes.plot(rug, np.full(len(rug), 0.02), "|", color=GREY, transform=foot, label=marks.label)
    axes.set(title="A new replicate", ylabel="value")
    legend(axes, [])


def _coclustering(axes: Axes, arrays: Arrays) -> None:
    order = np.argsort(arrays["partition"], kind="stable")
    image = axes.imshow(arrays["coclustering"][np.ix_(order, order)], cmap="Blues", vmin=0, vmax=1)
    colour_bar(axes, image)
    axes.set(title="P(same cluster)", xlabel="replicate, sorted by cluster", ylabel="replicate")
    axes.locator_params(integer=True, nbins=5)
    axes.spines[:].set_visible(True)


def _trace(axes: Axes, row: Estimate, chains: Array) -> None:
    draws = np.arange(0, chains.shape[1], 1 + chains.shape[1] // MOST_DRAWS)
    for index, chain in enumerate(chains):
        axes.plot(draws, chain[draws], color=COLOURS[index % len(COLOURS)], linewidth=0.5, alpha=0.7)
    for end in row.credible or ():
        axes.axhline(end, color="black", linestyle="--", linewidth=0.8)
    if row.name == "clusters":
        axes.locator_params(axis="y", integer=True, min_n_ticks=1)
    mixing = f"R-hat {row.rhat:.3f}, ESS {row.ess:,.0f}" if row.rhat and row.ess else ""
    axes.set(xlabel="draw", ylabel=words(row.name), title=mixing)
