"""The heavy parts of fields, shared by every job in the process, within one budget."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import is_dataclass
from typing import Any, TypeVar

import numpy as np
from scipy.sparse import issparse

BUDGET = 640 * 2**20
# Charged for every entry, so that small ones cannot pile up without end.
ENTRY_BYTES = 2**18

T = TypeVar("T")

_entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
_lock = threading.Lock()


def fetch(key: Hashable, build: Callable[[], T]) -> T:
    """What `build` gave for this key, if it is still held. The least recently used goes first."""
    with _lock:
        if key in _entries:
            _entries.move_to_end(key)
            return _entries[key][0]
    value = build()
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    with _lock:
        _entries[key] = value, max(_bytes(value), ENTRY_BYTES)
        excess = sum(size for _, size in _entries.values()) - BUDGET
        while excess > 0 and len(_entries) > 1:
            excess -= _entries.popitem(last=False)[1][1]
    return value


def clear() -> None:
    with _lock:
        _entries.clear()


def _bytes(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return (value.base if isinstance(value.base, np.ndarray) else value).nbytes
    if isinstance(value, tuple | list):
        return sum(map(_bytes, value))
    return _bytes(list(vars(value).values())) if is_dataclass(value) or issparse(value) else 0
