"""What an experiment gives back."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    model_serializer,
)

from sdpcore.arrays import Arrays
from sdpcore.models.base import optional

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame
    from rich.console import RenderableType

Verdict = Literal["holds", "violated", "undecided", "consistent"]


class _Row(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    name: str
    at: dict[str, Any] = Field(description="Which one of the rows of this name it is.")

    @property
    def title(self) -> str:
        keys = ", ".join(f"{key}={value}" for key, value in self.at.items())
        return f"{self.name}({keys})" if keys else self.name


class Estimate(_Row):
    """One number and its Monte Carlo error."""

    value: float
    std_error: float | None = Field(description="Null for a bracket.")
    ci: tuple[float, float] = Field(description="Holds the true value at the request's confidence.")
    exact: bool = False
    method: str | None = optional("The construction that gave a bound.")
    sd: float | None = optional("The posterior's sd, or the spread between replicates or data sets.")
    credible: tuple[float, float] | None = optional("The posterior's interval.")
    prior: tuple[float, float] | None = optional("The prior's interval.")
    ess: float | None = optional("The effective sample size of the chains.")
    rhat: float | None = Field(None, description="Comes with `ess`; null where every chain is one constant.")

    @property
    def half_width(self) -> float:
        return (self.ci[1] - self.ci[0]) / 2

    @model_serializer(mode="wrap")
    def _rhat_only_for_chains(self, handler: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # No return type, or it would replace the fields in the published schema.
        document = handler(self)
        if self.ess is None:
            document.pop("rhat", None)
        return document


class Claim(_Row):
    """A statement, and what the estimates say of it."""

    statement: str
    verdict: Verdict


Row = TypeVar("Row", bound=_Row)


class Result(BaseModel):
    """Estimates and verdicts, with the request that gives them again."""

    model_config = ConfigDict(defer_build=True)

    request: dict[str, Any]
    estimates: list[Estimate]
    claims: list[Claim]
    samples: int
    converged: bool
    warnings: list[str]
    versions: dict[str, str]
    _arrays: Arrays | Callable[[], Arrays] = PrivateAttr(default_factory=dict)

    def estimate(self, name: str, /, **at: Any) -> Estimate:
        """The one row of this name at these keys. `alpha=2` finds a swept `second.alpha`."""
        return _only(self.estimates, name, at)

    def claim(self, name: str, /, **at: Any) -> Claim:
        """The one claim of this name at these keys."""
        return _only(self.claims, name, at)

    @property
    def arrays(self) -> Arrays:
        if callable(self._arrays):
            self._arrays = self._arrays()
        return self._arrays

    def with_arrays(self, arrays: Arrays | Callable[[], Arrays]) -> "Result":
        """Attach the arrays, or a function that fetches them on first use."""
        self._arrays = arrays
        return self

    # The views load on first use, since pandas and Matplotlib are slow to import.

    def to_frame(self) -> "DataFrame":
        """One estimate a row, with a column for each key of `at`."""
        from sdpcore.views.exports import to_frame

        return to_frame(self)

    def to_arviz(self) -> Any:
        """A posterior's chains, as ArviZ takes them."""
        from sdpcore.views.exports import to_arviz

        return to_arviz(self)

    def plot(self) -> "Figure":
        """A Matplotlib figure that suits the kind, or the sweep. Keep it with `.savefig("name.pdf")`."""
        from sdpcore.views.figures import draw

        return draw(self)

    def __str__(self) -> str:
        from sdpcore.views.table import to_text

        return to_text(self)

    __repr__ = __str__

    def __rich__(self) -> "RenderableType":
        from sdpcore.views.table import render

        return render(self)

    def _repr_html_(self) -> str:
        from sdpcore.views.table import to_html

        return to_html(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and self.__dict__ == other.__dict__


def _only(rows: list[Row], name: str, at: dict[str, Any]) -> Row:
    named = [row for row in rows if row.name == name]
    if not named:
        raise KeyError(f"no row is named {name!r}; there are {sorted({row.name for row in rows})}")
    found = [row for row in named if all(_has(row, key, value) for key, value in at.items())]
    if len(found) != 1:
        options = [row.at for row in (found or named)[:8]]
        raise KeyError(f"{len(found)} rows of {name!r} match {at}; choose by keys such as {options}")
    return found[0]


def _has(row: _Row, key: str, value: Any) -> bool:
    keys = [key] if key in row.at else [full for full in row.at if full.endswith(f".{key}")]
    return len(keys) == 1 and row.at[keys[0]] == value
