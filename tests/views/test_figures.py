"""Figures show the result's own numbers, on labelled axes, for whatever a request may ask."""

import io
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest

import sdpcore
from sdpcore.engine.loop import Run
from sdpcore.views import figures
from tests.support import MATERN
from tests.views.results import result, row

PROCESS = {"alpha": 1, "kernel": MATERN}
LINE = {"sites": {"grid": [4]}, "seed": 1}
PLACES = {"sites": {"lonlat": [[179, 10], [-179, 11], [178, 12], [-178, 9]], "names": list("abcd")}}
PAIR = LINE | {"first": PROCESS, "second": PROCESS | {"alpha": 2}, "samples": 20}
MEASURE = {"measures": [{"weights": [0.5, 0.5], "atoms": [[0] * 4, [1] * 4]}]}
ALPHAS = {"sweep": {"process.alpha": [0.5, 2]}}
TRUNCATION = LINE | {"kind": "truncation", "process": PROCESS, "thresholds": [0.1], "samples": 100}
SAMPLE = LINE | {"kind": "sample", "process": PROCESS}
MEAN_FIELD = LINE | {"kind": "mean_field", "process": PROCESS, "samples": 100}
POSTERIOR = LINE | {
    "kind": "posterior",
    "process": {"kernel": {"family": "exponential"}},
    "observations": np.random.default_rng(1).normal(size=(6, 4)),
    "samples": 100,
}
CONTRACTION = LINE | {
    "kind": "contraction",
    "process": PROCESS,
    "truth": {"family": "discrete"} | MEASURE["measures"][0],
    "noise_variance": 0.1,
    "sample_sizes": [4, 8, 16],
    "replicates": 3,
}
REQUESTS = {
    "tails": TRUNCATION | {"levels": [0, 2, 2000], "thresholds": [0.1, 1e6], "risk": 0.01},
    "tails of zero": TRUNCATION | {"weights": [0.5, 0.5], "levels": [2, 3]},
    "removed": TRUNCATION | {"removed": [2]},
    "swept words": TRUNCATION | {"levels": [1], "sweep": {"norm": ["sup", "l2"], "sites.grid": [[2], [3]]}},
    "bracket": PAIR | {"kind": "wasserstein"},
    "brackets": PAIR | {"kind": "wasserstein", "sweep": {"second.alpha": [1, 2]}},
    "plan": PAIR | {"kind": "draw_distance", "first": MEASURE, "second": MEASURE},
    "draw distances": PAIR | {"kind": "draw_distance", "sweep": {"second.alpha": [1, 2]}},
    "mean field": MEAN_FIELD,
    "mean fields": MEAN_FIELD | ALPHAS | {"outputs": ["kurtosis"]},
    "one site, one atom": SAMPLE | {"sites": {"grid": [1]}, "process": PROCESS | {"alpha": 1e-6}},
    "cubes": SAMPLE | ALPHAS | {"sites": {"grid": [4, 4, 3]}},
    "places": SAMPLE | PLACES | {"leftover": 0.5},
    "fit": POSTERIOR | PLACES | {"learn": ["lengthscale", "noise_variance", "alpha"]},
    "fit on a line": POSTERIOR
    | {"predict_at": {"grid": [9]}, "outputs": ["predictive_mean", "predictive_sd"]},
    "fits": POSTERIOR | ALPHAS | {"outputs": ["clusters"]},
    "contraction": CONTRACTION,
}


def drawn(result):
    """The figure, once it has been laid out and painted without a warning."""
    with warnings.catch_warnings(action="error"):
        figure = result.plot()
        figure.savefig(io.BytesIO(), format="raw", dpi=40)
    return figure


@pytest.mark.parametrize("name", REQUESTS)
def test_every_panel_has_content_and_labelled_axes(name):
    figure = drawn(sdpcore.run(REQUESTS[name]))
    assert figure.axes
    for axes in figure.axes:
        assert axes.has_data()
        assert axes.get_xlabel()
        assert axes.get_ylabel() or axes.get_yticklabels()[0].get_text()[0].isalpha()


@pytest.mark.parametrize("name", REQUESTS)
def test_a_job_that_has_not_begun_says_so(name):
    figure = Run(sdpcore.parse(REQUESTS[name])).result().plot()
    assert "not converged" in figure.get_suptitle()


def test_curves_and_bands_are_the_rows_in_order_of_the_swept_value():
    rows = [
        row("mean_distance", alpha + p, 0.25, **{"first.alpha": alpha, "r": p})
        for alpha in (10, 1, 100)
        for p in (1, 2)
    ]
    [axes] = drawn(result(rows, kind="draw_distance", sweep={"r": [1, 2], "first.alpha": [10, 1, 100]})).axes
    assert (axes.get_xlabel(), axes.get_xscale()) == ("first.alpha", "log")
    assert axes.lines[1].get_xydata().tolist() == [[1, 3], [10, 12], [100, 102]]
    assert {(10, 11.75), (10, 12.25)} <= set(map(tuple, axes.collections[1].get_paths()[0].vertices))
    legend = axes.get_legend()
    assert [text.get_text() for text in legend.texts] == ["r = 1", "r = 2"]
    assert [line.get_color() for line in legend.get_lines()] == [line.get_color() for line in axes.lines[:2]]


def test_a_map_puts_each_value_at_its_site():
    sites = {"grid": [5, 4], "bounds": [[0, 4], [0, 3]]}
    x, y = sdpcore.Sites(**sites).coordinates().T
    rows = [row("predictive_mean", value, site=index) for index, value in enumerate(10 * x + y)]
    [axes] = drawn(result(rows, kind="posterior", sites=sites)).axes
    assert axes.collections[0].get_array().tolist() == [[10 * x + y for x in range(5)] for y in range(4)]


def test_a_few_new_sites_are_mapped_among_the_observed():
    rows = [row("predictive_mean", 5, new_site=0), *(row("predictive_mean", at, site=at) for at in (0, 1))]
    places = {"sites": {"points": [[0, 0], [1, 1]]}, "predict_at": {"points": [[2, 3]]}}
    [dots] = drawn(result(rows, kind="posterior", **places)).axes[0].collections
    assert np.c_[dots.get_offsets(), dots.get_array()].tolist() == [[0, 0, 0], [1, 1, 1], [2, 3, 5]]


def test_threads_get_the_same_bytes_and_leave_matplotlib_as_it_was():
    settings = matplotlib.rcParams["font.size"], matplotlib.rcParams["svg.fonttype"]
    tails = result([row("tail", 10.0**-level, 10.0 ** -(level + 1), level=level) for level in (1, 5, 9)])
    with ThreadPoolExecutor(3) as pool:
        png, svg = (set(pool.map(figures.render, [tails] * 3, [format] * 3)) for format in ("png", "svg"))
    assert [file[:4] for file in (*png, *svg)] == [b"\x89PNG", b"<?xm"]
    assert (matplotlib.rcParams["font.size"], matplotlib.rcParams["svg.fonttype"]) == settings
    assert tails.plot()._repr_png_().startswith(b"\x89PNG")
