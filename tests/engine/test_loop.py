"""The loop gives the same bytes however its tasks are run, lost, checkpointed or refined."""

import json
import random
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sdpcore
from sdpcore.engine.loop import Run
from sdpcore.engine.tasks import execute
from tests.support import MATERN

REQUEST = {
    "kind": "truncation",
    "sites": {"grid": [8]},
    "process": {"alpha": 2, "kernel": MATERN},
    "levels": [3],
    "thresholds": [0.5],
    "outputs": ["tail"],
    "seed": 7,
}


def finish(run):
    """The number of tasks that it took."""
    count = 0
    while task := run.take():
        run.give(task, execute(task))
        count += 1
    assert run.finished
    return count


@pytest.mark.parametrize("effort", [{"rtol": 0.006}, {"samples": 50_001, "sweep": {"process.alpha": [1, 2]}}])
@pytest.mark.parametrize("seed", range(3))
def test_order_losses_and_restarts_change_nothing(effort, seed):
    request, rng, store = sdpcore.parse(REQUEST | effort), random.Random(seed), {}
    run, out = Run(request, store), []
    while not run.finished:
        while len(out) < 5 and (task := run.take()):
            out.append(task)
        task, luck = out.pop(rng.randrange(len(out))), rng.random()
        if luck < 0.2:
            run.release(task)
        elif luck < 0.3:
            run, out = Run(request, store, json.loads(json.dumps(run.checkpoint()))), []
        else:
            run.give(task, execute(task))
        run.result()
    assert run.result().model_dump_json() == sdpcore.run(request).model_dump_json()


@pytest.mark.parametrize(
    ("before", "after", "reuses"),
    [
        ({"rtol": 0.01}, {"rtol": 0.005}, True),
        ({"rtol": 0.01}, {"rtol": 0.01}, True),
        ({"samples": 40_000}, {"samples": 70_000}, True),
        ({"rtol": 0.01}, {"samples": 150_000}, True),
        ({"rtol": 0.001, "max_samples": 40_000}, {"rtol": 0.001, "max_samples": 60_000}, True),
        ({"samples": 150_000}, {"rtol": 0.02}, False),
        ({"rtol": 0.005}, {"rtol": 0.02}, False),
        ({"samples": 70_000}, {"samples": 100}, False),
    ],
)
def test_refining_gives_the_bytes_of_a_fresh_run(before, after, reuses):
    earlier, request, store = sdpcore.parse(REQUEST | before), sdpcore.parse(REQUEST | after), {}
    first, fresh = Run(earlier, store), Run(request)
    finish(first)
    refined = Run.refining(request, store, earlier, first.checkpoint())
    assert (refined.progress()[0] > 0) == reuses
    assert finish(refined) < finish(fresh)
    assert refined.result().model_dump_json() == fresh.result().model_dump_json()


@given(st.integers(2, 40_000))
def test_samples_is_exactly_what_was_asked(samples):
    result = sdpcore.run(REQUEST | {"samples": samples})
    assert (result.samples, result.converged) == (samples, True)


def test_the_echoed_request_gives_the_result_again():
    result = sdpcore.run(REQUEST | {"seed": None, "rtol": 0.05})
    assert sdpcore.run(json.loads(json.dumps(result.request))) == result
    assert sdpcore.run(result.request | {"seed": None}).estimates != result.estimates


@pytest.mark.parametrize("tolerance", [{"rtol": 0.006}, {"rtol": 0, "atol": 0.001}])
def test_the_tolerance_is_met_and_not_far_overshot(tolerance):
    row = sdpcore.run(REQUEST | tolerance).estimate("tail")
    allowed = max(tolerance["rtol"] * row.value, tolerance.get("atol", 0))
    assert 0.6 * allowed < row.half_width <= allowed


def test_running_out_of_samples_names_the_row():
    result = sdpcore.run(REQUEST | {"rtol": 1e-4, "max_samples": 1000})
    assert (result.samples, result.converged) == (1000, False)
    assert "tail(level=3, threshold=0.5)" in result.warnings[0]


def test_confidence_sets_the_width():
    narrow, wide = (
        sdpcore.run(REQUEST | {"samples": 9000, "confidence": c}).estimates[0] for c in (0.6827, 0.9973)
    )
    assert wide.half_width / narrow.half_width == pytest.approx(3, rel=0.01)


def test_memory_is_flat_in_the_samples():
    def peak(samples):
        tracemalloc.start()
        sdpcore.run(REQUEST | {"samples": samples})
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(100)
    assert peak(1_000_000) < 1.1 * peak(100_000)
