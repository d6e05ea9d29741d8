"""What a bad request raises."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple


class Problem(NamedTuple):
    """One bad field: its dotted path, and what would be right."""

    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


class RequestError(ValueError):
    """The request cannot be run as it stands. `problems` lists each bad field."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def invalid(path: str, message: str) -> RequestError:
    """The error for one bad field. Inside a model, `path` starts from that model."""
    return RequestError([Problem(path, message)])


def nearest(name: object, known: Iterable[str]) -> str:
    """The known name that `name` is most likely a slip for."""
    return get_close_matches(str(name)[:100].lower(), list(known), n=1, cutoff=0)[0]
