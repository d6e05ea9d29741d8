"""The `contraction` request."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag

from sdpcore.errors import invalid
from sdpcore.fields.limits import check_dense
from sdpcore.models.base import LARGEST, Items, Model, Norm, Positive, integer
from sdpcore.models.kernel import Kernel
from sdpcore.models.laws import Measure, Process
from sdpcore.models.pair import Order
from sdpcore.models.request import EFFORT, Request

DISTANCES = ("mixing_distance", "hellinger", "total_variation")
MAX_SITES, MAX_SIZE, MAX_DATA_SETS, MAX_TRUE_ATOMS = 1024, 10**5, 4096, 2000
MAX_ALPHA, MAX_DISCOUNT = 100, 0.5
MAX_SWEEP_SECONDS = 2.0
# Past this order W_r is set by tails of a continuous truth that thousands of its draws do not reach.
MAX_CONTINUOUS_ORDER = 4


class GaussianTruth(Model):
    """Each replicate's field is a draw from N(0, `kernel`)."""

    family: Literal["gaussian"] = "gaussian"
    kernel: Kernel


class DiscreteTruth(Measure):
    """Each replicate's field is one of `atoms`."""

    family: Literal["discrete"] = "discrete"


class HolderTruth(Model):
    """Each replicate's field is a random series with bounded coefficients, inside a Holder ball."""

    family: Literal["holder"] = "holder"
    smoothness: Annotated[float, Field(ge=0.01, le=4)] = Field(description="The ball's exponent.")
    radius: Positive = Field(description="No draw has a larger Holder norm.")


def _family(truth: Any) -> str:
    return f"<{truth.get('family') if isinstance(truth, Mapping) else getattr(truth, 'family', None)}>"


Truth = Annotated[
    Annotated[GaussianTruth, Tag("<gaussian>")]
    | Annotated[DiscreteTruth, Tag("<discrete>")]
    | Annotated[HolderTruth, Tag("<holder>")],
    Discriminator(
        _family,
        custom_error_type="family",
        custom_error_message="should be an object whose family is gaussian, discrete or holder",
    ),
]


def sweep_seconds(size: int, clusters: float, sites: int) -> float:
    """Roughly what one sweep of the sampler takes."""
    return 5e-5 + size * (clusters + 10) * (sites + 16) * 4e-10


class Contraction(Request):
    """Simulate data from `truth`, fit the prior `process`, and measure how far the posterior is."""

    ROWS = (*DISTANCES, "slope", "printed_slope")

    STOPS = False

    kind: Literal["contraction"] = "contraction"
    process: Process = Field(description="The prior, fixed as given.")
    truth: Truth = Field(description="The law that the replicates' fields really have.")
    noise_variance: Annotated[float, Field(ge=1e-100, le=LARGEST)] = Field(description="Known to the fit.")
    sample_sizes: Items[Annotated[int, *integer(2, MAX_SIZE)]] = Field(
        description="Replicates in a data set."
    )
    replicates: Annotated[int, *integer(2, MAX_DATA_SETS)] = Field(10, description="Data sets of each size.")
    norm: Norm = Field("sup", description="The distance between two fields.")
    r: Order = Field(1.0, description="The order of the Wasserstein distance between mixing laws.")
    warmup: Annotated[int, *integer(1, 10**6)] = Field(
        200, description="Sweeps before the first draw. The draws are spread over as many again."
    )
    draws: Annotated[int, *integer(2, 1000)] = Field(12, description="Posterior draws from each data set.")

    @property
    def distances(self) -> list[str]:
        """Those to be measured: the ones named in `outputs`, or all that the truth has if it names none."""
        offered = [name for name in DISTANCES if name in self.rows_on_offer()]
        return [name for name in offered if self.wants(name)] or offered

    def has_printed_rate(self, distance: str) -> bool:
        """The article's rate for the mixing law needs the smoothness of a Holder ball."""
        return distance != "mixing_distance" or isinstance(self.truth, HolderTruth)

    def rows_on_offer(self) -> tuple[str, ...]:
        distances = DISTANCES[:1] if isinstance(self.truth, HolderTruth) else DISTANCES
        return distances + (("slope", "printed_slope") if len(self.sample_sizes) > 1 else ())

    def row_count(self) -> int:
        return len(DISTANCES) * (len(self.sample_sizes) + 2)

    def completed(self) -> Self:
        truth = self.truth
        truth = truth.replace(kernel=truth.kernel.completed()) if isinstance(truth, GaussianTruth) else truth
        return super().completed().replace(process=self.process.completed(), truth=truth)

    def check(self) -> None:
        for name in EFFORT:
            if getattr(self, name) is not None:
                raise invalid(name, "contraction has no stopping rule; leave it out, and set replicates")
        super().check()
        if self.sites.size > MAX_SITES:
            raise invalid("sites", f"{self.sites.size:,} sites are too many here; the limit is {MAX_SITES:,}")
        self._check_prior()
        self._check_truth()
        self._check_sizes()

    def _check_prior(self) -> None:
        self.process.check_on(self.sites, "process")
        check_dense(self.sites, self.process.kernel, "process.kernel")
        for name, most in (("alpha", MAX_ALPHA), ("discount", MAX_DISCOUNT)):
            if getattr(self.process, name) > most:
                raise invalid(
                    f"process.{name}", f"gives a posterior draw too many atoms; the limit is {most:g}"
                )

    def _check_truth(self) -> None:
        truth = self.truth
        if isinstance(truth, DiscreteTruth):
            truth.check_on(self.sites, "truth")
            if len(truth.atoms) > MAX_TRUE_ATOMS:
                raise invalid("truth.atoms", f"are too many; the limit is {MAX_TRUE_ATOMS:,}")
        elif self.r > MAX_CONTINUOUS_ORDER:
            raise invalid("r", f"may be at most {MAX_CONTINUOUS_ORDER} unless the truth is discrete")
        if isinstance(truth, GaussianTruth):
            truth.kernel.check_on(self.sites, "truth.kernel")
            check_dense(self.sites, truth.kernel, "truth.kernel")
        if isinstance(truth, HolderTruth) and self.sites.dimension > 3:
            raise invalid("sites", "a holder truth takes sites in up to 3 dimensions")

    def _check_sizes(self) -> None:
        if len(set(self.sample_sizes)) < len(self.sample_sizes):
            raise invalid("sample_sizes", "lists a size twice; for more data sets, raise replicates")
        if self.replicates * len(self.sample_sizes) > MAX_DATA_SETS:
            raise invalid("replicates", f"gives more than {MAX_DATA_SETS:,} data sets in all; lower it")
        size = max(self.sample_sizes)
        if sweep_seconds(size, self._most_clusters(size), self.sites.size) > MAX_SWEEP_SECONDS:
            raise invalid(
                "sample_sizes",
                f"{size:,} replicates at {self.sites.size:,} sites could make too many clusters to fit; "
                "lower it, or use fewer sites",
            )

    def _most_clusters(self, size: int) -> float:
        """What the prior expects, and one more for each true atom. A continuous truth may seat all apart."""
        if not isinstance(self.truth, DiscreteTruth):
            return size
        expected = (1 + (self.process.alpha or 0)) * math.log(size) * size**self.process.discount
        return min(len(self.truth.atoms) + expected, size)
