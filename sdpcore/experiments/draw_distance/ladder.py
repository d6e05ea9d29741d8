"""How many atoms each draw has. Light enough to run at submission.

Every pair of draws is solved on the lowest rung. Each further rung doubles the atoms, and a pair climbs to it
with a known chance.
"""

import math
from bisect import bisect
from dataclasses import dataclass

import numpy as np

from sdpcore.arrays import Array
from sdpcore.errors import invalid
from sdpcore.fields.limits import draw_seconds
from sdpcore.measures.weights import Sticks
from sdpcore.models.laws import FiniteLaw, Process
from sdpcore.models.pair import Pair

MAX_ATOMS = 5000
MAX_ARCS = 25 * 10**6
MAX_VALUES = 2**25  # atoms x sites, in one draw
MAX_PAIR_SECONDS = 4.0
MAX_LEFTOVER = 0.025
# The lowest rung's leftover, as a share of the distance's relative spread. Atoms are dearer with a discount.
PRECISION, DISCOUNTED_PRECISION = 0.01, 0.06
QUANTILE_GAIN = 30  # quantiles come from the lowest rung, so it is finer when they decide stopping
# It need not be much smaller than the top rung's, whose effect stays in the interval anyway.
ABOVE_TOP, COARSEST = 16, 0.08
LEAST_CHANCE = 1 / 32


@dataclass(frozen=True)
class Ladder:
    atoms: list[tuple[int, int]]
    """Of the two sides, on each rung."""
    chances: list[float]
    """That a pair gets to each rung."""
    leftovers: tuple[float, float]
    """The root mean square of the mass that each side's last atom takes on the top rung."""
    seconds: float
    """What a pair takes on average."""


def transport_seconds(rows: float, columns: float, sites: int) -> float:
    """Roughly what the ground distances and the simplex take."""
    return 1e-5 + rows * columns * (3e-8 + 3e-11 * sites)


def most_atoms(law: FiniteLaw) -> int:
    return max(len(measure.weights) for measure in law.measures)


def ladder(request: Pair) -> Ladder:
    """Raises if a draw would need more atoms than can be solved."""
    spread = math.sqrt(sum(Sticks.of(law).mean_energy for law in request.processes.values()))
    first, second = (_Depths.of(request, path, spread) for path in request.sides)
    atoms = [(first.lowest, second.lowest)]
    while atoms[-1] != (first.top, second.top):
        atoms.append((first.after(atoms[-1][0]), second.after(atoms[-1][1])))
    seconds = [_pair_seconds(request, *counts) for counts in atoms]
    chances = [1.0]
    for (rows, columns), cost in zip(atoms, seconds[1:], strict=False):
        # Chances in proportion to step / sqrt(cost) minimise variance x time. The factor of 10 keeps a step's
        # variance small even beside what the controls leave.
        step = (first.leftover(rows) + second.leftover(columns)) / 2 * _growth(request.r) / spread
        ratio = seconds[0] / cost
        chances.append(min(max(10 * step * math.sqrt(ratio), LEAST_CHANCE * chances[-1]), ratio, chances[-1]))
    leftovers = first.leftover(first.top), second.leftover(second.top)
    return Ladder(atoms, chances, leftovers, float(np.dot(chances, seconds)))


@dataclass(frozen=True)
class _Depths:
    """One side's atoms on the lowest and the top rung."""

    lowest: int
    top: int
    log_leftovers: Array | None = None

    def after(self, atoms: int) -> int:
        """The next rung's atoms."""
        return 2 * atoms if 2.5 * atoms <= self.top else self.top

    def leftover(self, atoms: int) -> float:
        return 0.0 if self.log_leftovers is None else math.exp(self.log_leftovers[atoms - 1])

    @classmethod
    def of(cls, request: Pair, path: str, spread: float) -> "_Depths":
        law = request.sides[path]
        if isinstance(law, FiniteLaw):
            return cls(most_atoms(law), most_atoms(law))
        logs = _log_leftovers(Sticks.of(law), _most_affordable(request, law))
        if math.exp(logs[-1]) * _growth(request.r) > MAX_LEFTOVER:
            raise _too_many_atoms(request, path, logs)
        precision = PRECISION + (DISCOUNTED_PRECISION - PRECISION) * min(2 * law.discount, 1)
        precision /= QUANTILE_GAIN ** (1 - law.discount) if request.decides("quantile") else 1
        wanted = max(precision * spread / _growth(request.r), min(ABOVE_TOP * math.exp(logs[-1]), COARSEST))
        # The top is deep enough for a leftover atom that lies 20 times the distance away.
        lowest, top = np.searchsorted(-logs, [-math.log(wanted), 25 + 3 * (request.r - 1)]) + 1
        return cls(int(min(lowest, len(logs))), int(min(top, len(logs))), logs)


def _growth(r: float) -> float:
    """About how much more a light atom counts in W_r than in W_1."""
    return math.exp((r - 1) / 2)


def _log_leftovers(sticks: Sticks, atoms: int) -> Array:
    """log sqrt(E rho^2) after 0, 1, ... sticks, from the second moment of each 1 - V_j."""
    kept = sticks.alpha + sticks.discount * np.arange(1, atoms)
    total = kept + 1 - sticks.discount
    return np.r_[0, np.cumsum(np.log(kept * (kept + 1) / (total * (total + 1)))) / 2]


def _pair_seconds(request: Pair, rows: int, columns: int) -> float:
    drawing = (
        atoms * (4e-9 * request.sites.size + draw_seconds(request.sites, law.kernel))
        for atoms, law in zip((rows, columns), request.sides.values(), strict=True)
        if isinstance(law, Process)
    )
    return sum(drawing) + transport_seconds(rows, columns, request.sites.size)


def _most_affordable(request: Pair, process: Process) -> int:
    sites = request.sites.size
    given = [most_atoms(law) for law in request.sides.values() if isinstance(law, FiniteLaw)]
    most = min(MAX_ATOMS, MAX_VALUES // sites, MAX_ARCS // max(given, default=1))
    drawing = 2 * draw_seconds(request.sites, process.kernel)

    def seconds(atoms: int) -> float:
        return atoms * drawing + transport_seconds(atoms, max(given, default=atoms), sites)

    return max(bisect(range(1, most + 1), MAX_PAIR_SECONDS, key=seconds), 2)


def _too_many_atoms(request: Pair, path: str, logs: Array) -> Exception:
    leftover = math.exp(logs[-1])
    culprit = f"{path}.discount" if request.processes[path].discount else f"{path}.alpha"
    culprit = "r" if leftover <= MAX_LEFTOVER else culprit
    fewer = ", or use fewer sites" if len(logs) < MAX_ATOMS else ""
    return invalid(
        culprit,
        f"a draw of {path} can have {len(logs):,} atoms here, which leave {leftover:.2g} of its mass over, "
        f"and r = {request.r:g} allows {MAX_LEFTOVER / _growth(request.r):.2g}; lower it{fewer}",
    )
