"""`wasserstein` beside a script with ranked weights, the Gaussian map, SciPy's `cdist` and POT.

With one kernel in `sup` the script computes our two bounds. Elsewhere its lower bound is the mean field,
which is quick, and gives a much wider bracket than ours.
"""

import math
import time

import numpy as np
import ot
from scipy.special import exp1

from benchmarks.brackets import LINE, QUADRATIC, SCATTERED, SQUARE, process, request
from benchmarks.speed import Race, Z
from benchmarks.speed.draw_distance import ground
from sdpcore import Result, parse
from sdpcore.fields.kernels import covariance
from sdpcore.fields.norms import norms

TRIAL_SECONDS, LEAST_DRAWS = 0.7, 30
LEFTOVER, REWARD = 1e-4, 0.4


class Script:
    def __init__(self, request):
        self.request, self.rng = request, np.random.default_rng(0)
        coordinates, jitter = request.sites.coordinates(), 1e-10 * np.eye(request.sites.size)
        first, second = (
            np.linalg.cholesky(covariance(law.kernel, coordinates) + jitter).T
            for law in request.sides.values()
        )
        left, _, right = np.linalg.svd(first @ second.T)
        self.factors = left.T @ first, right @ second
        self.alphas = [law.alpha for law in request.sides.values()]
        self.log_jumps = np.linspace(4, -600, 60_000)
        self.levels = exp1(np.exp(self.log_jumps))

    def draw(self):
        arrivals = self.rng.standard_exponential(int(12 * max(self.alphas)) + 12).cumsum()
        weights = []
        for alpha in self.alphas:
            jumps = np.exp(np.interp(arrivals / alpha, self.levels, self.log_jumps))
            jumps = jumps[: np.searchsorted(jumps.cumsum(), (1 - LEFTOVER) * jumps.sum()) + 1]
            weights.append(jumps / jumps.sum())
        white = self.rng.standard_normal((max(map(len, weights)), self.request.sites.size))
        return [(own, white[: len(own)] @ factor) for own, factor in zip(weights, self.factors, strict=True)]

    def upper(self, first, second):
        costs = ground(first[1], second[1], self.request.norm) ** self.request.r
        return ot.emd2(first[0], second[0], costs, check_marginals=False) ** (self.request.p / self.request.r)

    def mean_field(self, first, second):
        return norms(first[0] @ first[1], self.request.norm) - norms(second[0] @ second[1], self.request.norm)

    def median(self, first, second):
        return rewarded_median(*second) - rewarded_median(*first)

    def seconds(self, bound, half_width):
        """Timed briefly, and scaled by the variance left after regressing on the weights' energies."""
        rows, start = [], time.perf_counter()
        while len(rows) < LEAST_DRAWS or time.perf_counter() - start < TRIAL_SECONDS:
            pair = self.draw()
            rows.append([bound(*pair), 1, *(weights @ weights for weights, _ in pair)])
        each, table = (time.perf_counter() - start) / len(rows), np.array(rows)
        slopes = np.linalg.lstsq(table[:, 1:], table[:, 0])[0]
        return each * math.ceil((Z * np.std(table[:, 0] - table[:, 1:] @ slopes) / half_width) ** 2)


def rewarded_median(weights, atoms):
    """One transport problem for each signed site that the plans so far cannot rule out."""
    signed, masses = np.hstack([atoms, -atoms]), np.append(weights, REWARD)
    costs = np.pad(-ground(atoms, atoms, "sup"), (0, 1), constant_values=100.0)
    floors, best, site = np.full(signed.shape[1], -np.inf), np.inf, (weights @ signed).argmax()
    while floors[site] < best - 3e-4:
        costs[-1, :-1] = costs[:-1, -1] = signed[:, site]
        plan = ot.emd(masses, masses, costs + 100, check_marginals=False)
        pull = (plan[-1, :-1] + plan[:-1, -1]) @ signed / 2
        value = -np.vdot(plan, costs) / 2
        best, floors = min(best, value), np.maximum(floors, value + pull[site] - pull)
        site = floors.argmin()
    return best


def timed(lower):
    def baseline(result: Result) -> float:
        """Seconds until both ends meet the request's tolerance."""
        start = time.perf_counter()
        script = Script(parse(result.request))
        set_up, upper, p = time.perf_counter() - start, result.estimate("upper_bound").value, script.request.p
        allowed = script.request.rtol * upper
        ends = (getattr(script, lower), allowed), (script.upper, p * upper ** (p - 1) * allowed)
        return set_up + sum(script.seconds(*end) for end in ends)

    return baseline


SAME = {"NumPy, SciPy, POT": timed("median")}
WIDER = {"NumPy, SciPy, POT, wider bracket": timed("mean_field")}
TARGET = "under 30 s, goal 5 s"
ROUGH = process(0.5, 0.3, "exponential"), process(3, 0.3, "exponential")

RACES = [
    Race("64 sites, alpha 1 and 5, sup", request(LINE, process(1), process(5)), SAME, TARGET),
    Race("64 sites, alpha 10 and 20, sup", request(LINE, process(10), process(20)), SAME, TARGET),
    Race(
        "64 sites, (5, 0.1) and (20, 0.4), sup",
        request(LINE, process(5, 0.1), process(20, 0.4)),
        WIDER,
        TARGET,
    ),
    Race("64 sites, alpha 2 and 3, l2", request(LINE, process(2), process(3), QUADRATIC), WIDER, TARGET),
    Race("64 sites, alpha 10 and 20, l2", request(LINE, process(10), process(20), QUADRATIC), WIDER, TARGET),
    Race("8 sites, alpha 3 and 6", request({"grid": [8]}, process(3), process(6)), SAME),
    Race("12 x 12, exponential, alpha 0.5 and 3, to 0.3%", request(SQUARE, *ROUGH) | {"rtol": 0.003}, SAME),
    Race(
        "100 scattered sites, (2, 0.2) and (8, 0.5), l1",
        request(SCATTERED, process(2), process(8, 0.5), "l1"),
        WIDER,
    ),
    Race("640 sites, alpha 1 and 5", request({"grid": [640]}, process(1), process(5)), SAME),
    Race("64 sites, alpha 50 and 100", request(LINE, process(50), process(100)), WIDER),
]
