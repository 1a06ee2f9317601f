"""What a rules file says. A rule can be a heading, and the same words can mean another thing under another heading."""

from typing import NamedTuple

from syncmill.sync.instructions.formats import heading_as_item
from syncmill.sync.instructions.identity import meaning
from syncmill.sync.markdown import normalised, pieces
from syncmill.sync.records import Entry, plain


class Statement(NamedTuple):
    """A paragraph or a list item in the form in which it is compared, with the headings and lead-ins above it."""

    context: tuple[str, ...]
    text: str


def statement_of(entry: Entry) -> Statement:
    return Statement(meaning((*entry.headings, *entry.leads)), plain(entry.text))


def statements(text: str) -> set[Statement]:
    """All that a rules file says."""
    found = set()
    for piece in pieces(normalised(text), bare_headings=True):
        stated = piece if piece.text else heading_as_item(piece)
        if stated:
            found.add(Statement(meaning((*stated.headings, *stated.leads)), plain(stated.text)))
    return found


def unsaid(text: str, known: set[Statement]) -> set[Statement]:
    """The statements of a text that are not among the known ones."""
    return statements(text) - known
