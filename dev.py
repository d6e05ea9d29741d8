"""Set up .venv if it is missing or out of date, then run an example or the tests. Needs only Python 3.11+.

python3 dev.py run [FILE] [options of sdp run]
python3 dev.py test [options of pytest]
python3 dev.py lint
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
BIN = HOME / ("Scripts" if os.name == "nt" else "bin")


def set_up(extra: str) -> None:
    pins = ROOT / "constraints.txt"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + pins.read_bytes()).hexdigest()
    stamp = HOME / f"installed{extra}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {HOME}; this takes a minute or two, once.", file=sys.stderr)
    if not any(BIN.glob("pip*")):  # it may be the very environment that is running this
        venv.create(HOME, with_pip=True)
    install = [str(BIN / "python"), "-m", "pip", "install", "--quiet", "-c", pins.name, "-e", f".{extra}"]
    subprocess.run(install, cwd=ROOT, check=True, stdout=sys.stderr)
    stamp.write_text(wanted)


def call(program: str, *arguments: str, folder: Path | None = ROOT) -> int:
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.call([str(BIN / program), *arguments], cwd=folder, env=environment)


def main(command: str = "", *arguments: str) -> int | str:
    if sys.version_info < (3, 11):  # noqa: UP036
        return "This needs Python 3.11 or later."
    if command not in ("run", "test", "lint"):
        return __doc__
    set_up("" if command == "run" else "[test]")
    if command == "run":
        example = (
            [] if arguments and not arguments[0].startswith("-") else [str(ROOT / "examples/truncation.json")]
        )
        return call("sdp", "run", *example, *arguments, folder=None)
    if command == "test":
        return call("pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile", *arguments)
    return call("ruff", "check") or call("ruff", "format", "--check") or call("mypy")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
