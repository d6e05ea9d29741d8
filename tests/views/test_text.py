"""A label or a site's name stays text, wherever it is written."""

import csv
import io
import re
from xml.etree import ElementTree

import pytest
from rich.console import Console

from sdpcore.views import exports, figures, table
from tests.views.results import AWKWARD, named_sites

TEXTS = [*AWKWARD, "$a_$ and $b^$", r"\$\frac$", "[red]x[/] :smile:"]


@pytest.mark.parametrize("text", TEXTS)
def test_in_a_figure(text):
    drawing = ElementTree.fromstring(figures.render(named_sites([text[:16], "b"], text), "svg"))
    written = [node.text for node in drawing.iter("{http://www.w3.org/2000/svg}text")]
    assert {text, text[:16]} <= set(written)


@pytest.mark.parametrize("text", TEXTS)
def test_in_a_terminal(text):
    page = io.StringIO()
    Console(file=page, force_terminal=True, width=100).print(table.render(named_sites([text], text)))
    assert page.getvalue().count(text) == 3  # the title, the row and the warning


def test_no_code_steers_the_terminal():
    text = "a\x1b[2J\x07\r\n\x9b\u202eb"
    shown = str(named_sites([text], text))
    assert all(line.isprintable() for line in shown.split("\n"))
    assert r"a\x1b[2J\x07\r\n\x9b\u202eb" in shown


def test_in_a_notebook():
    page = ElementTree.fromstring(named_sites(AWKWARD, "<b>x</b>")._repr_html_().replace("<br>", "<br/>"))
    assert set(AWKWARD) <= {cell.text for cell in page.iter("td")}
    assert not list(page.iter("b"))


def test_in_a_csv_file():
    [*rows] = csv.DictReader(io.StringIO(exports.to_csv(named_sites(AWKWARD, "@x"))))
    assert [row["site_name"] for row in rows] == ["<b>x</b>", "'=1+1", "$a_"]
    assert (rows[0]["label"], rows[0]["value"]) == ("'@x", "-1.5")


@pytest.mark.parametrize(
    "text", ["=A1", "+A1", "-A1", "@A1", " =A1", "\t=A1", "a;=A1", "a\n=A1", 'a;"=A1', "a,=A1"]
)
@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_cell_is_a_formula_however_a_spreadsheet_splits_the_line(text, delimiter):
    lines = csv.reader(io.StringIO(exports.to_csv(named_sites([text], text))), delimiter=delimiter)
    assert not [cell for line in lines for cell in line if re.match(r"\s*[-=+@]A", cell)]
