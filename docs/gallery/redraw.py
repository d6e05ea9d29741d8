"""Redraw the gallery: `python docs/gallery/redraw.py`, or with some figures' names to redraw only those."""

import io
import sys
from pathlib import Path

from PIL import Image

import sdpcore
from sdpcore.views.figures import render

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parent.parent / "examples"
REQUESTS = {path.stem: path for path in sorted(HERE.glob("*.yaml"))} | {
    name: EXAMPLES / f"{name}.json" for name in ("posterior", "contraction")
}
CHANGES = {"posterior": {"predict_at": {"grid": [34, 21], "bounds": [[0, 100], [0, 60]]}}}


def redraw(name: str, folder: Path = HERE) -> Path:
    result = sdpcore.run(sdpcore.load_request(REQUESTS[name]) | {"label": None} | CHANGES.get(name, {}))
    image = Image.open(io.BytesIO(render(result, "png"))).convert("RGB")
    path = folder / f"{name}.png"
    # A palette makes the file a third of the size, which a repository keeps for good.
    image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(path, optimize=True)
    return path


if __name__ == "__main__":
    for name in sys.argv[1:] or REQUESTS:
        print(redraw(name))
