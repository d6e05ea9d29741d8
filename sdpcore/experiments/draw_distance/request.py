"""The `draw_distance` request."""

from typing import Literal

from sdpcore.errors import invalid
from sdpcore.experiments.draw_distance.ladder import MAX_ARCS, ladder, most_atoms, transport_seconds
from sdpcore.fields.limits import check_field
from sdpcore.models.laws import FiniteLaw
from sdpcore.models.pair import Pair

QUANTILES = (0.05, 0.5, 0.95)
MAX_PAIRS = 10**6
MAX_EXACT_SECONDS = 300


class DrawDistance(Pair):
    """W_r between one independent draw from each of two laws: its mean and its quantiles."""

    ROWS = ("mean_distance", "quantile")
    DECIDING = ("mean_distance",)

    kind: Literal["draw_distance"] = "draw_distance"

    @property
    def finite_laws(self) -> tuple[FiniteLaw, FiniteLaw] | None:
        """Both sides, if neither is a process. The answer is then exact."""
        first, second = self.first, self.second
        return (first, second) if isinstance(first, FiniteLaw) and isinstance(second, FiniteLaw) else None

    def row_count(self) -> int:
        return 1 + len(QUANTILES)

    def array_bytes(self) -> float:
        if not self.finite_laws:
            return 0
        first, second = self.finite_laws
        pairs = len(first.measures) * len(second.measures)
        return 8 * (pairs if pairs > 1 else most_atoms(first) * most_atoms(second))

    def exact_seconds(self) -> float:
        """Roughly what solving every pair of two finite laws' measures takes."""
        assert self.finite_laws
        counts = [len(law.measures) for law in self.finite_laws]
        rows, columns = (sum(len(measure.weights) for measure in law.measures) for law in self.finite_laws)
        return (
            counts[0] * counts[1] * transport_seconds(rows / counts[0], columns / counts[1], self.sites.size)
        )

    def check(self) -> None:
        super().check()
        for path, process in self.processes.items():
            check_field(self.sites, process.kernel, f"{path}.kernel")
        if not self.finite_laws:
            ladder(self)
            return
        first, second = self.finite_laws
        if most_atoms(first) * most_atoms(second) > MAX_ARCS:
            raise invalid(
                "second.measures",
                f"{most_atoms(first):,} atoms against {most_atoms(second):,} are too many; "
                f"their product may be {MAX_ARCS:,}, so merge or drop the lightest",
            )
        pairs = len(first.measures) * len(second.measures)
        if pairs > MAX_PAIRS or self.exact_seconds() > MAX_EXACT_SECONDS:
            raise invalid(
                "second.measures",
                f"{pairs:,} pairs of measures of this size are too many to solve; list fewer, or fewer atoms",
            )
