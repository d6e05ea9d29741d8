"""Priors as a request gives them. What is left out follows the data's scale: see `model`."""

from typing import Annotated

from pydantic import Field

from sdpcore.models.base import Model, Positive, Real, Text, optional

REACH = 20.0  # a log-normal prior is cut this far, in logs, from its median


class LogNormal(Model):
    """The prior of a positive parameter."""

    median: Positive | None = optional("In the parameter's own units.")
    log_sd: Annotated[float, Field(ge=1e-6, le=10)] | None = optional("The sd of its logarithm.")


class Normal(Model):
    """The prior of the mean or of a coefficient."""

    mean: Real | None = optional("In the parameter's own units.")
    sd: Positive | None = optional("Likewise.")


class Priors(Model):
    """Each replaces the default prior of something that is learned."""

    alpha: LogNormal | None = optional("Median 1, log_sd 2.")
    variance: LogNormal | None = optional("Half the data's variance, log_sd 1.5.")
    lengthscale: LogNormal | None = optional("The median distance between sites, log_sd 1.5.")
    noise_variance: LogNormal | None = optional("A quarter of the data's variance, log_sd 2.")
    site_variance: LogNormal | None = optional("Of `site_means`. Half the data's variance, log_sd 1.5.")
    mean: Normal | None = optional("The data's mean, with twice their sd.")
    coefficient: dict[Text, Normal] | None = optional(
        "By covariate. Mean 0, with twice the data's sd over the covariate's."
    )
