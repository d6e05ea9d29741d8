"""Opening a user's file."""

from pathlib import Path

from sdpcore.errors import invalid


def read_text(path: Path, field: str = "") -> str:
    """The file's text. `field` is where the request names the file."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise invalid(field, f"{path.name} is not UTF-8 text; save it again as UTF-8") from None
    except (OSError, ValueError) as error:
        raise invalid(field, f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
