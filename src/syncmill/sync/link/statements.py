"""What a rules file says. A rule can be a heading, and the same words can mean another thing under another heading."""

import re
from typing import NamedTuple

from syncmill.sync.markdown import HEADING, fenced, normalised, pieces
from syncmill.sync.records import plain

_MERE_TITLE = re.compile(r"(?i)(?:\w+\.md|(?:\w+ )?(?:instructions|rules|guidelines|context)(?: for \w+)?)\s*")


class Statement(NamedTuple):
    headings: tuple[str, ...]
    text: str


def outlined(text: str) -> str:
    """The same, in a form whose pieces miss nothing: no heading is a document's title, or has nothing under it."""
    lines = normalised(text).split("\n")
    found = [None if is_code else HEADING.match(line) for line, is_code in zip(lines, fenced(lines)[0], strict=True)]
    following = 0
    for number, heading in reversed(list(enumerate(found))):
        if not heading:
            following = 7 if lines[number].strip() else following
        elif len(heading[1]) == 1 and _MERE_TITLE.fullmatch(heading[2]):
            lines[number], following = "# ", 1
        else:
            is_bare = following <= len(heading[1])
            lines[number] = f"- {heading[2]}" if is_bare else f"#{heading[1][:5]} {heading[2]}"
            following = 7 if is_bare else len(heading[1])
    return "\n".join(lines)


def statements(text: str) -> set[Statement]:
    return {Statement(tuple(map(plain, piece.headings)), plain(piece.text)) for piece in pieces(outlined(text))}


def unsaid(text: str, known: set[Statement]) -> set[Statement]:
    """Its statements that are not among the known ones, under the same headings or more."""
    places: dict[str, list[str]] = {}
    for headings, words in known:
        places.setdefault(words, []).append(" ".join(headings))
    return {
        each
        for each in statements(text)
        if not any(all(heading in place for heading in each.headings) for place in places.get(each.text, ()))
    }
