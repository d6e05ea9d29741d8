"""The data folder on disk: private to its user, used by one service, and never left half written."""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from service.errors import SetupError

RESERVE_BYTES = 64 * 2**20
OURS = ("sdp.", "admin.token", "cluster.pem", "lost+found")


def make_private(folder: Path) -> None:
    """A folder that also holds other things is not ours to close; each of our files is private anyway."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077 and all(path.name.startswith(OURS) for path in folder.iterdir()):
        folder.chmod(0o700)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Hold the folder. A POSIX lock ends with its process, however that ends, and no child inherits it."""
    with (folder / "sdp.lock").open("w") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise SetupError(
                f"{folder} is in use: another service is already running on this data folder. "
                "Stop it, or choose another --data-dir."
            ) from None
        yield


def require_room(folder: Path, size: float) -> None:
    """Call the disk full a little early, so that there is still room to cancel and delete jobs."""
    usage = shutil.disk_usage(folder)
    if usage.free - size < min(RESERVE_BYTES, usage.total // 20):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A private file that takes its name only once all of it is on the disk."""
    draft = path.with_name(f"{path.name}.part")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def sync(folder: Path) -> None:
    """Make the names in a folder survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
