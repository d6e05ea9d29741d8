"""Stopping, checkpoints, refinement and what a result holds."""

import json
import random

import arviz
import numpy as np
import pytest

import sdpcore
from sdpcore.engine.loop import Run
from sdpcore.engine.tasks import execute
from sdpcore.experiments.posterior import plan, schedule
from tests.posterior.data import small

EVERYTHING = small(holdout=[3], predict_at={"grid": [2, 3]})


def finish(run):
    """The stages that were run."""
    stages = []
    while task := run.take():
        stages.append(task.chunk.key)
        run.give(task, execute(task))
    return stages


def contents(result):
    return result.model_dump_json(), {name: array.tobytes() for name, array in result.arrays.items()}


def test_any_order_and_any_restart_give_the_same_bytes():
    request, store, shuffler = sdpcore.parse(EVERYTHING), {}, random.Random(1)
    run = Run(request, store)
    while not run.finished:
        tasks = list(iter(run.take, None))
        for task in shuffler.sample(tasks, max(len(tasks) - 1, 1)):
            run.give(task, execute(task))
        assert 0 <= run.progress()[1] <= 1
        run = Run(request, store, json.loads(json.dumps(run.checkpoint())))
    assert contents(run.result()) == contents(sdpcore.run(request))


@pytest.mark.parametrize(("before", "after"), [(520, 1100), (700, 60)])
def test_refining_reuses_every_stretch_and_gives_a_fresh_run(before, after):
    earlier, later = (sdpcore.parse(EVERYTHING | {"samples": samples}) for samples in (before, after))
    store = {}
    first = Run(earlier, store)
    stretches = {key for key in finish(first) if key.startswith(("chain", "plain0", "plain1"))}
    refined = Run.refining(later, store, earlier, first.checkpoint())
    assert stretches
    assert not stretches & set(finish(refined))
    assert contents(refined.result()) == contents(sdpcore.run(later))


def test_a_running_fit_has_an_estimate_so_far():
    run = Run(sdpcore.parse(small(samples=10_000)))
    while not run.result().estimates:
        task = run.take()
        run.give(task, execute(task))
    result = run.result()
    assert not result.converged
    assert result.arrays["alpha"].mean() == pytest.approx(result.estimate("alpha").value)
    assert result.arrays["alpha"].size == result.samples < 10_000


def test_a_run_that_has_not_mixed_names_its_rows():
    result = sdpcore.run(small(samples=None, max_samples=41))
    assert (result.converged, result.samples) == (False, 40)
    assert "lengthscale (R-hat" in result.warnings[-1]


def test_a_run_stops_when_arviz_would_be_satisfied():
    result = sdpcore.run(small(samples=None, chains=4, covariates={"height": [1, 4, 2, 8, 5]}))
    chains = result.to_arviz()
    assert result.converged
    for name in ("clusters", "alpha", "lengthscale", "coefficient"):
        row = result.estimate(name)
        assert row.rhat == pytest.approx(arviz.rhat(chains)[name].item())
        assert row.ess == pytest.approx(arviz.ess(chains)[name].item())
        assert row.rhat < 1.01
        assert min(row.ess, arviz.ess(chains, method="tail", prob=(0.05, 0.95))[name].item()) >= 400


def test_a_tolerance_is_met_as_well():
    row = sdpcore.run(small(samples=None, outputs=["mean"], atol=0.03)).estimate("mean")
    assert row.half_width <= 0.03


def test_a_constant_row_passes_without_an_rhat():
    process = {"alpha": 1e-12, "kernel": {"family": "white"}}
    result = sdpcore.run(small(samples=None, process=process, noise_variance=9, learn=[]))
    row = result.model_dump(mode="json")["estimates"][0]
    assert result.converged
    assert (row["value"], row["rhat"]) == (1, None)
    assert row["ci"][1] > 1


def test_many_small_chunks_piece_together(monkeypatch):
    monkeypatch.setattr(schedule, "NEW_SITES_A_BLOCK", 2)
    monkeypatch.setattr(
        schedule.Schedule, "field_parts", lambda _, kept: schedule.split(schedule.thinned(kept), 70)
    )
    monkeypatch.setattr(plan, "PAIR_SECONDS", 5e-4)
    pieces = sdpcore.run(EVERYTHING | {"samples": 400, "label": "in pieces"})
    monkeypatch.undo()
    whole = sdpcore.run(EVERYTHING | {"samples": 400})
    assert [row.title for row in pieces.estimates] == [row.title for row in whole.estimates]
    for name in ("coclustering", "partition"):
        assert (pieces.arrays[name] == whole.arrays[name]).all()
    for name in ("fitted", "predicted"):
        sd = whole.arrays[f"{name}_sd"]
        assert (abs(pieces.arrays[name] - whole.arrays[name]) < 4.5 * sd * (2 / 400) ** 0.5).all()
        assert pieces.arrays[f"{name}_sd"] == pytest.approx(sd, rel=0.3)


def test_every_summarised_draw_is_stored_and_storage_grows_slowly():
    for kept in (*range(4, 3000, 7), 10**5):
        assert all(map(schedule.is_stored, schedule.thinned(kept)))
        assert len(schedule.thinned(kept)) >= min(kept, 250)
    assert np.mean(list(map(schedule.is_stored, range(10**5)))) < 0.05
