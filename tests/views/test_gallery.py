import runpy

import pytest
from PIL import Image

import sdpcore
from tests.support import ROOT

GALLERY = runpy.run_path(str(ROOT / "docs" / "gallery" / "redraw.py"))


@pytest.mark.parametrize("name", GALLERY["REQUESTS"])
def test_each_figure_has_a_valid_request_and_is_shown(name):
    sdpcore.parse(sdpcore.load_request(GALLERY["REQUESTS"][name]))
    assert f"(gallery/{name}.png)" in (ROOT / "docs" / "gallery.md").read_text()


def test_the_command_redraws_a_figure(tmp_path):
    with Image.open(GALLERY["redraw"]("concentration", tmp_path)) as image:
        assert len(image.getcolors()) > 10
