"""A sweep: one request that stands for every combination of some fields' values."""

import itertools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel, ValidationError

from sdpcore.errors import Problem, RequestError, invalid
from sdpcore.models.base import plain

if TYPE_CHECKING:
    from sdpcore.models.request import Request

R = TypeVar("R", bound="Request")

MAX_POINTS = 1000
MAX_ROWS = 200_000
MAX_ARRAY_BYTES = 2**30
_SHARED = ("kind", "sweep", "label", "outputs", "confidence", "rtol", "atol", "max_samples", "samples")


def with_first_point(data: dict[str, Any]) -> dict[str, Any]:
    """The request at its sweep's first point, so that a swept field need not be given twice."""
    sweep = data.get("sweep")
    if not isinstance(sweep, Mapping):
        return data
    data = data | {"sweep": {path: plain(values) for path, values in sweep.items()} or None}
    for path, values in (data["sweep"] or {}).items():
        if isinstance(path, str) and isinstance(values, list) and values:
            if path.split(".")[0] in _SHARED:
                raise invalid(f"sweep.{path}", "is the same for the whole job, so it cannot be swept")
            data = _put(data, path.split("."), values[0], path)
    return data


def points(request: R) -> list[tuple[dict[str, Any], R]]:
    """Each combination and its request; the last key of `sweep` runs fastest."""
    sweep = request.sweep or {}
    count = math.prod(map(len, sweep.values()))
    if count > MAX_POINTS:
        raise invalid("sweep", f"has {count:,} combinations; the limit is {MAX_POINTS:,}, so split it")
    combinations = [dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values())]
    found = [(at, _at(request, at) if at else request) for at in combinations]
    if sum(point.row_count() for _, point in found) > MAX_ROWS:
        raise invalid("sweep", f"gives more than {MAX_ROWS:,} rows; split it, or name fewer outputs")
    if sum(point.array_bytes() for _, point in found) > MAX_ARRAY_BYTES:
        raise invalid("sweep", f"gives more than {MAX_ARRAY_BYTES // 2**20:,} MiB of arrays; split it")
    return found


def _at(request: R, at: dict[str, Any]) -> R:
    data = dict(request) | {"sweep": None}
    for path, value in at.items():
        data = _put(data, path.split("."), value, path)
    try:
        return type(request).model_validate(data).completed()
    except ValidationError as error:
        where = ", ".join(f"{path} = {value!r:.40}" for path, value in at.items())
        raise RequestError(
            Problem(path, f"{message} (in the sweep, at {where})") for path, message in problems(error)
        ) from None


def problems(error: ValidationError) -> list[Problem]:
    return [Problem(".".join(map(str, detail["loc"])), detail["msg"]) for detail in error.errors()]


def _put(node: Any, steps: list[str], value: Any, path: str) -> Any:
    """A copy of `node` with `value` at the end of `steps`."""
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if node is None or isinstance(node, Mapping | BaseModel):
        fields = dict(node or {})
        return fields | {step: _put(fields.get(step), rest, value, path)}
    items = plain(node)
    if isinstance(items, list) and step.isdecimal() and int(step) < len(items):
        items[int(step)] = _put(items[int(step)], rest, value, path)
        return items
    raise invalid(f"sweep.{path}", "names no field of the request; write a path such as process.alpha")
