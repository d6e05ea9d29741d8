"""A job's arrays on disk: one file a chunk, written once, and one for the result."""

import os
import shutil
from collections.abc import Iterator, MutableMapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from sdpcore.arrays import Arrays
from sdpcore.engine.remote import Recent, size_of
from service.storage.folder import replacing, require_room, sync


def read_arrays(path: Path) -> Arrays:
    with np.load(path) as file:
        return dict(file)


class ArrayFolder(MutableMapping[str, Arrays]):
    """The store of a `Run`. Arrays wait in memory until `flush`, so that folding never waits for the disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.result = path / "result.npz"
        self.unsaved_bytes = 0
        self._unsaved: dict[str, Arrays] = {}
        self._recent = Recent()

    def __getitem__(self, key: str) -> Arrays:
        arrays = self._recent.get(key) or self._unsaved.get(key) or read_arrays(self._file(key))
        self._recent.put(key, arrays)
        return arrays

    def __setitem__(self, key: str, arrays: Arrays) -> None:
        self._unsaved[key] = arrays
        self.unsaved_bytes += size_of(arrays)

    def __delitem__(self, key: str) -> None:
        raise TypeError("an earlier checkpoint may still name these arrays")

    def __iter__(self) -> Iterator[str]:
        return iter({path.stem.removeprefix("chunk-") for path in self._files()} | self._unsaved.keys())

    def __len__(self) -> int:
        return len(list(iter(self)))

    def flush(self) -> None:
        """Call this before saving a checkpoint, which must name only what is on the disk."""
        for key, arrays in self._unsaved.copy().items():
            self.write(self._file(key), arrays)
            del self._unsaved[key]
        self.unsaved_bytes = sum(map(size_of, self._unsaved.copy().values()))

    def write(self, path: Path, arrays: Arrays) -> None:
        self._make()
        require_room(self.path, size_of(arrays))
        with replacing(path) as file:
            np.savez(file, allow_pickle=False, **arrays)

    def share(self, earlier: "ArrayFolder") -> None:
        """Take over another job's chunks, as links, so that either job can be deleted."""
        if files := earlier._files():
            self._make()
            for path in files:
                os.link(path, self.path / path.name)
            sync(self.path)

    def stored_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.path.glob("*.npz"))

    def erase(self) -> None:
        self._unsaved, self._recent, self.unsaved_bytes = {}, Recent(), 0
        with suppress(FileNotFoundError):
            shutil.rmtree(self.path)

    def _make(self) -> None:
        if not self.path.exists():
            self.path.mkdir()
            sync(self.path.parent)

    def _file(self, key: str) -> Path:
        return self.path / f"chunk-{key}.npz"

    def _files(self) -> list[Path]:
        return list(self.path.glob("chunk-*.npz"))
