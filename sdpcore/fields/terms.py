"""A kernel as a flat sum. Needs only NumPy."""

from dataclasses import dataclass

from sdpcore.models.kernel import Kernel

STATIONARY = ("matern", "exponential", "squared_exponential", "rational_quadratic", "spherical")


@dataclass(frozen=True)
class Term:
    """`variance` times the correlation of `kernel`, whose own variance and nugget are counted already."""

    variance: float
    kernel: Kernel
    path: str
    """Where it stands in the request."""


@dataclass(frozen=True)
class Terms:
    correlated: tuple[Term, ...]
    white: float
    """Every nugget and white term, added up."""

    @classmethod
    def of(cls, kernel: Kernel, path: str = "kernel", factor: float = 1.0) -> "Terms":
        """Of `factor` times the kernel."""
        variance, white = factor * (kernel.variance or 1.0), factor * kernel.nugget
        if kernel.family == "white":
            return cls((), white + variance)
        if not kernel.terms:
            return cls((Term(variance, kernel.completed(), path),), white)
        parts = [cls.of(term, f"{path}.terms.{index}", variance) for index, term in enumerate(kernel.terms)]
        correlated = tuple(term for part in parts for term in part.correlated)
        return cls(correlated, white + sum(part.white for part in parts))

    @property
    def are_stationary(self) -> bool:
        return all(term.kernel.family in STATIONARY for term in self.correlated)

    @property
    def matrix_path(self) -> str | None:
        """Where the first term given as a matrix stands, if there is one."""
        return next((term.path for term in self.correlated if term.kernel.values), None)
