"""Who is calling. A person's token is kept only as a hash, and is looked up afresh on every call."""

import hashlib
import re
import secrets
import sqlite3
from pathlib import Path

from service.errors import SetupError
from service.storage.database import Database, timestamp
from service.storage.folder import replacing

ADMINISTRATOR = "admin"


class Tokens:
    def __init__(self, database: Database, administrator_token: str | None = None) -> None:
        self._database = database
        self._administrator = administrator_token and _digest(administrator_token)

    def create(self, name: str) -> str:
        if not re.fullmatch(r"\w[\w.@' -]{0,63}", name) or name == ADMINISTRATOR:
            raise SetupError(
                f"{name!r} is no name: use up to 64 letters, digits and .@_-, and not '{ADMINISTRATOR}'."
            )
        token = _new_token()
        try:
            with self._database.transaction() as connection:
                connection.execute("INSERT INTO tokens VALUES (?, ?, ?)", (name, _digest(token), timestamp()))
        except sqlite3.IntegrityError:
            raise SetupError(
                f"{name} already has a token; revoke it first. Their jobs stay theirs."
            ) from None
        return token

    def revoke(self, name: str) -> None:
        with self._database.transaction() as connection:
            if not connection.execute("DELETE FROM tokens WHERE name = ?", (name,)).rowcount:
                raise SetupError(f"nobody named {name!r} has a token; see `sdp token list`.")

    def holders(self) -> dict[str, str]:
        """Each name, and when its token was made."""
        return {name: made for name, _, made in self._database.read("SELECT * FROM tokens ORDER BY name")}

    def owner(self, token: str) -> str | None:
        digest = _digest(token)
        if self._administrator and secrets.compare_digest(digest, self._administrator):
            return ADMINISTRATOR
        rows = self._database.read("SELECT name FROM tokens WHERE digest = ?", digest)
        return rows[0]["name"] if rows else None


def administrator_token_file(folder: Path) -> Path:
    """Made at first start."""
    path = folder / "admin.token"
    if not path.exists():
        with replacing(path) as file:
            file.write(f"{_new_token()}\n".encode())
    return path


def _new_token() -> str:
    return f"sdp_{secrets.token_urlsafe(32)}"


def _digest(token: str) -> str:
    # 256 random bits need no salt and no slow hash.
    return hashlib.sha256(token.encode()).hexdigest()
