"""The first draw: its weights, its heaviest atoms and its mean field."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sdpcore.arrays import Array, Arrays
from sdpcore.kinds import validate
from sdpcore.result import Result
from sdpcore.views.canvas import COLOURS, panels, spread
from sdpcore.views.curves import legend, settings
from sdpcore.views.maps import Map, colour_bar

MOST_BARS, MOST_CURVES, MOST_MAPS, MOST_POINTS = 40, 30, 4, 6


class _Draw(NamedTuple):
    """The heaviest atoms, heaviest first."""

    weights: Array
    atoms: Array
    mean_field: Array


def draw(figure: Figure, result: Result) -> None:
    if not len(result.arrays.get("mean_fields", ())):
        return
    first, where = _first_draw(result.arrays), Map(validate(result.request).sites)
    if where.is_line:
        bars, curves = panels(figure, 2)
        _atoms_along(curves, where, first)
        curves.set_title("Atoms, darker by weight")
    else:
        fields = [*first.atoms[:MOST_MAPS], first.mean_field]
        titles = [f"Atom of weight {weight:.2g}" for weight in first.weights[:MOST_MAPS]] + ["Mean field"]
        bars, *maps = panels(figure, 1 + len(fields))
        _maps(maps, [where] * len(maps), fields, titles)
    bars.bar(np.arange(len(first.weights)) + 1, first.weights, color=COLOURS[0])
    bars.set(xlabel="atom, by rank", ylabel="weight", title="Weights")
    bars.locator_params(axis="x", integer=True, min_n_ticks=1)


def draw_sweep(figure: Figure, result: Result) -> None:
    points = validate(result.request).points()
    done = [index for index in range(len(points)) if len(result.arrays.get(f"mean_fields_{index}", ()))]
    shown = spread(done, MOST_POINTS)
    planes = []
    for axes, index in zip(panels(figure, len(shown)), shown, strict=True):
        (at, request), first = points[index], _first_draw(result.arrays, f"_{index}")
        where = Map(request.sites)
        if where.is_line:
            _atoms_along(axes, where, first, key=index == shown[0])
            axes.set_title(settings(at, at))
        else:
            planes.append((axes, where, first.mean_field, f"Mean field\n{settings(at, at)}"))
    if planes:
        _maps(*map(list, zip(*planes, strict=True)))


def _first_draw(arrays: Arrays, suffix: str = "") -> _Draw:
    weights = arrays[f"weights{suffix}"][: arrays[f"offsets{suffix}"][1]]
    order = np.argsort(-weights)[:MOST_BARS]
    return _Draw(weights[order], arrays[f"atoms{suffix}"][order], arrays[f"mean_fields{suffix}"][0])


def _atoms_along(axes: Axes, where: Map, draw: _Draw, *, key: bool = True) -> None:
    for weight, atom in zip(draw.weights[:MOST_CURVES], draw.atoms, strict=False):
        share = weight / draw.weights[0]
        where.along(axes, atom, color=COLOURS[0], alpha=0.08 + 0.82 * share, linewidth=0.6 + share)
    where.along(axes, draw.mean_field, color=COLOURS[1], linewidth=2.2)
    axes.set_ylabel("value")
    if key:
        legend(axes, [("atoms", {"color": COLOURS[0]}), ("mean field", {"color": COLOURS[1], "lw": 2.2})])


def _maps(maps: list[Axes], places: list[Map], fields: list[Array], titles: list[str]) -> None:
    """On one colour scale, so that the mean field is seen to be flatter than its atoms."""
    low, high = min(field.min() for field in fields), max(field.max() for field in fields)
    reach = max(-low, high)
    scale = (
        {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach} if low < 0 < high else {"vmin": low, "vmax": high}
    )
    for axes, where, field, title in zip(maps, places, fields, titles, strict=True):
        colour_bar(axes, where.paint(axes, field, **scale))
        axes.set_title(title)
