"""How far candidates' changes to the source agree. Wrong patches tend to differ, and right ones to be alike."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from syncmill.gate.layout import Layout
from syncmill.gate.substance import is_prose
from syncmill.system.regex import regex
from syncmill.workspaces.dependencies.declarations import is_generated_lock_file

_WORD = regex(r"\w+")
_COMMENT = regex(r"^\s*(?:#|//|/\*|\* |\*/|\*$)")
_HUNK = regex(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_LINES_MAX = 20_000


class SourceChange(NamedTuple):
    """The lines of source that a patch adds and removes, without comments, blank lines or spacing."""

    lines: tuple[tuple[str, str, str], ...]
    """Each with its file, and `+` or `-`."""
    words: frozenset[tuple[str, str, str]]


def source_change(patch: str, layout: Layout, scratch: Collection[str]) -> SourceChange:
    """Read a unified diff, and keep what it does to the source: not to tests, prose, lock files or scratch files."""
    lines = []
    words = set()
    is_source: dict[str, bool] = {}
    for path, sign, text in _changed_lines(patch):
        if path not in is_source:
            is_source[path] = not (
                layout.is_test(path) or is_prose(path) or is_generated_lock_file(path) or path in scratch
            )
        if is_source[path] and text.strip() and not _COMMENT.match(text):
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
    """Say how much of the others' changes this one has in it, from 0 to 1. Of two, neither is nearer the middle."""
    if not change.words or len(others) < 2:
        return 0
    return sum(_shared(change, other) for other in others) / len(others)


def _shared(change: SourceChange, other: SourceChange) -> float:
    """Average two shares of the words in common: of all their words, and of the other's.

    The first alone would favour a patch that does only the part that everyone did. The second alone favours size.
    """
    common = len(change.words & other.words)
    if not common:
        return 0
    return (common / len(change.words | other.words) + common / len(other.words)) / 2


def copies(change: SourceChange, others: Sequence[SourceChange]) -> int:
    """Count the other changes that are the same as this one, line for line."""
    return sum(other.lines == change.lines for other in others) if change.lines else 0
