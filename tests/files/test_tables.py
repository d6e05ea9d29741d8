"""A table as people save it gives the clean table's request, or a message that names the cause."""

import io
import json
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sdpcore
from sdpcore import RequestError, load_request
from sdpcore.files.frames import resolve
from sdpcore.files.table import parse_table

SITES = "site,lon,lat,height\n007,8.5,47.25,400\n12,7.75,46.5,1200\n3,9,46,250\n"
WIDE = "year,007,12,3\n2001,1.5,,3\n2002,4,5.25,1234.5\n"
CLEAN = {
    "sites": {"lonlat": [[8.5, 47.25], [7.75, 46.5], [9, 46]], "names": ["007", "12", "3"]},
    "observations": [[1.5, None, 3], [4, 5.25, 1234.5]],
}


@pytest.fixture
def load(tmp_path):
    def load(sites=SITES, observations=WIDE, fields=None, **files):
        tables = {"sites": sites, "observations": observations}
        for name, text in (tables | files).items():
            (tmp_path / f"{name}.csv").write_bytes(text.encode())
        request = {name: f"{name}.csv" for name in tables} | (fields or {})
        (tmp_path / "request.json").write_text(json.dumps(request))
        return load_request(tmp_path / "request.json")

    return load


def european(text):
    return text.replace(",", ";").replace(".", ",")


