"""Laws of random measures: a spatial Dirichlet (or Pitman-Yor) process, or a finite list of measures."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Discriminator, Field, Tag

from sdpcore.arrays import Array
from sdpcore.errors import invalid
from sdpcore.models.base import SUM_TOLERANCE, Items, Model, NonNegative, OneOrMany, Real, optional
from sdpcore.models.kernel import Kernel
from sdpcore.models.sites import Sites

MIN_ALPHA, MAX_ALPHA = 1e-12, 1e6


def check_sums_to_one(values: list[float], path: str) -> None:
    total = math.fsum(values)
    if abs(total - 1) > SUM_TOLERANCE:
        raise invalid(path, f"must sum to 1, not {total:.8g}; divide them by their sum")


class Process(Model):
    """Stick-breaking weights on atoms drawn from N(`mean`, `kernel`)."""

    alpha: Annotated[float, Field(gt=0, le=MAX_ALPHA)] | None = Field(None, description="The concentration.")
    kernel: Kernel
    mean: OneOrMany[Real] | None = Field(None, description="A number or one a site; 0, unless it is learned.")
    discount: Annotated[float, Field(ge=0, lt=1)] = Field(0.0, description="Above 0 for Pitman-Yor weights.")

    def mean_at(self, sites: Sites) -> Array:
        return np.broadcast_to(np.asarray(self.mean or 0.0, float), sites.size)

    @property
    def is_centred(self) -> bool:
        return not np.any(self.mean or 0.0)

    def completed(self) -> "Process":
        """With every default in force filled in."""
        return self.replace(kernel=self.kernel.completed(), mean=self.mean or 0.0)

    def check(self) -> None:
        if self.alpha is not None and self.alpha < MIN_ALPHA:
            raise invalid("alpha", f"must be at least {MIN_ALPHA:g}, which is already a single atom")

    def check_on(
        self, sites: Sites, path: str, *, needs_alpha: bool = True, lengthscale_learned: bool = False
    ) -> None:
        """Refuse a process that does not fit these sites. `path` is where it stands in the request."""
        if needs_alpha and self.alpha is None:
            raise invalid(f"{path}.alpha", "this field is required")
        if isinstance(self.mean, list) and len(self.mean) != sites.size:
            raise invalid(
                f"{path}.mean",
                f"has {len(self.mean)} values; give one number, or one for each of {sites.size} sites",
            )
        self.kernel.check_on(sites, f"{path}.kernel", lengthscale_learned=lengthscale_learned)


class Measure(Model):
    """A discrete distribution over fields."""

    weights: Items[NonNegative] = Field(description="One an atom; they sum to 1.")
    atoms: Items[Items[Real]] = Field(description="One field a row, one value a site.")

    def check(self) -> None:
        check_sums_to_one(self.weights, "weights")
        if len(self.atoms) != len(self.weights):
            raise invalid(
                "atoms", f"has {len(self.atoms)} rows; give one for each of {len(self.weights)} weights"
            )

    def check_on(self, sites: Sites, path: str) -> None:
        for index, atom in enumerate(self.atoms):
            if len(atom) != sites.size:
                raise invalid(
                    f"{path}.atoms.{index}",
                    f"has {len(atom)} values; give one for each of {sites.size} sites",
                )


class FiniteLaw(Model):
    """A law that picks one of finitely many measures."""

    measures: Items[Measure]
    probabilities: Items[NonNegative] | None = optional("One a measure; equal by default.")

    def completed(self) -> "FiniteLaw":
        return self.replace(probabilities=self.probabilities or [1 / len(self.measures)] * len(self.measures))

    def check(self) -> None:
        if self.probabilities is None:
            return
        check_sums_to_one(self.probabilities, "probabilities")
        if len(self.probabilities) != len(self.measures):
            raise invalid("probabilities", f"give one for each of {len(self.measures)} measures")

    def check_on(self, sites: Sites, path: str) -> None:
        for index, measure in enumerate(self.measures):
            measure.check_on(sites, f"{path}.measures.{index}")


def _form(law: Any) -> str:
    finite = isinstance(law, FiniteLaw) or (isinstance(law, Mapping) and "measures" in law)
    return "<finite>" if finite else "<process>"


Law = Annotated[
    Annotated[Process, Tag("<process>")] | Annotated[FiniteLaw, Tag("<finite>")], Discriminator(_form)
]
