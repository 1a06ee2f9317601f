"""The one error that reaches a user without a traceback."""

from collections.abc import Iterable


class Problem(Exception):
    """Something the user can put right: a one-line cause, and a hint at what to do."""

    def __init__(self, cause: str, hint: str) -> None:
        super().__init__(cause)
        self.cause = cause
        self.hint = hint


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """Return the choice that is most like a mistyped word in any letter case, if there is any choice."""
    from difflib import get_close_matches

    spellings = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(word.casefold(), spellings, n=1, cutoff=0)
    return spellings[matches[0]] if matches else None
