"""Time to the same effective sample size of the slowest parameter, for the same model and priors.

A rival runs one chain for a few seconds, and is charged its set-up, one burn-in, and the draws that it would
need at the rate it showed. That flatters it: one chain cannot tell that it is stuck in a mode.
"""

import itertools
import math
import time
from collections.abc import Iterator
from importlib.util import find_spec

import numpy as np
from scipy.spatial.distance import cdist, pdist
from scipy.special import gammaln

from benchmarks.speed import Baseline, Race
from sdpcore import Result
from sdpcore.arrays import Array, Json
from sdpcore.experiments.posterior.diagnostics import mixing

LEARN = ["alpha", "variance", "lengthscale", "noise_variance", "mean"]
LOG_SDS = np.array([2.0, 1.5, 2.0, 1.5])  # of alpha, variance, noise and lengthscale
BURN_IN, TRIAL_SECONDS, LEAST_DRAWS = 100, 4.0, 60
CORRELATIONS = {
    "exponential": lambda distance, xp=np: xp.exp(-distance),
    "matern": lambda distance, xp=np: (1 + 3**0.5 * distance) * xp.exp(-(3**0.5) * distance),
    "squared_exponential": lambda distance, xp=np: xp.exp(-(distance**2) / 2),
}


def simulated(
    replicates: int,
    sites: int,
    alpha: float,
    noise: float,
    family: str = "exponential",
    gaps: float = 0,
    draws: int = 8000,
) -> Json:
    """A request to fit data from the model itself."""
    rng = np.random.default_rng([replicates, sites])
    points, labels = rng.random((sites, 2)), [0]
    for seated in range(1, replicates):
        labels.append(
            max(labels) + 1 if rng.random() < alpha / (alpha + seated) else labels[rng.integers(seated)]
        )
    covariance = CORRELATIONS[family](cdist(points, points) / 0.4)
    atoms = rng.multivariate_normal(np.full(sites, 10.0), covariance, max(labels) + 1, method="eigh")
    values = atoms[labels] + math.sqrt(noise) * rng.standard_normal((replicates, sites))
    return {
        "kind": "posterior",
        "sites": {"points": points.tolist()},
        "process": {"kernel": {"family": family} | ({"nu": 1.5} if family == "matern" else {})},
        "observations": np.where(rng.random(values.shape) < gaps, None, values).tolist(),
        "learn": LEARN,
        "outputs": ["clusters", *LEARN],
        "samples": draws,
        "seed": 1,
    }


class Problem:
    """The data and the default priors, as a rival's script would hold them."""

    def __init__(self, result: Result) -> None:
        request = result.request
        self.values, points = np.array(request["observations"], float), np.array(request["sites"]["points"])
        self.distances, self.correlation = (
            cdist(points, points),
            CORRELATIONS[request["process"]["kernel"]["family"]],
        )
        self.average, self.spread = np.nanmean(self.values), np.nanstd(self.values)
        self.centres = np.log([1, self.spread**2 / 2, self.spread**2 / 4, np.median(pdist(points))])
        self.wanted = min(row.ess for row in result.estimates if row.ess)

    def seconds(self, set_up: float, sampling: float, draws: Array) -> float:
        return set_up + sampling * self.wanted / mixing(draws.T[:, None]).bulk.min()


def gibbs_draws(problem: Problem, rng: np.random.Generator) -> Iterator[list[float]]:
    """Collapsed Gibbs in the kernel's eigenbasis, with tuned Metropolis on each log parameter."""
    gaps = np.isnan(problem.values)
    values = np.where(gaps, problem.average, problem.values)
    (count, sites), mean, logs, steps = values.shape, problem.average, problem.centres.copy(), np.full(4, 0.3)
    labels = np.arange(count)

    def spectrum(log_lengthscale: float) -> tuple[Array, Array]:
        eigenvalues, vectors = np.linalg.eigh(
            problem.correlation(problem.distances / math.exp(log_lengthscale))
        )
        return eigenvalues.clip(0), vectors

    def density(logs: Array, eigenvalues: Array, rotated: Array, sizes: Array, within: float) -> float:
        alpha, variance, noise, _ = np.exp(logs)
        total = variance * eigenvalues + noise / sizes[:, None]
        deviance = (
            (np.log(total) + rotated**2 / total).sum()
            + within / noise
            + sites * (count - len(sizes)) * logs[2]
        )
        seating = len(sizes) * logs[0] + gammaln(alpha) - gammaln(alpha + count)
        return seating - (deviance + (((logs - problem.centres) / LOG_SDS) ** 2).sum()) / 2

    eigenvalues, vectors = spectrum(logs[3])
    for iteration in itertools.count():
        alpha, variance, noise, _ = np.exp(logs)
        rotated, prior = (values - mean) @ vectors, variance * eigenvalues
        shrink = prior / (noise + np.arange(count + 1)[:, None] * prior)
        precision = 0.5 / (noise * (1 + shrink))
        base = np.log(precision).sum(axis=1) / 2 + np.log(np.r_[alpha, 1 : count + 1])
        sizes, totals, clusters = (
            np.bincount(labels, minlength=count + 1),
            np.zeros((count + 1, sites)),
            labels.max() + 1,
        )
        np.add.at(totals, labels, rotated)
        for row, field in enumerate(rotated):
            own = labels[row]
            sizes[own] -= 1
            totals[own] -= field
            if sizes[own] == 0:
                clusters -= 1
                sizes[own], totals[own], labels[labels == clusters] = sizes[clusters], totals[clusters], own
                sizes[clusters], totals[clusters] = 0, 0
            live = sizes[: clusters + 1]
            misfit = ((field - shrink[live] * totals[: clusters + 1]) ** 2 * precision[live]).sum(axis=1)
            labels[row] = own = (base[live] - misfit + rng.gumbel(size=clusters + 1)).argmax()
            sizes[own] += 1
            totals[own] += field
            clusters += own == clusters

        sizes = sizes[:clusters]
        means = totals[:clusters] / sizes[:, None]
        within = ((rotated - means[labels]) ** 2).sum()
        current = density(logs, eigenvalues, means, sizes, within)
        for index in (0, 1, 2, 0, 1, 2, 3):
            step = steps[index] * rng.standard_normal()
            proposed, basis, turned = logs + step * (np.arange(4) == index), (eigenvalues, vectors), means
            if index == 3:
                proposed[1] += step  # the data fix little but the ratio of variance to lengthscale
                basis = spectrum(proposed[3])
                turned = means @ vectors.T @ basis[1]
            there = density(proposed, basis[0], turned, sizes, within)
            if accepted := there - current > -rng.standard_exponential():
                logs, (eigenvalues, vectors), means, current = proposed, basis, turned, there
            steps[index] *= math.exp((accepted - 0.44) * 0.3 * (iteration < BURN_IN))

        prior, error = math.exp(logs[1]) * eigenvalues, math.exp(logs[2]) / sizes[:, None]
        ones, weights = vectors.sum(axis=0), 1 / (prior + error)
        information = (weights * ones**2).sum() + 1 / (2 * problem.spread) ** 2
        score = (weights * ones * means).sum() + (problem.average - mean) / (2 * problem.spread) ** 2
        change = score / information + rng.standard_normal() / math.sqrt(information)
        mean += change
        if gaps.any():
            atoms = rng.normal(prior * weights * (means - change * ones), np.sqrt(prior * weights * error))
            values[gaps] = rng.normal(mean + (atoms @ vectors.T)[labels][gaps], math.exp(logs[2] / 2))
        yield [clusters, *np.exp(logs), mean]


