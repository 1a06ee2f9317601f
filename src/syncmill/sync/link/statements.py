"""What a rules file says. A rule can be a heading, and the same words can mean another thing under another heading."""

import re
from typing import NamedTuple

from syncmill.sync.markdown import HEADING, fenced, normalised, pieces
from syncmill.sync.records import plain

_MERE_TITLE = re.compile(r"(?i)(?:\w+\.md|(?:\w+ )?(?:instructions|rules|guidelines|context)(?: for \w+)?)\s*")
_TEXT_LEVEL = 7
"""The level of a line that is no heading, which is deeper than any heading's."""


class Statement(NamedTuple):
    """A paragraph or a list item in the form in which it is compared, with the headings above it."""

    headings: tuple[str, ...]
    text: str


def outlined(text: str) -> str:
    """Rewrite a text so that its pieces miss nothing: no heading is a document's title, or has nothing under it.

    A title that says nothing is dropped, a bare heading becomes a list item, and the others move down a level.
    """
    lines = normalised(text).split("\n")
    is_code, _ = fenced(lines)
    next_level = 0
    for number in reversed(range(len(lines))):
        heading = None if is_code[number] else HEADING.match(lines[number])
        if not heading:
            if lines[number].strip():
                next_level = _TEXT_LEVEL
            continue
        marks = heading[1]
        title = heading[2]
        if len(marks) == 1 and _MERE_TITLE.fullmatch(title):
            lines[number] = "# "
            next_level = 1
        elif next_level <= len(marks):
            lines[number] = f"- {title}"
            next_level = _TEXT_LEVEL
        else:
            lines[number] = f"#{marks[:5]} {title}"
            next_level = len(marks)
    return "\n".join(lines)


def statements(text: str) -> set[Statement]:
    """All that a rules file says."""
    found = set()
    for piece in pieces(outlined(text)):
        headings = tuple(plain(heading) for heading in piece.headings)
        found.add(Statement(headings, plain(piece.text)))
    return found


def unsaid(text: str, known: set[Statement]) -> set[Statement]:
    """The statements of a text that are not among the known ones, under the same headings or more."""
    known_under: dict[str, list[str]] = {}
    for statement in known:
        known_under.setdefault(statement.text, []).append(" ".join(statement.headings))

    def is_known(statement: Statement) -> bool:
        for known_headings in known_under.get(statement.text, ()):
            if all(heading in known_headings for heading in statement.headings):
                return True
        return False

    return {statement for statement in statements(text) if not is_known(statement)}
