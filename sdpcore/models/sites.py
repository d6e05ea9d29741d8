"""Where fields are evaluated."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from sdpcore.arrays import Array
from sdpcore.errors import invalid
from sdpcore.models.base import Items, Model, Real, Text, integer, optional

EARTH_RADIUS_KM = 6371.0
MAX_SITES = 1024 * 1024

Pair = Annotated[list[Real], Field(min_length=2, max_length=2)]


class Sites(Model):
    """A grid, scattered points, or places on the Earth."""

    grid: Items[Annotated[int, *integer(1, 10**18)]] | None = optional(
        "Sites along each of 1 to 3 axes, both ends included; the last axis runs fastest.", max_length=3
    )
    bounds: Items[Pair] | None = optional("[low, high] for each axis of `grid`; the unit cube by default.")
    points: Items[Items[Real]] | None = optional("One row of coordinates a site.")
    lonlat: Items[Pair] | None = optional("[longitude, latitude] in degrees; distances are chords in km.")
    names: Items[Text] | None = optional("One name a site.")

    @property
    def size(self) -> int:
        return math.prod(self.grid) if self.grid else len(self.points or self.lonlat or ())

    @property
    def dimension(self) -> int:
        """The number of columns of `coordinates`."""
        return len(self.grid) if self.grid else len(self.points[0]) if self.points else 3

    def axes(self) -> list[Array]:
        """A grid's coordinates along each axis."""
        assert self.grid
        bounds = self.bounds or [[0.0, 1.0]] * len(self.grid)
        return [np.linspace(low, high, count) for (low, high), count in zip(bounds, self.grid, strict=True)]

    def coordinates(self) -> Array:
        """One row a site, in a space where distance is Euclidean."""
        if self.grid:
            return np.stack(np.meshgrid(*self.axes(), indexing="ij"), axis=-1).reshape(self.size, -1)
        if self.points:
            return np.array(self.points)
        lon, lat = np.radians(np.array(self.lonlat)).T
        return EARTH_RADIUS_KM * np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]

    def completed(self) -> "Sites":
        return self.replace(bounds=[[0.0, 1.0]] * len(self.grid)) if self.grid and not self.bounds else self

    def check(self) -> None:
        if sum(given is not None for given in (self.grid, self.points, self.lonlat)) != 1:
            raise invalid("", "give exactly one of grid, points and lonlat")
        if self.size > MAX_SITES:
            form = "grid" if self.grid else "points" if self.points else "lonlat"
            raise invalid(form, f"{self.size:,} sites are too many; the limit is {MAX_SITES:,}")
        if self.bounds and len(self.bounds) != len(self.grid or ()):
            raise invalid("bounds", "goes with grid, and needs one [low, high] for each of its axes")
        if self.bounds and any(low >= high for low, high in self.bounds):
            raise invalid("bounds", "each axis needs [low, high] with low below high")
        if self.points and len(set(map(len, self.points))) > 1:
            raise invalid("points", "every point needs the same number of coordinates")
        for index, (lon, lat) in enumerate(self.lonlat or ()):
            if abs(lon) > 360 or abs(lat) > 90:
                raise invalid(
                    f"lonlat.{index}",
                    f"[{lon}, {lat}] is no place; give the longitude first, then a latitude from -90 to 90",
                )
        if self.names and len(self.names) != self.size:
            raise invalid("names", f"has {len(self.names)} names for {self.size} sites; give one a site")
