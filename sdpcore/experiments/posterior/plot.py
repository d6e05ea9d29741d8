"""What a new replicate will look like, which replicates go together, and whether the chains have mixed."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sdpcore.arrays import Array, Arrays
from sdpcore.models.sites import Sites
from sdpcore.result import Estimate, Result
from sdpcore.views.canvas import COLOURS, GREY, panels
from sdpcore.views.curves import intervals, legend, named, sweep_panels, with_intervals, words
from sdpcore.views.maps import Map, colour_bar

TRACED = ("clusters", "alpha", "lengthscale", "variance", "noise_variance", "site_variance", "mean")
MOST_PANELS, MOST_DRAWS = 9, 500
Part = Callable[[Axes], None]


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
    """At the new sites if there are any, and else at the observed ones."""
    request = result.request
    key, field = ("new_site", "predict_at") if request.get("predict_at") else ("site", "sites")
    mean, sd = (
        np.array([row.value for row in named(result, name) if key in row.at])
        for name in ("predictive_mean", "predictive_sd")
    )
    where, observed = _map(request[field]), _map(request["sites"]) if key == "new_site" else None
    if where.is_line:
        return [partial(_along, where=where, mean=mean, sd=sd, observed=observed)] if len(mean) else []
    maps = [("Predictive mean", mean, "viridis"), ("Predictive sd", sd, "magma_r")]
    return [
        partial(_paint, where=where, values=values, title=title, colours=colours, observed=observed)
        for title, values, colours in maps
        if len(values)
    ]


def _map(sites: dict[str, object]) -> Map:
    return Map(Sites.model_validate({name: sites[name] for name in Sites.model_fields if name in sites}))


def _paint(axes: Axes, where: Map, values: Array, title: str, colours: str, observed: Map | None) -> None:
    colour_bar(axes, where.paint(axes, values, cmap=colours))
    axes.set_title(title)
    if observed:
        observed.mark(axes)


def _along(axes: Axes, where: Map, mean: Array, sd: Array, observed: Map | None) -> None:
    where.along(axes, mean, color=COLOURS[0], label="mean")
    if len(sd):
        where.band(axes, mean - sd, mean + sd, color=COLOURS[0], label="± 1 sd")
    if observed:
        rug = observed.points[:, 0]
        axes.plot(rug, 0 * rug + 0.02, "|", color=GREY, transform=axes.get_xaxis_transform(), label="sites")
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
