"""The kinds of experiment, and reading a request for one of them."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from sdpcore.errors import RequestError, invalid, nearest
from sdpcore.models.request import Request
from sdpcore.models.sweep import problems

if TYPE_CHECKING:
    from sdpcore.engine.experiment import Experiment

# A kind lives in `sdpcore.experiments.<kind>`: `request.<Name>` and `experiment.<Name>Experiment`.
KINDS = {
    "truncation": "Truncation",
    "wasserstein": "Wasserstein",
    "draw_distance": "DrawDistance",
    "mean_field": "MeanField",
    "sample": "Sample",
    "posterior": "Posterior",
    "contraction": "Contraction",
}

RequestLike = Request | Mapping[str, Any]


def request_model(kind: str) -> type[Request]:
    return getattr(import_module(f"sdpcore.experiments.{kind}.request"), KINDS[kind])


def experiment_for(request: Request) -> "Experiment[Any]":
    module = import_module(f"sdpcore.experiments.{request.kind}.experiment")
    return getattr(module, f"{KINDS[request.kind]}Experiment")(request)


def validate(request: RequestLike) -> Request:
    """The typed request as it was given. Raises `RequestError`, which names each bad field."""
    if not isinstance(request, Request | Mapping):
        raise invalid("", f"a request is an object with a kind and sites, not a {type(request).__name__}")
    fields = dict(request)
    kind = fields.get("kind")
    if not isinstance(kind, str) or kind not in KINDS:
        hint = "" if kind is None else f"; did you mean '{nearest(kind, KINDS)}'?"
        raise invalid("kind", f"should be one of {', '.join(KINDS)}{hint}")
    try:
        return request_model(kind).model_validate(fields)
    except ValidationError as error:
        raise RequestError(problems(error)) from None


def parse(request: RequestLike) -> Request:
    """The request as it will run: checked at every point of its sweep, with its seed and defaults."""
    completed = validate(request).completed()
    completed.points()
    return completed
