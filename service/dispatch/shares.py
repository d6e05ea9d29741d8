"""Fair share, by start-time fair queueing on the seconds that workers spend."""

from typing import Generic, TypeVar

HEAD_START_SECONDS = 2.0

T = TypeVar("T")


class Shares(Generic[T]):
    """Members in the order that they deserve a worker.

    One who has been idle starts a little ahead of the busy ones, so that a short job goes straight through,
    but no further ahead however long it was idle.
    """

    def __init__(self) -> None:
        self._used: dict[T, float] = {}
        self._clock = 0.0

    def __len__(self) -> int:
        return len(self._used)

    def add(self, member: T) -> None:
        self._used.setdefault(member, self._clock - HEAD_START_SECONDS)

    def remove(self, member: T) -> None:
        self._used.pop(member, None)

    def in_turn(self) -> list[T]:
        return sorted(self._used, key=self._used.__getitem__)

    def serve(self, member: T, seconds: float) -> float:
        """Charge for a chunk in advance. Returns its place in the order of service; lower goes sooner."""
        place = max(self._used[member], self._clock - HEAD_START_SECONDS)
        self._clock = max(self._clock, place)
        self._used[member] = place + seconds
        return place

    def correct(self, member: T, seconds: float) -> None:
        """A chunk took this much more than was charged."""
        if member in self._used:
            self._used[member] += seconds
