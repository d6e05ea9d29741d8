"""From draws to a result's rows, and what the rows say about the fit."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from sdpcore.arrays import Array, Json
from sdpcore.engine.rows import critical_value, measured
from sdpcore.experiments.posterior import diagnostics
from sdpcore.experiments.posterior.model import NOISE, Model
from sdpcore.experiments.posterior.priors import REACH
from sdpcore.experiments.posterior.request import Posterior
from sdpcore.experiments.posterior.scales import DEFAULTS
from sdpcore.result import Estimate

MOST_RHAT, LEAST_ESS = 1.01, 400
# Effective draws for each degree of freedom: the autocorrelation time is estimated, as well as the variance.
DRAWS_A_DEGREE = 2
NEARLY_ALL = 0.9  # clusters a replicate
HEAVY_TAIL = 0.5  # the Pareto shape from which draws have no variance
MEDIAN = "posterior median"

FLOORS = dict.fromkeys((*DEFAULTS, "predictive_sd"), 0.0) | {"clusters": 1.0}

Name = tuple[str, Json]


def describe(
    names: Sequence[Name], draws: Array, confidence: float, linear: Array | None = None
) -> list[Estimate]:
    """A row for each of `draws`, (rows, chains, draws). Its value is its mean, or that of its `linear`."""
    mixing = diagnostics.mixing(draws)
    values, errors, sizes = mean_and_error(draws if linear is None else linear)
    credible = np.quantile(draws, [(1 - confidence) / 2, (1 + confidence) / 2], axis=(1, 2)).T.tolist()
    scaled, _, unit = _standardised(draws)
    sds = unit * scaled.std(axis=(1, 2), ddof=1)
    return [
        measured(
            name,
            at,
            values[row],
            errors[row],
            critical_value(confidence, sizes[row] / DRAWS_A_DEGREE),
            floor=FLOORS.get(name, -math.inf),
            sd=sds[row],
            credible=tuple(credible[row]),
            ess=mixing.bulk[row],
            rhat=None if np.isnan(mixing.rhat[row]) else mixing.rhat[row],
        )
        for row, (name, at) in enumerate(names)
    ]


def mean_and_error(draws: Array) -> tuple[Array, Array, Array]:
    """Each row's mean, its Monte Carlo standard error, and the effective draws behind it."""
    scaled, origin, unit = _standardised(draws)
    sizes = diagnostics.mean_ess(scaled)
    return (
        origin + unit * scaled.mean(axis=(1, 2)),
        unit * scaled.std(axis=(1, 2), ddof=1) / np.sqrt(sizes),
        sizes,
    )


def is_heavy_tailed(draws: Array) -> bool:
    """Whether the typical row of these positive draws has too heavy a tail to average, by Hill's estimate."""
    logs = np.sort(np.log(np.maximum(draws.reshape(len(draws), -1), 1e-300)), axis=1)
    top = logs[:, -1 - math.ceil(min(3 * math.sqrt(logs.shape[1]), logs.shape[1] / 5)) :]
    return bool(np.median(top[:, 1:].mean(axis=1) - top[:, 0]) > HEAVY_TAIL)


def linear_median(draws: Array) -> Array:
    """Draws whose mean is each row's median, and has its Monte Carlo error (Bahadur's representation)."""
    below, median, above = np.quantile(draws, [0.45, 0.5, 0.55], axis=(1, 2), keepdims=True)
    over = draws > median
    return median + (over - over.mean(axis=(1, 2), keepdims=True)) * (above - below) / 0.1


def median_warnings(estimates: Sequence[Estimate]) -> list[str]:
    if not any(row.method == MEDIAN for row in estimates):
        return []
    return [
        "On the data's own scale, these data leave the predictive mean and sd without a stable average, so "
        "those rows are posterior medians. More data, or narrower priors on the variances, would give means."
    ]


