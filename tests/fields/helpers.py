import numpy as np

from sdpcore import Kernel, Sites
from sdpcore.fields import kernels
from sdpcore.fields.field import Field
from sdpcore.fields.limits import check_field


def matern(nu, lengthscale, **more):
    return {"family": "matern", "nu": nu, "lengthscale": lengthscale} | more


def family(name, lengthscale=None, **more):
    return {"family": name, "lengthscale": lengthscale} | more


def grid(*counts, **more):
    return {"grid": list(counts)} | more


def points(count, dimension=2):
    return {"points": np.random.default_rng(count).random((count, dimension))}


def field_of(sites, kernel):
    field = Field(Sites(**sites), Kernel(**kernel))
    check_field(field.sites, field.kernel, "kernel")
    return field


def true_rows(field, sites):
    """Straight from the kernel's formula, in units of the largest variance."""
    return kernels.covariance(field.kernel, field.sites.coordinates(), np.array(sites)) / field.scale**2


def drawn_rows(sampler, size, sites):
    """The covariance that the sampler's draws have, with no Monte Carlo error."""
    white = [sampler.adjoint(np.eye(1, size, site)[0]) for site in sites]
    return sampler.colour(np.array(white, np.float32))
