"""What commands print: answers on stdout, and everything else on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from service.errors import SetupError

if TYPE_CHECKING:
    from sdpcore.result import Result

DONE, FAILED, BAD_INPUT, NOT_CONVERGED = range(4)


def say(*lines: str) -> None:
    from sdpcore.views.table import printable

    for line in lines:
        print(printable(line), file=sys.stderr)


def complain(status: int, *lines: str) -> NoReturn:
    say(*(f"error: {line}" for line in lines))
    sys.exit(status)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, float, str | None], None]]:
    """Gives a function of the samples, the fraction done, and what holds the job up."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn(title),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        row = bar.add_task("starting", total=1)
        yield lambda samples, fraction, waiting: bar.update(
            row,
            completed=fraction,
            description=waiting or (f"{samples:,} samples" if samples else "setting up"),
        )


def make_folder(out: Path | None) -> None:
    """Before the work, so that a bad path does not cost it."""
    try:
        if out:
            out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"--out: cannot make the folder {out}: {error.strerror}") from None


def print_result(result: "Result", as_json: bool) -> None:
    if as_json:
        print_json(result.model_dump_json())
    else:
        from rich.console import Console

        from sdpcore.views.table import render

        Console().print(render(result))


def print_json(text: str) -> None:
    sys.stdout.buffer.write(f"{text}\n".encode())  # JSON is UTF-8, whatever the locale
    sys.stdout.flush()


def save(result: "Result", out: Path | None) -> None:
    if out is None:
        return
    from sdpcore.views import exports, figures

    (out / "result.json").write_bytes(f"{result.model_dump_json()}\n".encode())
    (out / "estimates.csv").write_bytes(exports.to_csv(result).encode())
    (out / "arrays.npz").write_bytes(exports.to_npz(result.arrays))
    (out / "plot.png").write_bytes(figures.render(result, "png"))
    (out / "plot.svg").write_bytes(figures.render(result, "svg"))
    say(f"Wrote result.json, estimates.csv, arrays.npz, plot.png and plot.svg in {out}")
