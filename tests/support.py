"""What tests of every kind share."""

import json
import math
from pathlib import Path

ROOT = Path(__file__).parent.parent
REFERENCE_CASES = json.loads((ROOT / "tests" / "reference_cases.json").read_text())
MATERN = {"family": "matern", "nu": 1.5, "lengthscale": 0.2}


def agrees(row, value, std_error=0.0):
    """Within 4.5 combined standard errors. A bracket agrees when, widened likewise, it holds the value."""
    slack = 4.5 * math.hypot(row.std_error or 0, std_error) + 1e-6 * abs(value)
    low, high = row.ci if row.std_error is None or row.name == "distance" else (row.value, row.value)
    return low - slack <= value <= high + slack
