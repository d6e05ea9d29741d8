"""Data folders that earlier versions wrote. Add one with each migration, and never change one.

Each holds a job of Ada's in every state, labelled by that state.
"""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.service.doubles import in_process
from tests.service.support import ended, library_bytes, result_bytes

FOLDERS = Path(__file__).parent / "data_folders"
ADA = {"Authorization": "Bearer the-token-in-these-folders"}


@pytest.mark.parametrize("version", sorted(path.name for path in FOLDERS.iterdir()))
def test_results_are_kept_tokens_work_and_unfinished_jobs_finish(tmp_path, version):
    with in_process(shutil.copytree(FOLDERS / version, tmp_path / "data")) as http:
        http.headers.update(ADA)
        paths = {job["label"]: f"/v1/jobs/{job['id']}" for job in http.get("/v1/jobs").json()["jobs"]}
        for state in ("queued", "running"):
            response = ended(http, paths[state])
            assert result_bytes(response) == library_bytes(response.json()["request"])
        jobs = {state: http.get(paths[state]).json() for state in ("succeeded", "failed", "cancelled")}
        assert [(job["state"], job["owner"]) for job in jobs.values()] == [(state, "ada") for state in jobs]
        assert jobs["failed"]["error"]
        assert jobs["cancelled"]["result"]["samples"] == jobs["cancelled"]["progress"]["samples"] > 0
        assert "tail" in http.get(f"{paths['cancelled']}/estimates.csv").text
        assert (
            np.load(io.BytesIO(http.get(f"{paths['succeeded']}/arrays.npz").content))["atoms"].shape[1] == 3
        )
        refined = http.post(f"{paths['cancelled']}/refine?wait=120", json={"samples": 100})
        assert result_bytes(refined) == library_bytes(refined.json()["request"])
