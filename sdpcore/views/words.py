"""Numbers and users' text, as every view writes them."""

import json
import math
from typing import Any

from sdpcore.result import Result

MOST_DIGITS = 9
EXACT_DIGITS = 6


def printable(text: object) -> str:
    """The text on one line, with escape codes and other characters that steer a terminal spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def setting(value: Any) -> str:
    """One value of a row's `at`."""
    if isinstance(value, float):
        return f"{value:.{EXACT_DIGITS}g}"
    return printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def rounded(value: float, error: float = 0.0) -> str:
    """The value, down to the second digit of its error."""
    if value == round(value) and abs(value) < 2**53:
        return str(round(value))
    if not error:
        return f"{value:.{EXACT_DIGITS}g}"
    magnitude = math.floor(math.log10(abs(value)))
    digits = min(max(magnitude - math.floor(math.log10(error)) + 2, 2), MOST_DIGITS)
    if -4 < magnitude < 7:
        return f"{value:.{max(digits - 1 - magnitude, 0)}f}"
    return f"{value:.{digits - 1}e}"


def site_name(result: Result, at: dict[str, Any]) -> str | None:
    """The name of the site that a row is about, if the request gave one."""
    for key, field in (("site", "sites"), ("new_site", "predict_at")):
        swept = any(path.split(".")[0] == field for path in result.request.get("sweep") or ())
        if key in at and not swept and (names := result.request[field].get("names")):
            return names[at[key]]
    return None


def confidence(result: Result) -> str:
    return f"{100 * result.request.get('confidence', 0.95):.10g}%"