SAVINGS = {
    "clean": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": european,
    "tabs": lambda text: text.replace(",", "\t"),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "title": lambda text: "Rain, by station\nExported: 2024-01-02\n\n" + text,
    "padded title": lambda text: european("Rain,,,\n,,,\n" + text),
    "excel hint": lambda text: "sep=;\n" + european(text),
    "blank lines": lambda text: text.replace("\n", "\n\n,,,\n"),
    "spaces": lambda text: text.replace(",", " , "),
    "margins": lambda text: "".join(f",{line},,\n" for line in text.splitlines()),
    "quotes": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "notes": lambda text: "# by hand\n" + text + "\nSource: our own gauges\n",
    "row numbers": lambda text: "".join(f"{n or ''},{line}\n" for n, line in enumerate(text.splitlines())),
    "remarks": lambda text: (
        text.replace("\n", ",remark\n", 1)
        .replace("0\n", "0,\n")
        .replace("3\n2", "3,checked\n2")
        .replace("4.5\n", "4.5,\n")
    ),
    "two pages": lambda text: text + text.splitlines()[0],
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_however_the_tables_are_saved(load, saving):
    assert load(SAVINGS[saving](SITES), SAVINGS[saving](WIDE)) == CLEAN


@pytest.mark.parametrize(
    "observations",
    [
        "year,3,007,12\n2001,3,1.5,NA\n2002,1234.5,4,5.25\n",
        "007,12,3\n1.5,#N/A,3\n4,5.25,1234.5\n",
        "when,7,12.0,3\nfirst,1.5,nan,3\nsecond,4,5.25,1234.5\n",
        '"X007" "X12" "X3"\n"1" 1.5 NA 3\n"2" 4 5.25 1234.5\n',
        'year,month,007,12,3\n2001,1,1.5,,3\n2001,2,4,5.25,"1,234.5"\n',
        "year;007;12;3\n2001;1,5;;3\n2002;4;5,25;1.234,5\n",
        "site,year,rain\n12,2002,5.25\n3,2001,3\n007,2001,1.5\n3,2002,1234.5\n007,2002,4\n",
        "Rain\nvalue,Station ID,run\n4,7,r10\n1.5,7,r9\nNA,12,r9\n5.25,12,r10\n3,3,r9\n1234.5,3,r10\n",
        "gauge,date,x,mm\n7,2001-01-02,0,1.5\n3,2001-01-02,0,3\n"
        "7,2001-02-01,0,4\n12,2001-02-01,0,5.25\n3,2001-02-01,0,1234.5\n",
    ],
)
def test_observations_wide_or_long_are_matched_by_name(load, observations):
    assert load(observations=observations) == CLEAN


@pytest.mark.parametrize(
    "sites",
    [
        "Latitude (deg),LONGITUDE,Station\n47.25,8.5,007\n46.5,7.75,12\n46,9,3\n",
        "name,gauge,long,lat\nZug,007,8.5,47.25\nThun,12,7.75,46.5\nLugano,3,9,46\n",
    ],
)
def test_coordinates_and_names_are_found_in_any_order(load, sites):
    assert load(sites) == CLEAN


@pytest.mark.parametrize(
    "observations",
    [
        "a,b\n1.5,2\n3,4\n",
        "1.5,2\n3,4\n",
        "day,a,b\n1,1.5,2\n2,3,4\n",
        "2,1\n2,1.5\n4,3\n",
        "site,day,value\n0,1,1.5\n1,1,2\n0,2,3\n1,2,4\n",
    ],
)
def test_sites_without_names_go_by_position_or_number(load, observations):
    expected = {"sites": {"points": [[0, 0.5], [1, 2]]}, "observations": [[1.5, 2], [3, 4]]}
    assert load("y,x\n0.5,0\n2,1\n", observations) == load("0,0.5\n1,2\n", observations) == expected


@pytest.mark.parametrize(
    ("observations", "cause"),
    [
        (WIDE.replace("5.25", "<0.1"), r"observations.csv, line 3: '<0.1' under '12'"),
        (WIDE.replace("5.25", "inf"), "line 3: 'inf'"),
        (WIDE.replace("5.25", "5,25"), "line 3: has 5 cells under 4 headings"),
        (WIDE.replace(",5.25", ""), "line 3: has 3 cells under 4 headings"),
        (WIDE.replace("5.25", '"5,25"'), "1.5 has a decimal point and 5,25 a decimal comma"),
        (WIDE.replace("5.25", "-999"), "line 3: -999 looks like a code for a missing value"),
        (WIDE + "Total,5.5,5.25,1237.5\n", "line 4: 'Total' looks like a summary"),
        ('year,007,12,3\n2001,"1,234",2,3\n', "in 1,234, ',' could mark decimals or thousands"),
        ("year;007;12;3\n2001;1.234;2;3\n", r"in 1.234, '\.' could mark decimals or thousands"),
        ("O07,12,3\n1,2,4\n", "no column for the site '007'; is it 'O07'?"),
        ("year,007,12\n2001,1,2\n", "no column for the site '3'"),
        ("year,007,12,3,44\n2001,1,2,3,4\n", "the column '44' names no site"),
        ("year,007,12,3,12\n2001,1,2,3,4\n", "two columns for the site '12'"),
        ("year,007,12,3\n", "has a header but no rows"),
        ("\n", "is empty"),
        ("site,2001,2002\n007,1,2\n12,3,4\n3,5,6\n", "has one site a row; transpose it"),
        ("site,year,rain\n12,2001,1\n13,2001,2\n", "line 3: no site is named '13'"),
        ("site,year,rain\n12,2001,1\n12,2001,2\n", "line 3: is a second value for '12' at '2001'"),
        ("site,year,rain,wind\n12,2001,1,2\n", "cannot tell which of .* is the value"),
    ],
)
def test_doubtful_observations_are_refused_with_the_cause(load, observations, cause):
    with pytest.raises(RequestError, match=cause) as caught:
        load(observations=observations)
    assert caught.value.problems[0].path == "observations"


@pytest.mark.parametrize(
    ("sites", "cause"),
    [
        (SITES.replace("lon,lat", "a,b"), "head them lon and lat"),
        (SITES.replace("lat", "b"), "has no column lat"),
        (SITES.replace("height", "latitude"), "'lat' and 'latitude' could each be lat"),
        (SITES.replace("46.5", ""), "line 3: '' under 'lat'"),
        (SITES.replace("46.5", "96.5"), r"sites.lonlat.1: .* is no place"),
        (SITES.replace("\n12,", "\n3,"), "two sites are named '3'"),
        ("lon,lat,x,y\n1,2,3,4\n", "keep the pair"),
    ],
)
def test_doubtful_sites_are_refused_with_the_cause(load, sites, cause):
    with pytest.raises(RequestError, match=cause):
        load(sites)


def test_covariates_are_columns_of_the_sites_and_of_the_new_sites(load):
    fields = {"covariates": ["height"], "predict_at": "new.csv"}
    request = load(fields=fields, new="lat,lon,height\n46,8,900\n")
    assert request["covariates"] == {"height": [400, 1200, 250]}
    assert request["predict_at"] == {"lonlat": [[8, 46]], "covariates": {"height": [900]}}
    with pytest.raises(RequestError, match=r"predict_at.covariates: .*'height'"):
        load(fields=fields, new="lat,lon\n46,8\n")


def test_covariates_in_tables_of_their_own_are_matched_by_site_and_replicate(load):
    slope = "site,slope\n3,30\n007,10\n12,20\n"
    assert load(fields={"covariates": "slope.csv"}, slope=slope)["covariates"] == {"slope": [10, 20, 30]}
    fields = {"covariates": {"slope": "slope.csv", "wind": "wind.csv"}}
    wind = "year,3,12,007\n2003,0,0,0\n2002,6,5,4\n2001,3,2,1\n"
    expected = {"slope": [10, 20, 30], "wind": [[1, 2, 3], [4, 5, 6]]}
    assert load(fields=fields, slope=slope, wind=wind)["covariates"] == expected
    with pytest.raises(RequestError, match="no row for the replicate '2001'"):
        load(fields=fields, slope=slope, wind=wind.replace("2001", "2000"))


def test_a_covariate_may_be_a_column_of_long_observations(load):
    request = load(
        observations="site,day,wind,rain\n3,1,30,3\n7,1,10,1\n12,1,20,2\n", fields={"covariates": ["wind"]}
    )
    assert (request["observations"], request["covariates"]) == ([[1, 2, 3]], {"wind": [[10, 20, 30]]})


def test_data_frames_give_what_the_files_give():
    sites = pd.read_csv(io.StringIO(SITES), dtype={"site": str})
    wide = pd.read_csv(io.StringIO(WIDE))
    long = wide.melt("year", var_name="site").dropna().sample(frac=1, random_state=1)
    pivoted = long.pivot(index="year", columns="site")
    for places in (sites, sites.set_index("site"), sites.set_index("site").rename_axis(None)):
        for observations in (wide, wide.set_index("year"), wide.convert_dtypes(), long, pivoted):
            assert resolve({"sites": places, "observations": observations}) == CLEAN


def test_a_series_goes_by_its_index_if_that_names_the_sites():
    sites = pd.read_csv(io.StringIO(SITES))
    by_name = sites.set_index("site")["height"].sort_values()
    request = resolve(
        {"sites": sites, "process": {"mean": by_name}, "covariates": {"a": by_name, "b": sites["height"]}}
    )
    assert request["process"]["mean"] == [400, 1200, 250]
    assert request["covariates"] == {"a": [400, 1200, 250], "b": [400, 1200, 250]}


@pytest.mark.parametrize("rows", [[2, 0, 1], [3, 1, 2]])
def test_a_sorted_or_filtered_frame_keeps_its_own_columns_in_line(rows):
    sites = pd.DataFrame({"x": [0.0, 1, 2, 3], "height": [0.0, 10, 20, 30]}).iloc[rows]
    for places in (sites, sites.assign(site=["1", "2", "3"])):
        request = resolve({"sites": places, "covariates": {"height": places["height"]}})
        assert request["covariates"]["height"] == [10 * x for [x] in request["sites"]["points"]]


@given(st.lists(st.floats(-90, 1e100), min_size=6, max_size=6))
def test_a_frame_loses_no_digit(values):
    matrix = np.reshape(values, (3, 2))
    request = resolve({"sites": {"grid": [2]}, "observations": pd.DataFrame(matrix)})
    assert request["observations"] == matrix.tolist()


def test_a_request_takes_frames_but_never_opens_a_path(tmp_path):
    request = {"kind": "sample", "process": {"alpha": 1, "kernel": {"family": "white"}}}
    sites = pd.DataFrame({"lat": [46.0], "lon": [8.0]})
    assert sdpcore.parse(request | {"sites": sites}).sites.lonlat == [[8, 46]]
    (tmp_path / "sites.csv").write_text(SITES)
    with pytest.raises(RequestError, match="sites"):
        sdpcore.parse(request | {"sites": str(tmp_path / "sites.csv")})


CELLS = st.sampled_from(
    ["", "1", "2", "0", "1.5", "1,5", "NA", "a", "b", "x", "y", "site", "year", "value", '"', "#"]
)
SCRIBBLES = st.builds(
    lambda mark, rows: "\n".join(map(mark.join, rows)),
    st.sampled_from(",; "),
    st.integers(1, 4).flatmap(
        lambda width: st.lists(st.lists(CELLS, min_size=width, max_size=4), max_size=5)
    ),
)


@settings(max_examples=200)
@given(st.sampled_from(["site,x\na,0\nb,1", "x\n0\n1"]) | SCRIBBLES, SCRIBBLES, st.sampled_from(range(4)))
def test_any_scribble_is_read_or_refused_but_never_crashes(sites, text, place):
    with suppress(RequestError):
        table = parse_table(text, "scribble.csv", "field")
        fields = [
            {"observations": table, "covariates": ["a"] if "a" in text else None},
            {"covariates": table},
            {"covariates": {"a": table}},
            {"predict_at": table, "covariates": {"a": [1, 2]}},
        ][place]
        json.dumps(resolve({"sites": parse_table(sites, "sites.csv", "sites")} | fields))
