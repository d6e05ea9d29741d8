"""The request to fit y_t ~ N(x_t beta + site means + theta_t, noise I), with theta_t drawn from an SDP."""

from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import numpy as np
from pydantic import Discriminator, Field, Tag

from sdpcore.arrays import Array
from sdpcore.errors import invalid
from sdpcore.experiments.posterior import checks
from sdpcore.experiments.posterior.priors import Priors
from sdpcore.models.base import Items, Positive, Real, Text, integer, optional, plain
from sdpcore.models.laws import Process
from sdpcore.models.request import Request
from sdpcore.models.sites import Sites

Learnable = Literal["alpha", "variance", "lengthscale", "noise_variance", "mean", "site_means"]
# The rows that have chains.
SCALARS = (
    *("clusters", "alpha", "variance", "noise_variance", "site_variance", "lengthscale"),
    *("mean", "coefficient"),
)
SCORES = ("log_score", "log_score_gain")
WITHOUT_DEFAULT = {
    "alpha": "process.alpha",
    "lengthscale": "process.kernel.lengthscale",
    "noise_variance": "noise_variance",
}


def _shape(values: Any) -> str:
    return "<table>" if isinstance(values, list) and values and isinstance(values[0], list) else "<sites>"


Covariate = Annotated[
    Annotated[Items[Real], Tag("<sites>")] | Annotated[Items[Items[Real]], Tag("<table>")],
    Discriminator(_shape),
]


def _with_plain_covariates(data: dict[str, Any]) -> dict[str, Any]:
    if isinstance(covariates := data.get("covariates"), dict):
        return data | {"covariates": {name: plain(values) for name, values in covariates.items()} or None}
    return data


class NewSites(Sites):
    """Where to predict."""

    covariates: dict[Text, Covariate] | None = optional("Every covariate of the fit, at these sites.")

    @classmethod
    def prepare(cls, data: dict[str, Any]) -> dict[str, Any]:
        return _with_plain_covariates(super().prepare(data))


class Posterior(Request):
    """Fit replicated fields. What the request gives is fixed, and what it leaves out is learned."""

    ROWS: ClassVar = (*SCALARS, "predictive_mean", "predictive_sd", *SCORES)
    DECIDING: ClassVar = SCALARS
    MAX_SAMPLES: ClassVar = 100_000

    kind: Literal["posterior"] = "posterior"
    process: Process
    observations: Items[Items[Real | None]] = Field(description="Replicates x sites, null where missing.")
    noise_variance: Positive | None = Field(None, description="Learned, if left out.")
    learn: list[Learnable] | None = optional("Learn only these; by default, all that is left out.")
    priors: Priors | None = optional("In place of the defaults, which follow the data's scale.")
    covariates: dict[Text, Covariate] | None = optional("By name: one value a site, or replicates x sites.")
    transform: Literal["log"] | None = optional("Fit logarithms; predictions stay on the data's own scale.")
    predict_at: NewSites | None = optional("New sites to predict at.")
    holdout: list[Annotated[int, *integer(0, 10**9)]] | None = optional(
        "Replicates, from 0, that the fit leaves out and is scored on."
    )
    chains: Annotated[int, *integer(1, 32)] = Field(4, description="Markov chains, started apart.")

    @property
    def learned(self) -> tuple[str, ...]:
        """The parameters that are learned, by the names of their rows."""
        names = self._left_out() if self.learn is None else self.learn
        found = {"site_variance" if name == "site_means" else name for name in names}
        return tuple(name for name in SCALARS if name in found or (name == "coefficient" and self.covariates))

    @property
    def fitted(self) -> Array:
        """The numbers of the replicates that are not held out."""
        return np.delete(np.arange(len(self.observations)), self.holdout or [])

    @property
    def most_draws(self) -> int:
        """The draws that each chain may keep."""
        if self.samples:
            return -(-self.samples // self.chains)
        return (self.max_samples or self.MAX_SAMPLES) // self.chains

    def table(self) -> Array:
        """Every replicate on the scale that is modelled, NaN where missing."""
        values = np.array(self.observations, float)
        return np.log(values) if self.transform else values

    def rows_on_offer(self) -> tuple[str, ...]:
        return (
            "clusters",
            *self.learned,
            "predictive_mean",
            "predictive_sd",
            *(SCORES if self.holdout else ()),
        )

    def decides(self, row: str) -> bool:
        """Predictions and scores rest on every parameter, so asking for one makes them all decide."""
        return row in SCALARS and (self.wants(row) or not set(self.outputs or ()) <= set(SCALARS))

    def row_count(self) -> int:
        return len(self.ROWS) + len(self.covariates or ()) + 2 * self._targets

    def array_bytes(self) -> float:
        replicates, scalars = len(self.observations), len(self.learned) + len(self.covariates or ()) + 1
        return (
            4 * replicates**2 + 16 * replicates * self._targets + 8 * scalars * self.chains * self.most_draws
        )

    def default_effort(self) -> dict[str, Any]:
        """R-hat and the effective sample size stop a run, so no tolerance is in force unless it is given."""
        return {} if self.samples else {"max_samples": self.max_samples or self.MAX_SAMPLES}

    def completed(self) -> Self:
        process = self.process.completed()
        if "variance" in self.learned:
            process = process.replace(kernel=process.kernel.replace(variance=None))
        if "mean" in self.learned:
            process = process.replace(mean=None)
        return (
            super()
            .completed()
            .replace(process=process, predict_at=self.predict_at and self.predict_at.completed())
        )

    @classmethod
    def prepare(cls, data: dict[str, Any]) -> dict[str, Any]:
        data = _with_plain_covariates(super().prepare(data))
        if isinstance(rows := data.get("observations"), list):
            checks.check_cells(rows)
            data["observations"] = [
                [None if cell != cell else cell for cell in row] if isinstance(row, list) else row
                for row in rows
            ]
        if isinstance(data.get("predict_at"), Sites):
            data["predict_at"] = dict(data["predict_at"])
        return data

    def check(self) -> None:
        self._check_learning()
        super().check()
        checks.check(self)

    @property
    def _targets(self) -> int:
        return self.sites.size + (self.predict_at.size if self.predict_at else 0)

    def _left_out(self) -> list[str]:
        kernel = self.process.kernel
        given = {
            "alpha": self.process.alpha,
            "variance": kernel.variance,
            "lengthscale": kernel.lengthscale if kernel.uses_lengthscale else "unused",
            "noise_variance": self.noise_variance,
            "mean": self.process.mean,
        }
        return [name for name in get_args(Learnable) if given.get(name) is None]

    def _check_learning(self) -> None:
        left_out, learned = self._left_out(), self.learned
        for name in self.learn or ():
            if name == "lengthscale" and not self.process.kernel.uses_lengthscale:
                raise invalid("learn", f"the {self.process.kernel.family} family has no lengthscale to learn")
            if name not in left_out:
                raise invalid(
                    "learn", f"{name} is given, and so fixed; leave out its value, or take it off learn"
                )
        for field, path in WITHOUT_DEFAULT.items():
            if field in left_out and field not in learned:
                raise invalid(path, f"has no default; give it, or add '{field}' to learn")
        for field, prior in self.priors or ():
            if prior is not None and field not in learned:
                raise invalid(f"priors.{field}", f"{field} is not learned here, so it has no prior")
        self.process.check_on(self.sites, "process", needs_alpha=False, lengthscale_learned=True)
