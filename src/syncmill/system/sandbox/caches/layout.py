"""How a cache is laid out, which decides what of it is copied, linked or left out."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

NOTHING = "(?!)"
ANYTHING = ".*"


class Layout(NamedTuple):
    """What to take from the user's cache. Each pattern is a regular expression for a whole path within it."""

    linked: str = NOTHING
    """The folders that never change once they are there. Each becomes one link."""
    skipped: str = NOTHING
    copied: str = NOTHING
    """The files that are copied whatever their size."""
    copy_max_bytes: int = 16 << 10
    """Any other file is copied up to this size, since a tool may write it in place. A larger one becomes a link."""
    signs: str = ""
    """Globs for the few paths whose times change when the cache gains or loses something."""
    needed: Callable[[Path, Path], Iterable[str]] | None = None
    """Lists what is taken in any case, given a folder of the project and the user's cache."""
    is_limited: bool = False
    """True if only so much is taken, the outer folders first."""


UNKNOWN = Layout(copy_max_bytes=1 << 20, is_limited=True)
"""For a tool that we know nothing about."""