def numpy_gibbs(result: Result) -> float:
    start = time.process_time()
    problem = Problem(result)
    chain = gibbs_draws(problem, np.random.default_rng(1))
    for _ in range(BURN_IN):
        next(chain)
    warmed, draws = time.process_time(), []
    while len(draws) < LEAST_DRAWS or time.process_time() - warmed < TRIAL_SECONDS:
        draws.append(next(chain))
    return problem.seconds(warmed - start, time.process_time() - warmed, np.array(draws))


def numpyro_nuts(result: Result) -> float:
    """NUTS on 20 sticks with the labels summed out."""
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro import distributions as laws

    start, problem, sticks = time.process_time(), Problem(result), 20
    sites = problem.values.shape[1]

    def model() -> None:
        alpha, variance, noise, lengthscale = jnp.exp(
            numpyro.sample("logs", laws.Normal(problem.centres, LOG_SDS))
        )
        mean = numpyro.sample("mean", laws.Normal(problem.average, 2 * problem.spread))
        left = -numpyro.sample("breaks", laws.Exponential(jnp.ones(sticks - 1))) / alpha
        log_weights = jnp.append(jnp.log(-jnp.expm1(left)), 0) + jnp.append(0, jnp.cumsum(left))
        lower = jnp.linalg.cholesky(problem.correlation(problem.distances / lengthscale, jnp))
        white = numpyro.sample("white", laws.Normal(jnp.zeros((sticks, sites))))
        atoms = mean + jnp.sqrt(variance) * white @ lower.T
        fits = laws.Normal(atoms, jnp.sqrt(noise)).log_prob(problem.values[:, None]).sum(axis=2)
        numpyro.factor("fit", jax.nn.logsumexp(fits + log_weights, axis=1).sum())

    sampler = numpyro.infer.MCMC(
        numpyro.infer.NUTS(model), num_warmup=300, num_samples=300, progress_bar=False
    )
    sampler.run(jax.random.key(1))
    jax.block_until_ready(sampler.get_samples())
    first = time.process_time()
    # The draws are timed apart from the warm-up, so that only they are scaled.
    step = jax.jit(lambda state: sampler.sampler.sample(state, (), {}))
    state = jax.block_until_ready(step(sampler.last_state))
    compiled, draws = time.process_time(), []
    for _ in range(sampler.num_samples):
        state = step(state)
        draws.append(np.r_[state.z["logs"], state.z["mean"]])
    sampling = time.process_time() - compiled
    return problem.seconds(first - start - sampling, sampling, np.array(draws, float))


GIBBS: dict[str, Baseline] = {"NumPy Gibbs": numpy_gibbs}
PEERS: dict[str, Baseline] = {"NumPyro": numpyro_nuts} if find_spec("numpyro") else {}

RACES = [
    Race("50 replicates x 80 sites", simulated(50, 80, 30, 2.0), GIBBS, "10x"),
    Race("60 x 12", simulated(60, 12, 2, 0.5), GIBBS | PEERS, "10x Gibbs, 2x the peer"),
    Race("20 x 5, Matern", simulated(20, 5, 1, 0.3, "matern"), GIBBS),
    Race("90 x 150, 4% missing", simulated(90, 150, 50, 1.0, gaps=0.04, draws=2000), GIBBS),
    Race("100 x 30, 30% missing", simulated(100, 30, 5, 0.5, gaps=0.3, draws=2000), GIBBS),
    Race("100 x 150", simulated(100, 150, 5, 0.5, "squared_exponential", draws=1000), GIBBS),
    Race("1,000 x 150", simulated(1000, 150, 5, 0.5, "squared_exponential", draws=1000), GIBBS),
]
