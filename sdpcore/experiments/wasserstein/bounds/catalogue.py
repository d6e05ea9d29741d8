"""Every construction that a pilot may choose, by name."""

from sdpcore.experiments.wasserstein.bounds.bound import Bound
from sdpcore.experiments.wasserstein.bounds.clusters import Clusters
from sdpcore.experiments.wasserstein.bounds.couplings import AdaptedRotations, Rescaling, SharedRanks
from sdpcore.experiments.wasserstein.bounds.forms import SharedForms
from sdpcore.experiments.wasserstein.bounds.maps import MeanField, NormIntegral, SingularValues, Spread
from sdpcore.experiments.wasserstein.bounds.median import Median
from sdpcore.experiments.wasserstein.bounds.merging import Merging
from sdpcore.experiments.wasserstein.bounds.potentials import BasePotential, SharedPotentials

UPPER: dict[str, type[Bound]] = {"ranks": SharedRanks, "rotations": AdaptedRotations}
LOWER: dict[str, type[Bound]] = {
    "shared_potentials": SharedPotentials,
    "base_potential": BasePotential,
    "clusters": Clusters,
    "median": Median,
    "merging": Merging,
    "forms": SharedForms,
    "singular_values": SingularValues,
    "spread": Spread,
    "mean_field": MeanField,
    "norm_integral": NormIntegral,
}
# These see no more than W_1 does, so in `l2` with p and r at least 2 they are not worth a trial.
FIRST_ORDER = {"shared_potentials", "base_potential", "median", "merging", "spread"}
BOUNDS = UPPER | LOWER | {"rescaling": Rescaling}
