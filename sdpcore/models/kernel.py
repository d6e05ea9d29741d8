"""Covariance kernels as a request names them. The formulas are in `sdpcore.fields.kernels`."""

from typing import Any, Literal

import numpy as np
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from sdpcore.errors import invalid
from sdpcore.models.base import Fraction, Items, Model, NonNegative, OneOrMany, Positive, Real, optional
from sdpcore.models.sites import Sites

Family = Literal[
    "matern",
    "exponential",
    "squared_exponential",
    "rational_quadratic",
    "spherical",
    "brownian",
    "white",
    "convolution",
    "sum",
    "matrix",
]
PARAMETERS: dict[str, tuple[str, ...]] = {
    "matern": ("lengthscale", "nu"),
    "exponential": ("lengthscale",),
    "squared_exponential": ("lengthscale",),
    "rational_quadratic": ("lengthscale", "power"),
    "spherical": ("lengthscale",),
    "brownian": ("hurst",),
    "white": (),
    "convolution": ("lengthscale", "smoother", "knots"),
    "sum": ("terms",),
    "matrix": ("values",),
}
# A larger matrix is checked when it is factored, so that submission stays quick.
CHECKED_AT_SUBMISSION = 600
# How far from symmetric or positive semi-definite a matrix may be, relative to its size, through rounding.
ROUNDING = 1e-8


class Kernel(Model):
    """The covariance `variance` x correlation + `nugget` x identity."""

    family: Family
    variance: Positive | None = Field(None, description="1, unless it is learned.")
    lengthscale: OneOrMany[Positive] | None = Field(None, description="A number, or one an axis.")
    nugget: NonNegative = Field(0.0, description="Variance that each site has alone.")
    nu: Positive | None = optional("Smoothness of `matern`.")
    power: Positive | None = optional("Shape of `rational_quadratic`.")
    hurst: Fraction | None = optional("Hurst index of `brownian`; 0.5 by default.")
    smoother: Literal["gaussian", "bisquare"] | None = optional("How `convolution` spreads each knot.")
    knots: Sites | None = optional("Where the white noise of `convolution` sits.")
    terms: Items["Kernel"] | None = optional("The kernels that `sum` adds.", max_length=32)
    values: Items[Items[Real]] | None = optional("The covariance of `matrix`, one row a site.")

    @property
    def uses_lengthscale(self) -> bool:
        return "lengthscale" in PARAMETERS[self.family]

    def completed(self) -> "Kernel":
        """With every default in force filled in."""
        return self.replace(
            variance=self.variance or 1.0,
            hurst=self.hurst or (0.5 if self.family == "brownian" else None),
            knots=self.knots and self.knots.completed(),
            terms=self.terms and [term.completed() for term in self.terms],
        )

    def check(self) -> None:
        used = PARAMETERS[self.family]
        for name in sorted({name for names in PARAMETERS.values() for name in names}):
            given = getattr(self, name) is not None
            if given and name not in used:
                raise invalid(name, f"the {self.family} family has no {name}; leave it out")
            if not given and name in used and name not in ("lengthscale", "hurst"):
                raise invalid(name, f"the {self.family} family needs this field")
        if self.values:
            _check_covariance(self.values)

    def check_on(self, sites: Sites, path: str, *, lengthscale_learned: bool = False) -> None:
        """Refuse a kernel that does not fit these sites. `path` is where it stands in the request."""
        if self.uses_lengthscale and self.lengthscale is None and not lengthscale_learned:
            raise invalid(f"{path}.lengthscale", f"the {self.family} family needs this field")
        if isinstance(self.lengthscale, list) and sites.lonlat:
            raise invalid(f"{path}.lengthscale", "lonlat sites take one number, in km")
        if isinstance(self.lengthscale, list) and len(self.lengthscale) != sites.dimension:
            raise invalid(
                f"{path}.lengthscale", f"give one number, or one for each of {sites.dimension} axes"
            )
        if self.family == "spherical" and sites.dimension > 3:
            raise invalid(
                f"{path}.family", "spherical is a covariance only in up to 3 dimensions; try matern"
            )
        if self.values and len(self.values) != sites.size:
            raise invalid(
                f"{path}.values", f"has {len(self.values)} rows; give one for each of {sites.size} sites"
            )
        if self.knots and (self.knots.dimension, not self.knots.lonlat) != (
            sites.dimension,
            not sites.lonlat,
        ):
            raise invalid(f"{path}.knots", "give the knots in the same coordinates as the sites")
        for index, term in enumerate(self.terms or ()):
            term.check_on(sites, f"{path}.terms.{index}")

    @model_serializer(mode="wrap")
    def _without_unused_lengthscale(self, handler: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # No return type, or it would replace the fields in the published schema.
        document: dict[str, Any] = handler(self)
        if not self.uses_lengthscale:
            document.pop("lengthscale", None)
        return document


def _check_covariance(values: list[list[float]]) -> None:
    if any(len(row) != len(values) for row in values):
        raise invalid("values", "must be a square matrix")
    matrix = np.array(values)
    if abs(matrix - matrix.T).max() > ROUNDING * abs(matrix).max():
        raise invalid("values", "must be symmetric")
    if len(matrix) <= CHECKED_AT_SUBMISSION:
        spectrum = np.linalg.eigvalsh(matrix)
        if spectrum[0] < -ROUNDING * abs(spectrum).max():
            raise invalid(
                "values", f"must be positive semi-definite, but has the eigenvalue {spectrum[0]:.3g}"
            )
