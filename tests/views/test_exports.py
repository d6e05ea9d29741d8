import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from sdpcore import Claim
from sdpcore.views import exports
from sdpcore.views.words import rounded
from tests.views.results import named_sites, result, row

SWEPT = {"process.kernel.lengthscale": 0.2, "process.alpha": 5}
RESULT = result(
    [
        row("leftover_mass", 1 / 3, level=10, **SWEPT),
        row("printed_squared_bound", 1.23456e-9, 2.5e-11, level=10, threshold=0.1, **SWEPT),
        row(
            "upper_bound",
            0.94712,
            0.0041,
            {"method": "ranked weights", "sd": 0.777},
            **{"sites.grid": [4, 4]},
        ),
    ],
    [Claim(name="tail_bound", at={"level": 10}, statement="tail <= bound", verdict="holds")],
    ["Look twice."],
)


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.479213, 0.0022, "0.4792"),
        (-246.53, 12, "-247"),
        (1.23456e-9, 2.5e-11, "1.235e-09"),
        (1 / 3, 0, "0.333333"),
        (1234567.0, 0.5, "1234567"),
        (0.0, 1e-13, "0"),
        (1e100, 1e-300, "1.00000000e+100"),
    ],
)
def test_a_number_shows_the_digits_that_its_error_supports(value, error, text):
    assert rounded(value, error) == text


def test_the_table_fits_80_columns_with_nothing_cut_or_wrapped():
    text = str(RESULT)
    assert max(map(len, text.splitlines())) <= 80
    for part in (
        "printed_squared_bound",
        "1.210e-09 to 1.260e-09",
        "exact",
        "ranked weights",
        "holds",
        "twice",
        "0.777",
    ):
        assert part in text


def test_rows_by_site_are_cut_short_and_counted():
    text = str(named_sites([f"S{index}" for index in range(50)], "many"))
    assert "S7" in text
    assert "S8" not in text
    assert "42 more rows" in text


def test_the_csv_file_is_the_frame_to_the_last_digit():
    frame = RESULT.to_frame()
    assert list(frame["ci_high"]) == [row.ci[1] for row in RESULT.estimates]
    assert list(frame["sites.grid"].dropna()) == ["[4, 4]"]
    read = pd.read_csv(io.StringIO(exports.to_csv(RESULT)))
    pd.testing.assert_frame_equal(read, frame, rtol=1e-15, atol=0)


def test_a_result_without_rows_still_has_columns():
    assert exports.to_csv(result([])).split() == ["name,value,std_error,ci_low,ci_high,exact"]
    assert result([]).to_frame().empty


def test_arrays_are_saved_without_pickles():
    saved = np.load(io.BytesIO(exports.to_npz({"plan": np.eye(2)})), allow_pickle=False)
    assert saved["plan"].tolist() == [[1, 0], [0, 1]]
    with pytest.raises(ValueError, match="allow_pickle"):
        exports.to_npz({"objects": np.array([{}])})


def test_chains_open_in_arviz():
    rows = [row("alpha", 1, 0.1), *(row("coefficient", 1, 0.1, covariate=name) for name in "ba")]
    chains = np.arange(24.0).reshape(2, 6, 2)
    arrays = {"alpha": chains[..., 0], "coefficient": chains, "partition": np.zeros(5)}
    posterior = result(rows, kind="posterior").with_arrays(arrays).to_arviz().posterior
    assert set(posterior.data_vars) == {"alpha", "coefficient"}
    assert posterior["coefficient"].sel(covariate="a", chain=1, draw=0) == 13


def test_reading_and_printing_import_nothing_heavy():
    code = "import sys, sdpcore.files, sdpcore.views.table, sdpcore.views.exports; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"pandas", "matplotlib", "scipy", "numba"} & set(loaded.split())