def scalar_names(request: Posterior) -> list[Name]:
    plain: list[Name] = [(name, {}) for name in ("clusters", *request.learned) if name != "coefficient"]
    return plain + [("coefficient", {"covariate": name}) for name in request.covariates or ()]


def judge(model: Model, draws: Array) -> Json:
    """The scalar rows, with their tail ESS, and any warning that only the draws can give."""
    request, scales, names = model.request, model.scales, scalar_names(model.request)
    rows = describe(names, draws, request.confidence)
    if model.replicates > 1:
        rows[0] = _allowing_for_unseen(rows[0], draws[0].size, request.confidence, model.replicates)

    reach = np.array([-1, 1]) * ndtri((1 + request.confidence) / 2)
    priors = []
    for name in DEFAULTS:
        if name in request.learned:
            centre, sd = scales.log_prior(name)
            priors.append(scales.unit(name) * np.exp(centre + np.clip(reach * sd, -REACH, REACH)))
    priors += [term.origin + term.unit * (term.centre + reach * term.sd) for term in scales.terms.values()]
    rows[1:] = [
        row.model_copy(update={"prior": tuple(prior.tolist())})
        for row, prior in zip(rows[1:], priors, strict=True)
    ]

    warnings = []
    if rows[0].value >= NEARLY_ALL * model.replicates > 2:
        warnings.append(
            f"The data show no clustering: nearly every replicate sits alone ({rows[0].value:.1f} clusters "
            f"of {model.replicates}), so the fit is close to a plain Gaussian process."
        )
    if rows[0].value < 1.5 and model.replicates > 2:
        warnings.append("The data show no clustering: one field, plus noise, describes every replicate.")
    least = math.exp(model.prior[2, NOISE]) * scales.spread**2
    if any(row.name == "noise_variance" and row.value < 2 * least for row in rows):
        warnings.append(
            "noise_variance fell to the least value allowed, so the data look free of noise. Look for "
            "replicates or sites that were entered twice, or give noise_variance."
        )
    return {"rows": dump(rows), "tails": diagnostics.tail_ess(draws), "warnings": warnings}


def unmet(request: Posterior, judged: Json) -> list[tuple[str, float]]:
    """What is wrong with each deciding row, and how many times the draws it may need."""
    found = []
    for document, tail in zip(judged["rows"], judged["tails"], strict=True):
        row = Estimate(**document)
        if not request.decides(row.name):
            continue
        ess, allowed = min(row.ess or 0, tail), max(request.atol or 0, (request.rtol or 0) * abs(row.value))
        if row.rhat is not None and (row.rhat >= MOST_RHAT or ess < LEAST_ESS):
            more = max(LEAST_ESS / ess, (row.rhat - 1) / (MOST_RHAT - 1))
            found.append((f"{row.title} (R-hat {row.rhat:.3f}, ESS {int(ess)})", more))
        elif 0 < allowed < row.half_width:
            found.append((f"{row.title} (wider than the tolerance)", min(row.half_width / allowed, 1e6) ** 2))
    return found


def dump(rows: Sequence[Estimate]) -> list[Json]:
    return [row.model_dump() for row in rows]


def _allowing_for_unseen(row: Estimate, draws: int, confidence: float, most: int) -> Estimate:
    """Chains that (nearly) never left one count have not shown that no other has probability."""
    unseen = -math.log(1 - confidence) / draws
    if row.half_width >= 2 * unseen:
        return row
    ci = max(row.ci[0] - unseen, 1.0), min(row.ci[1] + unseen, float(most))
    return row.model_copy(update={"ci": ci, "std_error": math.hypot(row.std_error or 0, 1 / draws)})


def _standardised(draws: Array) -> tuple[Array, Array, Array]:
    """Each row within [-1, 1], so that no square overflows, then the origin and unit that bring it back."""
    origin = draws[:, 0, 0]
    shifted = draws - origin[:, None, None]
    unit = abs(shifted).max(axis=(1, 2))
    return shifted / np.where(unit > 0, unit, 1)[:, None, None], origin, unit
