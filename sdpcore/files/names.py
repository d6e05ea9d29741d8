"""What a column's heading means, and which site a name means."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

_HEADINGS = {
    "lon": "lon long lng longitude",
    "lat": "lat latitude",
    "x": "x x1 east easting",
    "y": "y x2 north northing",
    "z": "z x3",
    "site": "site station name id code location place",
    "replicate": "replicate rep year month week day date time datetime timestamp hour season",
    "value": "value observation obs measurement response",
}
_ROLES = {word: role for role, words in _HEADINGS.items() for word in words.split()}
_ASIDES = re.compile(r"\(.*?\)|\[.*?\]|coord(inate)?s?|decimal")
_UNITS = frozenset({"deg", "degrees", "dd", "km", "m", "utm", "wgs84", "e", "n", "no", "number"})


def role(heading: str) -> str | None:
    """`Longitude (deg)` is `lon`, `x_km` is `x`, and `Station ID` is `site`."""
    words = set(re.findall(r"[^\W_]+", _ASIDES.sub(" ", heading.casefold()))) - _UNITS
    roles = {_ROLES.get(word) for word in words}
    roles = roles - {"site"} or roles  # `station_lat` is a latitude, and `replicate_id` a replicate
    return roles.pop() if len(roles) == 1 else None


def columns_of(header: Sequence[str], *roles: str) -> list[int]:
    return [index for index, heading in enumerate(header) if role(heading) in roles]


class Names:
    """Finds a name as written or, where that leaves no doubt, as a program has rewritten it.

    A reader of numbers turns 007 into 7 or 7.0, and R turns the heading 007 into X007.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self._exact = {name: index for index, name in enumerate(names)}
        keys = list(map(_loose, names))
        counts = Counter(keys)
        self._loose = {key: index for index, key in enumerate(keys) if counts[key] == 1}

    def __len__(self) -> int:
        return len(self.names)

    def find(self, name: str) -> int | None:
        return self._exact[name] if name in self._exact else self._loose.get(_loose(name))

    def count(self, cells: Iterable[str]) -> int:
        """How many different names are among these cells."""
        return len({self.find(cell) for cell in set(cells)} - {None})

    def repeated(self) -> str | None:
        return next((name for index, name in enumerate(self.names) if self._exact[name] != index), None)


def _loose(name: str) -> str:
    name = unicodedata.normalize("NFKC", name).casefold().strip()
    number = re.fullmatch(r"x?(\d+)(\.0+)?", name)
    return (number[1].lstrip("0") or "0") if number else re.sub(r"[\s.]+", " ", name)
