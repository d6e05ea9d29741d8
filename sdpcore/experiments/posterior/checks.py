"""What a posterior request is refused for. Light enough to run at submission."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sdpcore.errors import invalid, nearest
from sdpcore.experiments.posterior.scales import Scales
from sdpcore.experiments.posterior.schedule import Schedule
from sdpcore.fields import convolution
from sdpcore.fields.limits import check_dense
from sdpcore.fields.terms import Terms
from sdpcore.models.sweep import MAX_ARRAY_BYTES

if TYPE_CHECKING:
    from sdpcore.experiments.posterior.request import Posterior

MAX_REPLICATES, MAX_SITES, MAX_NEW_SITES, MAX_COVARIATES = 10_000, 2_000, 20_000, 50
MAX_CELLS = 2_000_000
MAX_STORED_BYTES = 4 * 2**30
MAX_ITERATION_SECONDS = 5.0
LEAST_DRAWS = 4


def check_cells(rows: list[Any]) -> None:
    """Before each cell is validated, which is what takes the time."""
    if len(rows) > MAX_REPLICATES:
        raise invalid("observations", f"has {len(rows):,} replicates; the limit is {MAX_REPLICATES:,}")
    if (cells := sum(len(row) for row in rows if isinstance(row, list))) > MAX_CELLS:
        raise invalid("observations", f"has {cells:,} cells; the limit is {MAX_CELLS:,}, so fit a part")


def check(request: "Posterior") -> None:
    if request.sites.size > MAX_SITES:
        raise invalid(
            "sites", f"{request.sites.size:,} sites are too many to fit; the limit is {MAX_SITES:,}"
        )
    check_dense(request.sites, request.process.kernel, "process.kernel")
    _check_observations(request)
    _check_new_sites(request)
    _check_covariates(request)
    Scales(request).check()
    _check_effort(request)


def _check_observations(request: "Posterior") -> None:
    sites, replicates = request.sites.size, len(request.observations)
    for index, row in enumerate(request.observations):
        if len(row) != sites:
            raise invalid(
                f"observations.{index}",
                f"has {len(row)} values; a replicate needs a value or null for each of {sites} sites",
            )
    values = np.array(request.observations, float)
    if request.transform and (values <= 0).any():
        row, site = np.argwhere(values <= 0)[0]
        raise invalid(
            f"observations.{row}.{site}",
            f"is {values[row, site]:g}, but the log transform needs values above 0; "
            "add a constant to the data, or leave out transform",
        )
    holdout = request.holdout or []
    if len(set(holdout)) < len(holdout):
        raise invalid("holdout", "names a replicate twice; list each once")
    for held in holdout:
        if held >= replicates:
            raise invalid("holdout", f"there is no replicate {held}; they run from 0 to {replicates - 1}")
        if np.isnan(values[held]).all():
            raise invalid("holdout", f"replicate {held} has no observed value to score; take it off the list")
    if np.isnan(values[request.fitted]).all():
        raise invalid("holdout" if holdout else "observations", "leaves no observed value to fit")


def _check_new_sites(request: "Posterior") -> None:
    new, sites, process = request.predict_at, request.sites, request.process
    if new is None:
        return
    if new.size > MAX_NEW_SITES:
        raise invalid("predict_at", f"has {new.size:,} sites; the limit is {MAX_NEW_SITES:,}, so thin them")
    if (new.dimension, not new.lonlat) != (sites.dimension, not sites.lonlat):
        form = "lonlat" if sites.lonlat else f"a grid or points with {sites.dimension} coordinates"
        raise invalid("predict_at", f"give it as the sites are given: {form}")
    if isinstance(process.mean, list):
        raise invalid("process.mean", "one value a site says nothing of predict_at; make it a covariate")
    if any(term.kernel.values for term in Terms.of(process.kernel).correlated):
        raise invalid(
            "predict_at", "a matrix kernel knows no new sites; add them to sites, with null observations"
        )
    for term in Terms.of(process.kernel, "process.kernel").correlated:
        if term.kernel.knots and term.kernel.lengthscale:
            convolution.check_reach(new, term.kernel, term.path)


def _check_covariates(request: "Posterior") -> None:
    covariates, replicates = request.covariates or {}, len(request.observations)
    if len(covariates) > MAX_COVARIATES:
        raise invalid("covariates", f"has {len(covariates)} names; the limit is {MAX_COVARIATES}")
    places = [("covariates", covariates, request.sites.size)]
    if new := request.predict_at:
        if set(new.covariates or ()) != set(covariates):
            wanted = f"give exactly the fit's covariates: {', '.join(covariates)}"
            raise invalid("predict_at.covariates", wanted if covariates else "the fit has no covariates")
        places.append(("predict_at.covariates", new.covariates or {}, new.size))
    for path, given, sites in places:
        for name, values in given.items():
            rows: list[Any] = values if isinstance(values[0], list) else [values] * replicates
            if len(rows) != replicates or set(map(len, rows)) != {sites}:
                raise invalid(
                    f"{path}.{name}",
                    f"give one value for each of {sites} sites, or {replicates} rows of them",
                )
    for name in (request.priors and request.priors.coefficient) or ():
        if name not in covariates:
            raise invalid(
                f"priors.coefficient.{name}",
                f"no such covariate; did you mean '{nearest(name, covariates)}'?",
            )


def _check_effort(request: "Posterior") -> None:
    effort = "samples" if request.samples else "max_samples"
    if request.most_draws < LEAST_DRAWS:
        least = LEAST_DRAWS * request.chains
        raise invalid(effort, f"counts draws over all {request.chains} chains, so give at least {least}")
    schedule = Schedule(request)
    if schedule.iteration_seconds > MAX_ITERATION_SECONDS:
        raise invalid("observations", "a table this large, with these gaps, would take days; fit fewer sites")
    if request.array_bytes() > MAX_ARRAY_BYTES or schedule.stored_bytes() > MAX_STORED_BYTES:
        if request.predict_at and request.predict_at.size > request.sites.size:
            raise invalid("predict_at", f"needs too much memory; give fewer new sites, or lower {effort}")
        raise invalid(effort, "the draws would need too much memory; lower it")
