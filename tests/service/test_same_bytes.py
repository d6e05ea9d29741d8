"""One request and seed give one result, by every way in."""

import io
import pickle

import numpy as np
import pytest
from distributed import Client

import sdpcore
from sdpcore.engine import remote
from sdpcore.engine.experiment import Chunk, Outcome
from sdpcore.engine.tasks import Task
from tests.service.support import (
    PROCESS,
    TINY,
    TO_TOLERANCE,
    WITH_ARRAYS,
    ended,
    library_bytes,
    result_bytes,
    saved,
    sdp,
    submit,
)

SMALL = {"sites": {"grid": [8]}, "seed": 5}
PAIR = SMALL | {"first": PROCESS, "second": PROCESS | {"alpha": 2}, "samples": 300}
OBSERVED = np.random.default_rng(1).normal(size=(6, 8)).tolist()
EVERY_KIND = [
    TO_TOLERANCE | {"sweep": {"process.alpha": [2, 5]}, "label": "é <b>"},
    SMALL | {"kind": "mean_field", "sites": {"grid": [400]}, "process": PROCESS, "rtol": 0.02},
    PAIR | {"kind": "draw_distance"},
    PAIR | {"kind": "wasserstein"},
    SMALL
    | {
        "kind": "posterior",
        "process": {"kernel": {"family": "exponential"}},
        "observations": OBSERVED,
        "samples": 400,
    },
    SMALL
    | {
        "kind": "contraction",
        "process": PROCESS,
        "truth": {"family": "discrete", "weights": [0.5, 0.5], "atoms": OBSERVED[:2]},
        "noise_variance": 0.1,
        "sample_sizes": [4, 8],
        "replicates": 2,
    },
    WITH_ARRAYS,
]


@pytest.mark.parametrize("request_", EVERY_KIND, ids=lambda request: request["kind"])
def test_rest_gives_the_librarys_result_and_arrays(http, request_):
    path, expected = submit(http, request_), sdpcore.run(request_)
    sent = result_bytes(ended(http, path))
    assert sent == expected.model_dump_json() == sdpcore.Result.model_validate_json(sent).model_dump_json()
    arrays = np.load(io.BytesIO(http.get(f"{path}/arrays.npz").content))
    assert {name: array.tobytes() for name, array in arrays.items()} == {
        name: array.tobytes() for name, array in expected.arrays.items()
    }


@pytest.mark.parametrize("workers", [1, 2])
def test_sdp_run_gives_the_librarys_bytes(tmp_path, workers):
    done = sdp("run", saved(tmp_path, EVERY_KIND[0]), "--json", "--workers", workers)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == library_bytes(EVERY_KIND[0]) + "\n"


def test_the_callers_own_dask_client_gives_the_librarys_bytes(monkeypatch):
    monkeypatch.setattr(remote, "LARGE_BYTES", 0)
    monkeypatch.setattr(remote, "_received", remote.Recent(most=1))  # it forgets, so pieces are sent again
    options = {"processes": False, "n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1"}
    with Client(
        protocol="tcp", worker_dashboard_address="127.0.0.1:0", dashboard_address="127.0.0.1:0", **options
    ) as client:
        assert sdpcore.run(EVERY_KIND[0], client=client).model_dump_json() == library_bytes(EVERY_KIND[0])


def test_a_large_input_travels_once_unless_a_worker_lacks_it(monkeypatch):
    monkeypatch.setattr(
        remote, "execute", lambda task: Outcome({"sum": task.inputs["setup-0"]["factor"].sum()})
    )
    task = Task(0, "{}", Chunk("batch", needs=("setup-0",)), {"setup-0": {"factor": np.ones(10**5)}})
    courier = remote.Courier()
    first, second = courier.pack(task), courier.pack(task)
    assert len(first) > 8 * 10**5 > 1000 > len(second)
    assert remote.unpack(remote.deliver(second)) is None
    for parcel in (courier.pack(task, whole=True), second):
        assert remote.unpack(remote.deliver(parcel)).outcome.summary == {"sum": 10**5}


def test_a_worker_with_other_code_refuses_a_chunk():
    _, *rest = pickle.loads(remote.Courier().pack(Task(0, str(TINY), Chunk("batch"), {})))
    with pytest.raises(RuntimeError, match="other code"):
        remote.deliver(pickle.dumps(("older", *rest)))
