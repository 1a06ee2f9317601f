"""The one error that reaches a user without a traceback."""

from collections.abc import Iterable


class Problem(Exception):
    """Something the user can put right: a one-line cause, and a hint at what to do."""

    def __init__(self, cause: str, hint: str) -> None:
        super().__init__(cause)
        self.cause = cause
        self.hint = hint


def nearest(word: str, choices: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(word, list(choices), n=1, cutoff=0)), None)
