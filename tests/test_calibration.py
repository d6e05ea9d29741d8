"""The short version of `python -m benchmarks calibration`."""

import numpy as np
import pytest
from scipy.stats import binom

from benchmarks.calibration import runner
from sdpcore.kinds import KINDS

SEEDS = 100
QUICK = [
    pytest.param(study, effort, id=f"{study.request['kind']}: {study.title}: {name}")
    for study in runner.studies(list(KINDS))
    for name, effort in runner.efforts(study).items()
    if study.quick
]


@pytest.mark.parametrize(("study", "effort"), QUICK)
def test_intervals_hold_the_truth(study, effort):
    truths = study.truths()
    counts = np.sum([runner.trial(study.request | effort, truths, seed) for seed in range(SEEDS)], axis=0)
    assert counts[:-1].min() >= binom.ppf(1e-4, SEEDS, 0.95), dict(
        zip([t.name for t in truths], counts, strict=False)
    )
    assert counts[-1] == 0, "a true claim was called violated"
