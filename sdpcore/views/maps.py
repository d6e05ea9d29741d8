"""Fields at their sites: curves along a line, and maps in the plane or on the Earth."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sdpcore.arrays import Array
from sdpcore.models.sites import Sites
from sdpcore.views.canvas import literal

MOST_NAMED = 15
MOST_VECTOR_POINTS = 2000  # beyond this a PDF or SVG is lighter with the points as an image


class Map:
    """Where to draw each site. Of a grid with three axes it shows the middle layer."""

    def __init__(self, sites: Sites) -> None:
        self.sites = sites
        self.points = np.array(sites.lonlat) if sites.lonlat else sites.coordinates()
        self.shown: Any = slice(None)
        if sites.lonlat and np.ptp(self.points[:, 0] % 360) < np.ptp(self.points[:, 0]) - 1:
            self.points[:, 0] %= 360  # the sites straddle the date line
        self.labels = ["longitude (°)", "latitude (°)"] if sites.lonlat else ["x", "y"]
        if sites.grid and len(sites.grid) == 3:
            layer = sites.axes()[2][sites.grid[2] // 2]
            self.shown = self.points[:, 2] == layer
            self.labels[0] = f"x, at z = {layer:.3g}"

    @property
    def is_line(self) -> bool:
        return self.points.shape[1] == 1

    def along(self, axes: Axes, values: Array, **look: Any) -> None:
        """A field on a line, as a curve."""
        order = np.argsort(self.points[:, 0])
        axes.plot(self.points[order, 0], values[order], marker="." if len(order) < 4 else None, **look)
        axes.set_xlabel("x")

    def band(self, axes: Axes, low: Array, high: Array, **look: Any) -> None:
        order = np.argsort(self.points[:, 0])
        axes.fill_between(self.points[order, 0], low[order], high[order], linewidth=0, alpha=0.2, **look)

    def paint(self, axes: Axes, values: Array, **scale: Any) -> Any:
        """A field in the plane, as tiles where the sites fill a lattice and otherwise as dots."""
        points, values = self.points[self.shown], values[self.shown]
        (xs, columns), (ys, rows) = (np.unique(points[:, axis], return_inverse=True) for axis in (0, 1))
        if min(len(xs), len(ys)) > 3 and len(xs) * len(ys) <= 2 * len(points):
            tiles = np.full((len(ys), len(xs)), np.nan)
            tiles[rows, columns] = values
            paint: Any = axes.pcolormesh(xs, ys, tiles, shading="nearest", rasterized=True, **scale)
        else:
            size = float(np.clip(4000 / len(points), 2, 60))
            dense = len(points) > MOST_VECTOR_POINTS
            outline: Any = {"edgecolors": "0.3", "linewidths": 0 if dense else 0.3, "rasterized": dense}
            paint = axes.scatter(points[:, 0], points[:, 1], size, values, **outline, **scale)
            axes.margins(0.08)
            self._name(axes)
        axes.set(xlabel=self.labels[0], ylabel=self.labels[1])
        axes.locator_params(nbins=5)
        stretch = 1 / max(np.cos(np.radians(ys.mean())), 0.1) if self.sites.lonlat else 1
        if np.ptp(xs) / 4 < stretch * np.ptp(ys) < 4 * np.ptp(xs):
            axes.set_aspect(stretch)
        return paint

    def mark(self, axes: Axes) -> None:
        """The sites themselves, over another map."""
        axes.plot(*self.points[self.shown, :2].T, "o", color="black", markersize=2.5, mec="white", mew=0.4)
        self._name(axes)

    def _name(self, axes: Axes) -> None:
        if self.sites.names and self.sites.size <= MOST_NAMED:
            for name, point in zip(self.sites.names, self.points, strict=True):
                axes.annotate(literal(name, 16), point[:2], (4, 4), textcoords="offset points", fontsize=7)


def colour_bar(axes: Axes, paint: Any, label: str = "") -> None:
    """Beside the panel, and as tall as it is."""
    axes.figure.colorbar(paint, cax=axes.inset_axes((1.03, 0, 0.045, 1)), label=label)
