"""How far candidates' changes to the source agree. Wrong patches tend to differ, and right ones to be alike."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

_WORD = re.compile(r"\w+|[^\w\s()\[\]{},.:;'\"`]+")
_COMMENT = re.compile(r"^\s*(?:#|//|/\*|\* |\*/|\*$)")
_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_LINES_MAX = 20_000


class SourceChange(NamedTuple):
    """The lines of source that a patch adds and removes, without comments, blank lines or spacing."""

    lines: tuple[tuple[str, str, str], ...]
    """Each with its file, and `+` or `-`."""
    words: frozenset[tuple[str, str, str]]


def source_change(patch: str, is_source: Callable[[str], bool]) -> SourceChange:
    """Read a unified diff, and keep what it does to the files that count as source."""
    lines = []
    words = set()
    counts: dict[str, bool] = {}
    for path, sign, text in _changed_lines(patch):
        if path not in counts:
            counts[path] = is_source(path)
        if counts[path] and text.strip() and not _COMMENT.match(text):
            lines.append((path, sign, " ".join(text.split())))
            words |= {(path, sign, word) for word in _WORD.findall(text)}
            if len(lines) == _LINES_MAX:
                break
    return SourceChange(tuple(lines), frozenset(words))


def _changed_lines(patch: str) -> Iterator[tuple[str, str, str]]:
    path = ""
    old_left = 0
    new_left = 0
    for line in patch.split("\n"):
        if old_left > 0 or new_left > 0:
            sign = line[:1]
            if sign in ("+", "-"):
                yield path, sign, line[1:]
            if sign not in ("+", "\\"):
                old_left -= 1
            if sign not in ("-", "\\"):
                new_left -= 1
        elif line.startswith(("--- ", "+++ ")) and line[4:] != "/dev/null":
            path = line[4:].rstrip("\t").strip('"').partition("/")[2]
        elif hunk := _HUNK.match(line):
            old_left = int(hunk[1] or 1)
            new_left = int(hunk[2] or 1)


def overlap(change: SourceChange, others: Sequence[SourceChange]) -> float:
    """Return the mean share of words that a change has in common with each other one, from 0 to 1."""
    if not (change.words and others):
        return 0
    return sum(len(change.words & other.words) / len(change.words | other.words) for other in others) / len(others)


def copies(change: SourceChange, others: Sequence[SourceChange]) -> int:
    """Count the other changes that are the same as this one, line for line."""
    return sum(other.lines == change.lines for other in others) if change.lines else 0
