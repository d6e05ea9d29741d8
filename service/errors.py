"""Why the service says no."""


class Refusal(Exception):
    """A call that cannot be done, with its HTTP status and a sentence that says what to do."""

    def __init__(self, status: int, detail: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status, self.detail, self.headers = status, detail, headers


class SetupError(Exception):
    """An operator's command cannot go ahead as it was given."""
