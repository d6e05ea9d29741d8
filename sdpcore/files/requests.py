"""Request files, and the examples that ship with the package."""

import json
import os
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sdpcore.arrays import Json
from sdpcore.errors import invalid
from sdpcore.files.frames import resolve
from sdpcore.files.table import read_table
from sdpcore.files.text import read_text

_TABLES = ("sites", "observations", "covariates", "predict_at")


def load_request(path: str | os.PathLike[str]) -> Json:
    """The request in a JSON, TOML or YAML file, with the tables that it names read in."""
    path = Path(path)
    language, loads = _LANGUAGES.get(path.suffix.lower(), _LANGUAGES[".json"])
    text = read_text(path)
    try:
        fields = loads(text)
    except (ValueError, RecursionError) as error:
        raise invalid("", f"{path.name} is not valid {language}: {error}") from None
    if not isinstance(fields, dict):
        raise invalid("", f"{path.name} should hold one request: an object with a kind and sites")
    return resolve(_with_tables(fields, path.parent))


def examples() -> dict[str, Json]:
    """The shipped requests, by name."""
    package = Path(__file__).parent.parent
    # A wheel carries them inside the package; in a checkout they lie beside it.
    folder = package / "examples" if (package / "examples").is_dir() else package.parent / "examples"
    return {path.stem: load_request(path) for path in sorted(folder.glob("*")) if path.suffix in _LANGUAGES}


def _with_tables(fields: Json, folder: Path, prefix: str = "") -> Json:
    """With each file name, where a table may stand, replaced by that table."""
    found = dict(fields)
    for name, value in fields.items():
        if name in _TABLES or prefix.endswith("covariates."):
            if isinstance(value, str):
                found[name] = read_table(folder / value, f"{prefix}{name}")
            elif isinstance(value, dict) and name in ("covariates", "predict_at") and prefix.count(".") < 2:
                found[name] = _with_tables(value, folder, f"{prefix}{name}.")
    return found


def _json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        before, after = (re.sub(r"\s+", " ", part) for part in (text[: error.pos], text[error.pos :]))
        raise ValueError(f"{error}, at {(before[-20:] + after[:20]).strip()!r}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    fields = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"{name!r} is given a second time; keep one")
        fields[name] = value
    return fields


def _yaml(text: str) -> Any:
    from sdpcore.files import yaml_core

    return yaml_core.loads(text)


_LANGUAGES: dict[str, tuple[str, Callable[[str], Any]]] = {
    ".json": ("JSON", _json),
    ".toml": ("TOML", tomllib.loads),
    ".yaml": ("YAML", _yaml),
    ".yml": ("YAML", _yaml),
}
