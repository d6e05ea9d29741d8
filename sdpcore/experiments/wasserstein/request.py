"""The `wasserstein` request."""

from typing import Literal

from pydantic import Field

from sdpcore.errors import invalid
from sdpcore.experiments.draw_distance.request import DrawDistance
from sdpcore.experiments.wasserstein import sizes
from sdpcore.fields.limits import check_dense, check_field, draw_seconds
from sdpcore.measures.weights import Sticks
from sdpcore.models.laws import FiniteLaw
from sdpcore.models.pair import Order, Pair

BRACKET = ("lower_bound", "upper_bound", "distance")
MAX_ALPHA = 250
MAX_SITES = 4096  # for two processes, whose covariances are diagonalised together
MAX_DRAW_SECONDS = 0.5
MAX_MEASURES = 1000


class Wasserstein(Pair):
    """The nested distance between two laws of random measures: W_p, with W_r as the ground metric."""

    ROWS = (*BRACKET, "norm_gap", "printed_bound")
    DECIDING = BRACKET[:2]
    MAX_SAMPLES = 10**6

    kind: Literal["wasserstein"] = "wasserstein"
    p: Order = Field(1.0, description="The order of the Wasserstein distance between the two laws.")

    @property
    def wants_bracket(self) -> bool:
        return any(map(self.wants, BRACKET))

    def decides(self, row: str) -> bool:
        """Sampling cannot close the gap, so the two bounds decide in place of `distance`."""
        return row != "distance" and (super().decides(row) or (row in BRACKET and self.wants("distance")))

    def rows_on_offer(self) -> tuple[str, ...]:
        return self.ROWS if self.processes else self.ROWS[:-1]

    def between_draws(self) -> DrawDistance:
        """The request for W_r between draws of the same two laws."""
        shared = {name: getattr(self, name) for name in ("sites", "first", "second", "norm", "r")}
        return DrawDistance.model_construct(**shared)

    def array_bytes(self) -> float:
        return 2 * self.between_draws().array_bytes()

    def draw_seconds(self) -> float:
        """Roughly what it takes to draw each process once, and solve the transport to the other side."""
        laws = [Sticks.of(process) for process in self.processes.values()]
        atoms = max(sizes.atoms(law, min(map(sizes.quantum, laws))) for law in laws)
        finite = next((law for law in self.sides.values() if isinstance(law, FiniteLaw)), None)
        if finite is None:
            return sizes.pair_seconds(atoms, atoms, self.sites.size)
        (process,) = self.processes.values()
        columns = [len(measure.weights) for measure in finite.measures]
        solves = sum(sizes.transport_seconds(atoms, count, self.sites.size) for count in columns)
        return 1e-4 + atoms * draw_seconds(self.sites, process.kernel) + solves * (1 + 1 / len(columns))

    def check(self) -> None:
        super().check()
        if not self.processes:
            self.between_draws().check()
            return
        if len(self.processes) == 2 and self.sites.size > MAX_SITES:
            raise invalid("sites", f"{self.sites.size:,} sites are too many here; the limit is {MAX_SITES:,}")
        for path, process in self.processes.items():
            (check_dense if len(self.processes) == 2 else check_field)(
                self.sites, process.kernel, f"{path}.kernel"
            )
            if (process.alpha or 0) > MAX_ALPHA:
                raise invalid(
                    f"{path}.alpha", f"gives too many atoms to transport; the limit here is {MAX_ALPHA}"
                )
        for path, law in self.sides.items():
            if isinstance(law, FiniteLaw) and len(law.measures) > MAX_MEASURES:
                raise invalid(
                    f"{path}.measures", f"against a process the limit is {MAX_MEASURES:,}; list fewer"
                )
        if self.draw_seconds() > MAX_DRAW_SECONDS:
            path, process = min(self.processes.items(), key=lambda item: Sticks.of(item[1]).mean_energy)
            field = "discount" if process.discount > 0.3 else "alpha"
            fewer = "sites" if len(self.processes) == 2 else "sites, measures or atoms"
            raise invalid(
                f"{path}.{field}", f"gives too many atoms to transport; lower it, or use fewer {fewer}"
            )
