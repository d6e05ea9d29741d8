"""Results made by hand, for testing views without running anything."""

from sdpcore import Estimate, Result

AWKWARD = ["<b>x</b>", "=1+1", "$a_"]


def row(name, value, reach=0.0, extra=None, **at):
    ci = value - reach, value + reach
    return Estimate(name=name, at=at, value=value, std_error=reach / 2, ci=ci, exact=not reach, **extra or {})


def result(estimates, claims=(), warnings=(), **request):
    return Result(
        request={"kind": "truncation", "seed": 1, "confidence": 0.95} | request,
        estimates=estimates,
        claims=list(claims),
        samples=1000,
        converged=True,
        warnings=list(warnings),
        versions={},
    )


def named_sites(names, label):
    """A posterior's map of these sites."""
    sites = {"points": [[index, index**2] for index in range(len(names))], "names": names}
    extra = {"sd": 1.0, "credible": (-3.0, 1.0), "ess": 800.0, "rhat": 1.002}
    rows = [row("predictive_mean", -1.5 + index, 0.1, extra, site=index) for index in range(len(names))]
    return result(rows, warnings=[f"About {label}."], kind="posterior", sites=sites, label=label)
