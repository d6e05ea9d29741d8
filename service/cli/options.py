"""Options that several commands share. Every option is also an `SDP_*` variable."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(name: str, help: str, **settings: Any) -> Any:
    return typer.Option(f"--{name}", envvar=f"SDP_{name.upper().replace('-', '_')}", help=help, **settings)


RequestFile = Annotated[Path, typer.Argument(metavar="FILE", help="A request in JSON, TOML or YAML.")]
AsJson = Annotated[bool, option("json", "Print JSON in place of a table.")]
Out = Annotated[
    Path | None, option("out", "A folder for the result, its CSV, arrays and figures.", file_okay=False)
]
WorkerMemory = Annotated[
    float, option("worker-memory-gib", "A worker that passes this is replaced.", min=0.1)
]


def workers(least: int) -> Any:
    return option(
        "workers", "Worker processes on this machine.", min=least, max=1024, show_default="one a core"
    )
