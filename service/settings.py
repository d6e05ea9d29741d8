"""The limits of a service. Each is an option of `sdp serve`, and is set above what a lab really brings."""

from dataclasses import dataclass

WORKER_MEMORY_GIB = 4.0


@dataclass(frozen=True)
class Limits:
    max_queued: int = 10_000
    """Unfinished jobs of one person."""
    max_disk_gib: float = 100.0
    """Stored by one person."""
    max_body_mib: float = 64.0
    max_run_hours: float = 7 * 24.0
    """Counts only the time that a job has chunks on the cluster."""
    retention_days: float | None = None
    """Jobs are deleted this long after they end. By default they are kept."""
