"""The base of every request model, and the number types they share."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    ModelWrapValidatorHandler,
    Tag,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

from sdpcore.errors import Problem, RequestError, nearest

LARGEST = 1e100  # squares and sums of numbers this large still fit a float
SUM_TOLERANCE = 1e-6

T = TypeVar("T")


def plain(value: Any) -> Any:
    """Arrays, series, tuples and ranges as lists; NumPy scalars as Python numbers."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [item if type(item) is float else plain(item) for item in value]
    return value


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def integer(least: int, most: int) -> Any:
    """Constraints for `Annotated[int, *integer(...)]`, which takes 1e6 for a million."""
    return Field(ge=least, le=most), BeforeValidator(_whole)


def optional(description: str, **constraints: Any) -> Any:
    """A field that is left out of the echoed request unless it is given."""
    return Field(None, description=description, exclude_if=lambda value: value is None, **constraints)


Items = Annotated[list[T], Field(min_length=1, fail_fast=True)]
Real = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
Positive = Annotated[float, Field(gt=0, le=LARGEST)]
NonNegative = Annotated[float, Field(ge=0, le=LARGEST)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Text = Annotated[str, Field(max_length=1000)]
Norm = Literal["sup", "l2", "l1"]

# A tag in angle brackets picks one side of a union, and is left out of an error's path.
OneOrMany = Annotated[
    Annotated[T, Tag("<one>")] | Annotated[Items[T], Tag("<many>")],
    Discriminator(lambda value: "<many>" if isinstance(value, list) else "<one>"),
]


class Model(BaseModel):
    """Strict and immutable. Takes NumPy arrays for lists, and reports errors by the user's own paths."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False, defer_build=True)

    def check(self) -> None:
        """Raise `invalid(path, message)` for what no single field's type can catch."""

    def replace(self, **changes: Any) -> Self:
        """A copy with these fields changed, not validated again."""
        return self.model_copy(update=changes)

    @classmethod
    def prepare(cls, data: dict[str, Any]) -> dict[str, Any]:
        """The input, in the form that the fields' types describe."""
        return {name: plain(value) for name, value in data.items()}

    @model_validator(mode="wrap")
    @classmethod
    def _validate(cls, data: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if isinstance(data, cls):
            return data
        try:
            model = handler(cls.prepare(dict(data)) if isinstance(data, Mapping) else data)
            model.check()
        except ValidationError as error:
            problems = [cls._explain(detail) for detail in error.errors(include_url=False)]
        except RequestError as error:
            problems = error.problems
        else:
            return model
        raise ValidationError.from_exception_data(cls.__name__, list(map(_detail, problems)), hide_input=True)

    @classmethod
    def _explain(cls, detail: ErrorDetails) -> Problem:
        path = ".".join(str(part) for part in detail["loc"] if not str(part).startswith("<"))
        if detail["type"] == "extra_forbidden":
            name = detail["loc"][-1]
            return Problem(str(name), f"unknown field; did you mean '{nearest(name, cls.model_fields)}'?")
        if detail["type"] == "missing":
            return Problem(path, "this field is required")
        if detail["type"] == "model_type":
            return Problem(path, f"should be an object with fields from: {', '.join(cls.model_fields)}")
        message = detail["msg"].removeprefix("Input ").replace(f"{(10**100)}", "1e100")
        if isinstance(detail["input"], int | float | str):
            message += f", not {detail['input']!r:.60}"
        return Problem(path, message)


def _detail(problem: Problem) -> InitErrorDetails:
    path, message = (text.encode(errors="replace").decode() for text in problem)
    error = PydanticCustomError("invalid", "{message}", {"message": message})
    return InitErrorDetails(type=error, loc=(path,) if path else (), input=None)
