"""Monte Carlo experiments on spatial Dirichlet processes.

Names load on first use, so importing the package costs next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sdpcore.version import __version__ as __version__

if TYPE_CHECKING:
    from sdpcore.client import Client as Client
    from sdpcore.client import Job as Job
    from sdpcore.client import JobError as JobError
    from sdpcore.client import ServiceError as ServiceError
    from sdpcore.engine.executors import run as run
    from sdpcore.errors import RequestError as RequestError
    from sdpcore.experiments.contraction.request import Contraction as Contraction
    from sdpcore.experiments.contraction.request import DiscreteTruth as DiscreteTruth
    from sdpcore.experiments.contraction.request import GaussianTruth as GaussianTruth
    from sdpcore.experiments.contraction.request import HolderTruth as HolderTruth
    from sdpcore.experiments.draw_distance.request import DrawDistance as DrawDistance
    from sdpcore.experiments.mean_field.request import MeanField as MeanField
    from sdpcore.experiments.posterior.request import Posterior as Posterior
    from sdpcore.experiments.sample.request import Sample as Sample
    from sdpcore.experiments.truncation.request import Truncation as Truncation
    from sdpcore.experiments.wasserstein.request import Wasserstein as Wasserstein
    from sdpcore.files import load_request as load_request
    from sdpcore.kinds import parse as parse
    from sdpcore.models.kernel import Kernel as Kernel
    from sdpcore.models.laws import FiniteLaw as FiniteLaw
    from sdpcore.models.laws import Measure as Measure
    from sdpcore.models.laws import Process as Process
    from sdpcore.models.sites import Sites as Sites
    from sdpcore.result import Claim as Claim
    from sdpcore.result import Estimate as Estimate
    from sdpcore.result import Result as Result

_HOMES = {
    "Claim": "result",
    "Client": "client",
    "Contraction": "experiments.contraction.request",
    "DiscreteTruth": "experiments.contraction.request",
    "DrawDistance": "experiments.draw_distance.request",
    "Estimate": "result",
    "FiniteLaw": "models.laws",
    "GaussianTruth": "experiments.contraction.request",
    "HolderTruth": "experiments.contraction.request",
    "Job": "client",
    "JobError": "client",
    "Kernel": "models.kernel",
    "MeanField": "experiments.mean_field.request",
    "Measure": "models.laws",
    "Posterior": "experiments.posterior.request",
    "Process": "models.laws",
    "RequestError": "errors",
    "Result": "result",
    "Sample": "experiments.sample.request",
    "ServiceError": "client",
    "Sites": "models.sites",
    "load_request": "files",
    "Truncation": "experiments.truncation.request",
    "Wasserstein": "experiments.wasserstein.request",
    "parse": "kinds",
    "run": "engine.executors",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sdpcore' has no attribute {name!r}")
    return getattr(import_module(f"sdpcore.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
