"""What a field costs, and what is refused. Light enough to run at submission."""

from sdpcore.errors import invalid
from sdpcore.models.kernel import Kernel
from sdpcore.models.sites import Sites

MAX_DENSE_SITES = 5000


def check_dense(sites: Sites, kernel: Kernel, path: str) -> None:
    """Refuse a field whose whole covariance is needed, and too large. `path` is the kernel's."""
    if sites.size > MAX_DENSE_SITES:
        raise invalid("sites", f"{sites.size:,} sites are too many here; the limit is {MAX_DENSE_SITES:,}")


def check_field(sites: Sites, kernel: Kernel, path: str) -> None:
    """Refuse a field that cannot be sampled within a worker's memory. `path` is the kernel's."""
    check_dense(sites, kernel, path)


def draw_seconds(sites: Sites, kernel: Kernel) -> float:
    """Roughly what one draw takes."""
    return 4e-9 * sites.size + 2e-11 * sites.size**2
