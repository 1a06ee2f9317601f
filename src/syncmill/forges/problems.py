"""The ways in which a forge can refuse, where a caller may want to tell them apart."""

from syncmill.system.problem import Problem


class ForgeUnavailable(Problem):
    """The forge is down, slow, garbled or rate-limited, so that the same request may work later."""

    def __init__(self, cause: str, hint: str, retry_seconds: float | None = None) -> None:
        super().__init__(cause, hint)
        self.retry_seconds = retry_seconds
        """How long the forge asked us to wait, if it said."""


class Refused(Problem):
    """The forge understood a request, and said no with this HTTP status."""

    def __init__(self, cause: str, hint: str, status: int) -> None:
        super().__init__(cause, hint)
        self.status = status
