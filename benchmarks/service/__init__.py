"""The service's own costs. `python -m benchmarks.service [PART ...]` prints them; it needs two idle cores."""

from collections.abc import Iterator
from importlib import import_module

Row = tuple[str, str, str]
"""What is measured, the measurement, and its target."""

PARTS = ("overhead", "sharing", "dispatcher", "crowd", "memory")


def measure(parts: tuple[str, ...] = PARTS) -> Iterator[Row]:
    for part in parts:
        yield from import_module(f"benchmarks.service.{part}").measure()
