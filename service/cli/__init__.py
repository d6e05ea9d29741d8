"""The `sdp` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import os
import sqlite3

import typer

from sdpcore.errors import RequestError
from sdpcore.version import __version__
from service.cli import lab, local, remote
from service.cli.output import BAD_INPUT, FAILED, complain
from service.errors import SetupError

app = typer.Typer(
    help="Monte Carlo experiments on spatial Dirichlet processes.",
    epilog="Exit status: 0 done, 1 failed, 2 bad input, 3 not converged.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command(rich_help_panel="On this machine")(local.run)
for command in (remote.submit, remote.jobs, remote.show, remote.cancel):
    app.command(rich_help_panel="Against a service")(command)
for part in (lab.serve, lab.scheduler, lab.worker, lab.certs):
    app.command(rich_help_panel="Running a service")(part)
app.add_typer(lab.token, name="token", rich_help_panel="Running a service")


def _version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_version, help="Print the version."),
) -> None:
    pass


def main() -> None:
    # Before NumPy loads: each of our processes is one core's worth, and idle BLAS threads would only spin.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    try:
        app(prog_name="sdp")
    except RequestError as error:
        complain(BAD_INPUT, *map(str, error.problems))
    except SetupError as error:
        complain(BAD_INPUT, str(error))
    except OSError as error:
        complain(FAILED, str(error))
    except sqlite3.DatabaseError as error:
        complain(FAILED, f"cannot use the database in the data folder: {error}")
