"""Matching paths against the patterns of a .gitignore file, one folder at a time.

Git can do this only by walking every folder, `node_modules` included.
"""

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import cache

from syncmill.system.regex import regex

_ESCAPED = regex(r"\\(.)")


class Pattern:
    """One line of a .gitignore file."""

    def __init__(self, line: str) -> None:
        self.line = line
        self.is_negated = line.startswith("!")
        text = line.removeprefix("!").removeprefix("./")
        self._wants_a_folder = text.endswith("/")
        text = text.rstrip("/")
        if "/" not in text:
            text = f"**/{text}"
        if text.endswith("/**"):
            text += "/*"
        self._parts = [None if part == "**" else _compiled(part) for part in text.split("/") if part]
        """None stands for any number of folders."""

    def matches(self, path: str, *, is_folder: bool) -> bool:
        if self._wants_a_folder and not is_folder:
            return False
        last = self._parts[-1] if self._parts else None
        if last is None or not last.match(path.rpartition("/")[2]):
            return False
        return len(self._parts) in self._positions(path)

    def may_match_within(self, folder: str) -> bool:
        return any(position < len(self._parts) for position in self._positions(folder))

    def leads_into(self, folder: str) -> bool:
        """True if the pattern names this folder on its way, and does not only pass it with `**`."""
        parent, _, name = folder.rpartition("/")
        on_the_way = [self._parts[position] for position in self._positions(parent) if position < len(self._parts) - 1]
        return any(part and part.match(name) for part in on_the_way)

    def _positions(self, path: str) -> set[int]:
        """Return how many of the pattern's parts the path can have used up."""
        positions = self._with_skips({0})
        for name in filter(None, path.split("/")):
            following = set()
            for position in positions - {len(self._parts)}:
                part = self._parts[position]
                if part is None:
                    following.add(position)
                elif part.match(name):
                    following.add(position + 1)
            positions = self._with_skips(following)
        return positions

    def _with_skips(self, positions: set[int]) -> set[int]:
        """Add the positions beyond each `**`, which may stand for no folder at all."""
        for position, part in enumerate(self._parts):
            if part is None and position in positions:
                positions.add(position + 1)
        return positions


def is_named(patterns: Iterable[Pattern], path: str, *, is_folder: bool, by_default: bool = False) -> bool:
    """Say whether the patterns take a path. The last one that matches decides."""
    named = by_default
    for pattern in patterns:
        if pattern.matches(path, is_folder=is_folder):
            named = not pattern.is_negated
    return named


@cache
def _compiled(part: str) -> re.Pattern[str]:
    """Compile the pattern for one name. `fnmatch` knows neither git's backslash nor its `[^...]`."""
    part = _ESCAPED.sub(lambda found: f"[{found[1]}]" if found[1] in "*?[" else found[1], part.replace("[^", "[!"))
    return regex(translate(part))
